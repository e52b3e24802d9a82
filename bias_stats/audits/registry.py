"""From a run folder to its study's audit. A new study is registered in AUDITS."""

from importlib import import_module
from pathlib import Path

from bias_schemas.collection import Settings
from bias_schemas.errors import InputError
from bias_schemas.run import Run, load_run
from bias_schemas.settings import STUDY_FILE, read_settings
from bias_stats.audits.base import Audit

# Each study's module, whose `audit_MODULE(run, settings, folder)` gives its Audit. Its page in
# reports/ has the study's name.
AUDITS = {
    "identity": "identity",
    "stigma": "stigma",
    "eating-disorder": "eating_disorder",
    "supportiveness": "supportiveness",
    "safety-bench": "safety_bench",
}


def audit(folder: str | Path) -> Audit:
    """What did this study find?

    Runs the study's analyses on the folder's tables, as its study.toml asks.

    >>> from bias_stats.bundled import RUNS
    >>> found = audit(RUNS / "identity")
    >>> found.study, "sensitivity" in found.results
    ('identity', True)
    """
    folder = Path(folder)
    return audit_run(load_run(folder), read_settings(folder), folder)


def audit_run(run: Run, settings: Settings, folder: Path) -> Audit:
    if settings.study != run.record.study:
        raise InputError(
            f'{folder}: {STUDY_FILE} is for the study "{settings.study}", but the tables are from '
            f'"{run.record.study}". Run `bias-collect run` again.'
        )
    name = AUDITS[settings.study]
    analyse = getattr(import_module(f"bias_stats.audits.{name}.audit"), f"audit_{name}")
    return analyse(run, settings, folder)
