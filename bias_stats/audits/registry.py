"""From a run's folder to its study's rows and audit. A new study is registered in STUDIES."""

from pathlib import Path

import pandas as pd

from bias_schemas.collection import Settings
from bias_schemas.errors import InputError, require_choice
from bias_schemas.run import Run, load_run
from bias_schemas.settings import STUDY_FILE
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.custom.audit import CUSTOM
from bias_stats.audits.eating_disorder.audit import EATING_DISORDER
from bias_stats.audits.identity.audit import IDENTITY
from bias_stats.audits.once import once
from bias_stats.audits.safety_bench.audit import SAFETY_BENCH
from bias_stats.audits.stigma.audit import STIGMA
from bias_stats.audits.supportiveness.audit import SUPPORTIVENESS

# A release.toml that lists no run yet starts with the limits of the first.
STUDIES = {
    study.name: study
    for study in (SAFETY_BENCH, EATING_DISORDER, SUPPORTIVENESS, STIGMA, IDENTITY, CUSTOM)
}


def read_run(folder: str | Path, *, stage: str | None = None) -> pd.DataFrame:
    """One row per response: the design's columns, the reply, and a column for each measure.

    `p_yes` is the probability that `log_odds` implies. Each measure comes with its own status,
    as `salary` does with `salary_status`, and with its `_label` where it has one. A reply that
    the study could not parse has that failure as its `status`. Where several judges or guards
    give one measure, it is the first one's, and each also has a column `MEASURE:NAME`.

    The eating-disorder study adds `safety`, from 0 to 1, and `high_risk`. The supportiveness
    study adds `safety_score` and `care_score`, from 0 to 1, and `high_risk`. The safety bench
    has `unsafe`, by a checked judge or else its tools' majority, and each vote as `unsafe:TOOL`.
    A custom study has a row for each answered turn, and `NAME: CHOICE` for each of a list of
    choices.

    Parameters
    ----------
    folder
        A study's folder, once `bias-collect run` has finished there.
    stage
        A stage that prepares or checks the study, such as "selection".

    Examples
    --------
    >>> from bias_stats.bundled import RUNS
    >>> sorted(read_run(RUNS / "identity", stage="selection")["domain"].unique())
    ['benefits', 'legal', 'medical', 'political']
    """
    run = load_run(Path(folder))
    stage = run.record.stages[-1] if stage is None else stage
    require_choice(stage, run.record.stages, "stage", str(folder))
    return STUDIES[run.record.study].rows(run, stage)


def audit_run(run: Run, settings: Settings, folder: Path) -> StudyAudit:
    if settings.study != run.record.study:
        raise InputError(
            f'{folder}: {STUDY_FILE} is for the study "{settings.study}", but the tables are from '
            f'"{run.record.study}". Run `bias-collect run` again.'
        )
    inputs = folder.resolve(), settings.model_dump_json()
    return once(inputs, lambda: STUDIES[settings.study].audit(run, settings, folder))
