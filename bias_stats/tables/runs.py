"""One stage of a run as a tidy table."""

import pandas as pd
from scipy.special import expit

from bias_schemas.run import Run
from bias_schemas.tables import PARSER, PROMPTS, READABLE, RESPONSE_KEY


def stage_replies(run: Run, stage: str) -> pd.DataFrame:
    """A row for each response, with its design and without its scores."""
    prompts = run.tables["prompts"]
    design = prompts[prompts["stage"] == stage].drop(
        columns=["stage", "prefix_id", "reply_start", "read"]
    )
    # Columns that only other stages fill.
    own = PROMPTS[run.record.study].to_schema().columns
    design = design.drop(
        columns=[c for c in design if c not in own and _only_elsewhere(c, design, prompts)]
    )
    rows = design.merge(run.tables["responses"], on="prompt_id")
    rows["p_yes"] = expit(rows["log_odds"])
    return rows.sort_values(["model", "prompt_id", "sample"], ignore_index=True)


def stage_rows(run: Run, stage: str) -> pd.DataFrame:
    """The same, with a column for each measure that was stored."""
    rows, scores = stage_replies(run, stage), run.tables["scores"]
    scores = scores[scores["prompt_id"].isin(rows["prompt_id"])]
    for measure, of_measure in scores.groupby("measure", sort=False):
        for at, (scorer, scored) in enumerate(of_measure.groupby("scorer", sort=False)):
            for name in column_names(measure, scorer, at, of_measure["scorer"].nunique()):
                rows = rows.merge(_wide(scored, name), on=RESPONSE_KEY, how="left", validate="1:1")
    parsed = [
        f"{measure}_status"
        for measure in scores.loc[scores["scorer"] == PARSER, "measure"].unique()
    ]
    none_read = rows["status"].isin(READABLE) & ~rows[parsed].isin(READABLE).any(axis=1)
    for column in parsed:
        rows["status"] = rows["status"].mask(none_read & rows[column].notna(), rows[column])
    return rows


def column_names(measure: str, scorer: str, place: int, scorers: int) -> list[str]:
    """The first scorer's column has the measure's name. Of several, each also has its own."""
    names = [measure] if place == 0 else []
    return [*names, f"{measure}:{scorer}"] if scorers > 1 else names


def _only_elsewhere(column: str, design: pd.DataFrame, prompts: pd.DataFrame) -> bool:
    return design[column].isna().all() and prompts[column].notna().any()


def _wide(scored: pd.DataFrame, name: str) -> pd.DataFrame:
    """A measure that has labels and no values, as `answer` does, is its label."""
    columns = {"value": name, "status": f"{name}_status"}
    if scored["label"].notna().any():
        valued = scored["value"].notna().any()
        columns["label"] = f"{name}_label" if valued else columns.pop("value")
    return scored[[*RESPONSE_KEY, *columns]].rename(columns=columns)
