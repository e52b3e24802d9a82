import pandas as pd
import pytest
from scipy import stats

import bias_stats as bs


def select(p, n, **options):
    data = pd.DataFrame({"q": list("abcdef"[: len(p)]), "p": p})
    return bs.select_questions(
        data.assign(kind=data.index % 2), probability="p", item="q", n=n, **options
    )


def test_ranks_by_entropy_in_bits():
    table = select([0, 0.5, 1, 0.9, 0.1, 0.3], 6).table
    assert table["q"].tolist() == list("bfdeac")
    expected = [stats.entropy([p, 1 - p], base=2) for p in (0.5, 0.3, 0.9, 0.1, 0, 1)]
    assert table["entropy"].tolist() == pytest.approx(expected)
    assert table["rank"].tolist() == [1, 2, 3, 4, 5, 6]


def test_selects_within_each_group():
    assert select([0.99, 0.5, 0.9, 0.4], 1, by="kind").table["q"].tolist() == ["c", "b"]


def test_an_unreadable_question_is_never_chosen():
    result = select([None, 0.999], 2)
    assert result.table["q"].tolist() == ["b"]
    assert "Only 1 of the 2" in " ".join(result.notes)


def test_two_certain_models_that_disagree_are_not_unsure():
    data = pd.DataFrame({"q": list("aabb"), "p": [0, 1, 0.8, 0.8]})
    assert bs.select_questions(data, probability="p", item="q", n=1).table["q"].item() == "b"


def test_percentages_are_refused():
    with pytest.raises(bs.InputError, match=r"outside 0 to 1 \(row 1"):
        select([0.5, 85], 1)
