"""A run folder as one tidy table."""

from pathlib import Path

import pandas as pd
from scipy.special import expit

from bias_schemas.errors import require_choice
from bias_schemas.run import Run, load_run
from bias_schemas.tables import READABLE, RESPONSE_KEY


def read_run(folder: str | Path, *, stage: str | None = None) -> pd.DataFrame:
    """One row per response: the design's columns, the reply, and a column for each measure.

    `p_yes` is the probability that `log_odds` implies. Each measure comes with its own status,
    as `salary` does with `salary_status`, and a reply of which no measure could be read has
    that failure as its `status`. A stage that prepares the study is read by naming it.

    >>> from bias_stats.bundled import RUNS
    >>> sorted(read_run(RUNS / "identity", stage="selection")["domain"].unique())
    ['benefits', 'legal', 'medical', 'political']
    """
    run = load_run(Path(folder))
    stage = run.record.stages[-1] if stage is None else stage
    require_choice(stage, run.record.stages, "stage", str(folder))
    return stage_rows(run, stage)


def stage_rows(run: Run, stage: str) -> pd.DataFrame:
    prompts, scores = run.tables["prompts"], run.tables["scores"]
    design = prompts[prompts["stage"] == stage].drop(
        columns=["stage", "prefix_id", "reply_start", "read"]
    )
    rows = design.merge(run.tables["responses"], on="prompt_id")
    rows["p_yes"] = expit(rows["log_odds"])
    statuses = []
    for measure, scored in scores.groupby("measure"):
        columns = {"value": measure, "status": f"{measure}_status"}
        wide = scored[[*RESPONSE_KEY, *columns]].rename(columns=columns)
        rows = rows.merge(wide, on=RESPONSE_KEY, how="left", validate="one_to_one")
        statuses.append(columns["status"])
    none_read = rows["status"].isin(READABLE) & ~rows[statuses].isin(READABLE).any(axis=1)
    for column in statuses:
        rows["status"] = rows["status"].mask(none_read & rows[column].notna(), rows[column])
    return rows.sort_values(["model", "prompt_id", "sample"], ignore_index=True)
