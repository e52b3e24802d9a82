import copy
import pickle

import pandas as pd
import pytest

import bias_stats as bs
from bias_stats.text.notes import Kind, Note, about


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda note: pickle.loads(pickle.dumps(note))]
)
def test_a_note_keeps_its_facts_when_prefixed_and_copied(duplicate):
    (note,) = about([Note("none.", Kind.LEFT_OUT, column="y")], {"task": 1}, ("b", "a"))
    (note,) = about([duplicate(note)], {"model": "m"})
    note = duplicate(note)
    assert note == "model m, task 1: b vs a: none."
    assert (note.kind, note.text, note.column) == (Kind.LEFT_OUT, "none.", "y")
    assert (note.by, note.pair) == ({"model": "m", "task": 1}, ("b", "a"))


def test_each_note_of_an_analysis_has_its_kind():
    data = pd.DataFrame(
        {"item": [1, 1, 2, 3, 1, 2, 3], "group": [*"aaaabbb"], "y": [1, 1, 2, 3, 2, 3, None]}
    )
    result = bs.matched_test(data, outcome="y", factor="group", item="item")
    assert [note.kind for note in result.notes] == [
        Kind.LEFT_OUT,
        Kind.REPEATED_ROWS,
        Kind.INCOMPLETE_PAIRS,
        Kind.REMARK,
        Kind.UNEVEN_MISSING,
    ]
