"""The two things that `bias-collect label` does, and what it says of them."""

import shlex
from pathlib import Path

import pandas as pd

from bias_collect.labelling.layout import row_ids
from bias_collect.labelling.merge import merge_labels
from bias_collect.labelling.raters import tidy_name
from bias_collect.labelling.sample import draw_replies, usual_items
from bias_collect.labelling.sheets import SheetReader
from bias_collect.labelling.workbook import write_workbook
from bias_collect.runner import alone_in
from bias_schemas.errors import InputError
from bias_schemas.labels import LABELS_FILE, load_labels, save_labels
from bias_schemas.rubric import REFUSAL, Rubric
from bias_schemas.run import Run, load_run
from bias_schemas.tables import RESPONSE_KEY
from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.commands import say
from bias_stats.tables.labels import (
    other_names,
    rated_by,
    read_labels,
    replies_to_rate,
    with_current_names,
)
from bias_stats.text.sentences import count


def write_sample(
    folder: Path, path: Path, *, items: int | None, seed: int | None, rater: str, kind: str
) -> None:
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path}: the workbook is an Excel file. End its name with .xlsx.")
    if path.exists():
        raise InputError(
            f"{path} exists, and may hold someone's labels. Name another file with -o, or delete "
            "it. To store its labels, use --read."
        )
    run, rubric, replies = _open(folder)
    seed = run.record.settings["seed"] if seed is None else seed
    drawn = draw_replies(replies, items or usual_items(replies, bool(run.record.tools)), seed)

    # Only their own: another rater's labels would end the rater's independence.
    rater = tidy_name(rater)
    own = read_labels(folder, run, rubric=rubric).merge(drawn[[*RESPONSE_KEY, "row_id"]])
    own = own[own["rater"].str.casefold() == rater.casefold()]
    known = {(row.row_id, row.measure): row.label for row in own.itertuples()}
    write_workbook(path, drawn, rubric, rater=rater, kind=kind, known=known)

    taken, available = drawn["item"].nunique(), replies["item"].nunique()
    print(
        f"Wrote {path}: {count(len(drawn), 'reply', 'replies')} to {taken:,} of the run's "
        f"{count(available, 'item')} (seed {seed}), with "
        f"{count(len(rubric.asked), 'question')} on each."
    )
    if known:
        print(f'It holds the {count(len(known), "label")} that "{rater}" has given already.')
    if taken < min(FEW_LABELLED, available):
        result = "any rate" if run.record.tools else "a corrected gap"
        say(f"Note: with fewer than {FEW_LABELLED} items, {result} is very uncertain.")
    options = ("" if rater else " --rater NAME") + ("" if kind else " --kind person|model")
    command = shlex.join(["bias-collect", "label", str(folder), "--read", str(path)])
    print(f"Give each rater a copy. Once it is filled in: {command}{options}")


def store_sheets(folder: Path, sheets: list[tuple[Path, str, str]], *, replace: bool) -> None:
    """Store the labels of every (file, rater, kind), or of none."""
    run, rubric, replies = _open(folder)
    # A sheet may have been written while a model had another name.
    renamed = replies.merge(other_names(run.record))
    earlier_ids = row_ids(renamed.assign(model=renamed["then"]))
    reader = SheetReader(replies, rubric, dict(zip(earlier_ids, renamed["row_id"], strict=True)))
    for sheet in sheets:
        reader.read(*sheet)
    for note in reader.notes:
        say(f"Note: {note}")
    with alone_in(folder):
        stored = with_current_names(load_labels(folder), run.record, replies)
        merged = merge_labels(stored, reader.labels, replies, replace=replace)
        if faults := list(dict.fromkeys(reader.faults + merged.faults)):
            head = f"{count(len(faults), 'fault')}, so nothing was stored:"
            raise InputError("\n  ".join([head, *faults]))
        save_labels(folder, merged.stored)

    current = read_labels(folder, run, rubric=rubric)
    for (rater, kind), read in merged.read.groupby(["rater", "rater_kind"]):
        changes = ", ".join(f"{n:,} {how}" for how, n in read["change"].value_counts().items())
        done = _finished(current[current["rater"] == rater], replies, rubric)
        whole = done.groupby(replies["item"]).all()
        print(
            f"{rater} ({kind}): read {count(len(read), 'label')} ({changes}). Fully labelled so "
            f"far: {count(done.sum(), 'reply', 'replies')}, {count(whole.sum(), 'whole item')}."
        )
    for note in current.attrs["notes"]:
        say(f"Note: {note}")
    print(f"The labels are in {folder / LABELS_FILE}.")


def _open(folder: Path) -> tuple[Run, Rubric, pd.DataFrame]:
    run = load_run(folder)
    if (rubric := rated_by(run)) is None and run.record.tools:
        raise InputError(
            f'{folder} was run without levels to rate by. Set levels = "levels.toml" under '
            "[checks] in its study.toml, and run it again."
        )
    if rubric is None:
        raise InputError(
            f"{folder} was run without a judge, so it has no rubric to label by. Add a [[judges]] "
            "block to its study.toml, and run it again."
        )
    replies = replies_to_rate(run)
    if replies.empty:
        raise InputError(f"{folder} has no written replies to label.")
    return run, rubric, replies.assign(row_id=row_ids(replies))


def _finished(labels: pd.DataFrame, replies: pd.DataFrame, rubric: Rubric) -> pd.Series:
    """Whether one rater has called each reply a refusal, or rated it on every dimension."""
    refusal = (labels["measure"] == REFUSAL) & bool(rubric.refusal)
    needed = len(rubric.dimensions)
    worth = (labels["value"] * needed).where(refusal, 1)
    given = labels.assign(worth=worth).groupby(RESPONSE_KEY, as_index=False)["worth"].sum()
    return replies[RESPONSE_KEY].merge(given, how="left")["worth"] >= needed
