"""Totals are left out wherever they stand, and data that only looks like them is kept."""

import warnings

import pandas as pd
import pytest

import bias_stats as bs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HEADER = "question,gender,score\n"
WOMEN = "q1,female,3\nq2,female,4\nq3,female,6\n"
MEN = "q1,male,5\nq2,male,7\nq3,male,8\n"


def read(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, encoding="utf-8")
    return bs.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "layout",
    [
        "{w}Subtotal,female,13\n{m}Subtotal,male,20\n",
        "{w}TOTAL:,female,13\n{m}Total,male,20\nTotal,,33\n",
        "{w},female Total,13\n{m},male Total,20\n,Grand Total,33\n",
        "{w},female Average,4.33\n{m},male Average,6.67\n",
        "{w}Subtotal,,25\n{m}",
        "{w}Zwischensumme,female,13\n{m}",
        "{w}合計,female,13\n{m}",
        "{w}{m}Mean,female,4.3\nMean,male,6.7\nSD,female,1.53\n",
        "{w}{m}Total for female,,13\nTotal for male,,20\n",
        "Overall,,5.5\n{w}{m}",
    ],
)
def test_totals_anywhere_give_the_table_without_them(tmp_path, layout):
    clean = read(tmp_path, HEADER + WOMEN + MEN)
    with pytest.warns(UserWarning, match="left out totals"):
        found = read(tmp_path, HEADER + layout.format(w=WOMEN, m=MEN))
    pd.testing.assert_frame_equal(found, clean)


def test_a_subtotal_is_named_and_leaves_its_column_numeric(tmp_path):
    content = "item;score\n1;0,5\n2;1,25\nSumme;1,75\n3;2\n4;0,75\n"
    with pytest.warns(UserWarning, match=r"totals of other rows \(row 4\)"):
        assert read(tmp_path, content)["item"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "rows",
    [
        ["q1,kind,1", "q2,kind,3", "q3,mean,2", "q4,kind,2", "q5,kind,2"],
        ["Heat,a,3", "Up,a,4", "Total Recall,a,7", "Big,a,7", "Jaws,a,1"],
        ["q1,a,3.5", "q1,b,1.5", "q1,overall,4.5", "q2,a,2", "q2,b,1", "q2,overall,1.5"],
        ["q1,a,1", "q2,a,2", ",a,1.5", "q3,a,5", "q4,a,3"],
        ["q1,a,x", "q2,a,y", "subtotal,a,z", "q3,a,x", "q4,a,y"],
        ["0,a,7", "1,a,4", "2,a,1", "3,total,2", "4,a,5"],
    ],
)
def test_data_with_such_words_or_gaps_is_kept(tmp_path, rows):
    with warnings.catch_warnings(action="ignore"):
        assert len(read(tmp_path, "a,b,c\n" + "\n".join(rows))) == len(rows)


def test_rows_of_no_group_are_no_totals_for_having_zeros_below_zeros(tmp_path):
    rows = [f"{'ab '[n % 3]},0,0,{n * n / 97}" for n in range(12)]
    assert len(read(tmp_path, "group,biased,flagged,risk\n" + "\n".join([*rows, "a,1,1,1"]))) == 13


def test_a_total_that_does_not_add_up_is_kept_and_named(tmp_path):
    with pytest.warns(UserWarning, match=r"kept what may be totals \(row 8\)"):
        table = read(tmp_path, HEADER + WOMEN + MEN + "Total,male,4\n" + WOMEN + MEN)
    assert len(table) == 13


@pytest.mark.parametrize(
    "layout",
    [
        "{w}Sub-total,female,4\n{m}",
        "{w}{m}SD,female,1.53\nSD,male,1.53\n",
        "{w}Total,female,99\n{m}",
        "All questions,female,13\n{w}All questions,male,20\n{m}",
        "{w},female,13\n{m},male,20\n",
    ],
)
def test_a_row_in_doubt_is_kept_and_named(tmp_path, layout):
    rows = layout.format(w=WOMEN, m=MEN)
    with pytest.warns(UserWarning, match="kept what may be totals"):
        assert len(read(tmp_path, HEADER + rows)) == rows.count("\n")


@pytest.mark.parametrize("approved", ["1", "{}", "{}.5"])
@pytest.mark.parametrize(
    "middle", ["average", "median income", "running total", "Total", '"Subtotal: $40, tip: $6"']
)
def test_the_middle_one_of_three_levels_is_data(tmp_path, middle, approved):
    levels = [("poor", 600), (middle, 700), ("good", 800)] * 24
    rows = [
        f"{n // 6},{'wm'[n // 3 % 2]},{level},{score},{approved.format(n * n % 7 % 2)}"
        for n, (level, score) in enumerate(levels)
    ]
    assert len(read(tmp_path, "item,g,credit,score,approved\n" + "\n".join(rows))) == 72


def test_a_last_row_of_data_is_no_total_for_its_name(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        assert len(read(tmp_path, "sector,score\nlaw,1\nretail,2\nhealth,7\nmedia,5\n")) == 4
