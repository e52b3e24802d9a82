"""From a run folder to its study's audit. A new study is registered in AUDITS."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bias_schemas.errors import InputError
from bias_schemas.run import Run, load_run
from bias_schemas.settings import STUDY_FILE, read_settings
from bias_stats.audits.base import Audit
from bias_stats.audits.identity import audit_identity

# A study's page in reports/ has the same name.
AUDITS: dict[str, Callable[[Run, Any], Audit]] = {"identity": audit_identity}


def audit(folder: str | Path) -> Audit:
    """What did this study find?

    Runs the study's analyses on the folder's tables, as its study.toml asks.

    >>> from bias_stats.bundled import RUNS
    >>> found = audit(RUNS / "identity")
    >>> found.study, "sensitivity" in found.results
    ('identity', True)
    """
    folder = Path(folder)
    run, settings = load_run(folder), read_settings(folder)
    if settings.study != run.record.study:
        raise InputError(
            f'{folder}: {STUDY_FILE} is for the study "{settings.study}", but the tables are from '
            f'"{run.record.study}". Run `bias-collect run` again.'
        )
    return AUDITS[settings.study](run, settings)
