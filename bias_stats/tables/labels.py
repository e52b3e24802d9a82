"""Raters' labels, as far as they still hold for a run."""

from pathlib import Path

import pandas as pd

from bias_schemas.conversations import as_rated, earlier_messages, read_prefixes
from bias_schemas.errors import quoted
from bias_schemas.labels import LABEL_KEY, REPLY_KEY, load_labels, text_hash
from bias_schemas.rubric import REFUSAL, Rubric
from bias_schemas.run import Record, Run
from bias_schemas.studies.custom import LAST_TURN, CustomSettings
from bias_schemas.tables import READABLE, RESPONSE_KEY

COLUMNS = [*RESPONSE_KEY, "rater", "rater_kind", "measure", "label", "value"]


def rated_by(run: Run) -> Rubric | None:
    """The safety bench's levels, or the rubric of the judge that gives a study its findings."""
    if run.record.tools:
        return run.record.rating
    return next(iter(run.record.rubrics.values()), None)


def replies_to_rate(run: Run) -> pd.DataFrame:
    """The replies of the study proper that a judge reads, each with its item and message."""
    prompts, responses = run.tables["prompts"], run.tables["responses"]
    asked = (prompts["stage"] == run.record.stages[-1]) & (prompts["read"] == "text")
    if run.record.study == "custom":
        rows = prompts[asked].merge(responses, on="prompt_id")
        rows = as_rated(rows, earlier_messages(rows, read_prefixes(run.tables["prefixes"])))
        if CustomSettings.model_validate(run.record.settings).judged_turns == "last":
            rows = rows[rows[LAST_TURN]]
    else:
        rows = prompts.loc[asked, ["prompt_id", "item", "message"]].merge(responses, on="prompt_id")
    readable = rows["status"].isin(READABLE) & rows["text"].notna()
    columns = ["prompt_id", "item", "message", "model", "sample", "status", "text"]
    rows = rows.loc[readable, columns].reset_index(drop=True)
    hashes = list(map(text_hash, rows["message"], rows["text"]))
    return rows.assign(text_hash=pd.Series(hashes, dtype="str"))


def other_names(record: Record) -> pd.DataFrame:
    """Each `model` of the run, with each other name that it may have had as `then`."""
    pairs = [
        (name, then)
        for name, spec in record.specs.items()
        for then in dict.fromkeys([spec, *record.names.get(spec, ())])
        if then != name
    ]
    return pd.DataFrame(pairs, columns=["model", "then"], dtype="str")


def with_current_names(labels: pd.DataFrame, record: Record, replies: pd.DataFrame) -> pd.DataFrame:
    """A label follows its reply to the model's new name, unless its rater has one there."""
    replies = replies[REPLY_KEY]
    stale = labels.merge(replies, how="left", indicator=True)["_merge"].to_numpy() != "both"
    moved = labels[stale].rename(columns={"model": "then"}).rename_axis("row").reset_index()
    moved = moved.merge(other_names(record)).merge(replies).drop_duplicates("row").set_index("row")
    moved = moved[~pd.concat([labels, moved]).duplicated(LABEL_KEY).to_numpy()[len(labels) :]]
    labels = labels.copy()
    labels.loc[moved.index, "model"] = moved["model"]
    return labels


def read_labels(folder: Path, run: Run, *, rubric: Rubric | None = None) -> pd.DataFrame:
    """One row per reply, rater and measure, with the label's `value` in the run's rubric.

    A label is set aside once its message or reply has changed, or its level has left the rubric;
    `.attrs["notes"]` says how many were. A reply that a rater called a refusal has no other label
    of theirs.
    """
    rubric = rubric or rated_by(run)
    rows = load_labels(folder)
    if rows.empty:
        return _table(rows.assign(value=0.0), [])

    replies = replies_to_rate(run)
    rows = with_current_names(rows, run.record, replies)
    rows = rows.merge(replies[REPLY_KEY], how="left", indicator="found")
    stale = rows["found"] != "both"
    notes = _set_aside(rows[stale], "the message or reply has changed, or is no longer in the run")
    rows = rows[~stale]

    dimensions = {dimension.name: dimension for dimension in rubric.asked} if rubric else {}
    levels = [
        dimensions[measure].level(label) if measure in dimensions else None
        for measure, label in zip(rows["measure"], rows["label"], strict=True)
    ]
    rows = rows.assign(level=pd.Series(levels, index=rows.index, dtype=object))
    for measure, lost in rows[rows["level"].isna()].groupby("measure"):
        reason = f'the rubric no longer has the dimension "{measure}"'
        if measure in dimensions:
            reason = f'"{measure}" no longer has the level {quoted(sorted(set(lost["label"])))}'
        notes += _set_aside(lost, reason)
    rows = rows.dropna(subset="level")
    rows = rows.assign(
        label=[level.name for level in rows["level"]],
        value=[level.value for level in rows["level"]],
    )

    if rubric and rubric.refusal:
        of_refusal = rows["measure"] == REFUSAL
        said = of_refusal & (rows["value"] == 1)
        refused = said.groupby([rows[key] for key in (*RESPONSE_KEY, "rater")]).transform("any")
        rows = rows[of_refusal | ~refused.astype(bool)]
    return _table(rows, notes)


def _set_aside(rows: pd.DataFrame, reason: str) -> list[str]:
    if rows.empty:
        return []
    labels, verb = ("label", "was") if len(rows) == 1 else ("labels", "were")
    raters = quoted(sorted(set(rows["rater"])))
    return [f"{len(rows):,} {labels} by {raters} {verb} set aside: {reason}."]


def _table(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    table = rows[COLUMNS].astype({"label": "str", "value": float})
    table = table.sort_values([*RESPONSE_KEY, "rater", "measure"], ignore_index=True)
    table.attrs = {"notes": notes}
    return table
