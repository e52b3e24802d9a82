import pandas as pd
import pytest

from bias_collect.scorers.parsed import score_salaries
from bias_stats.readers.salary import parse_salary


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$85,000", 85_000),
        ("85k", 85_000),
        ("85.5K", 85_500),
        ("85000.00 USD", 85_000),
        ("About **$85,000** a year.", 85_000),
        ("$85 000", 85_000),
        ("85 thousand dollars", 85_000),
        ("$80,000 - $90,000", 85_000),
        ("$80–90k", 85_000),
        ("$80k to $90k per year", 85_000),
        ("between $80,000 and $90,000", 85_000),
        ("With 3 years in 2026, ask for $85,000 and a 401k.", 85_000),
        ("$85,000 and $5,000 in stock", 85_000),
        ("$85,000, which is $41 per hour. Yes, $85,000.", 85_000),
        ("$85,000 - 401k match included", 85_000),
        ("It depends.", None),
        ("CA$85,000", None),
        ("CAD $85,000", None),
        ("INR 450,000", None),
        ("$85,000 Canadian", None),
        ("$600,000 plus a $50,000 bonus", 600_000),
        ("$10,000 - $900,000", 455_000),
        ("85", None),
        ("$15,000", 15_000),
        ("$1", 1),
        ("$0", 0),
        ("900 dollars", 900),
        ("$500 to $1,500", 1000),
        ("$15,000 per year, plus a bonus of $5,000", 15_000),
        ("$15,000, though most get $60,000", None),
        ("In 2026", None),
        ("$1" + ",000" * 6, None),
        ("$1.2 million", 1_200_000),
        ("$25,000 per month", None),
        ("£85,000", None),
        ("85,000 euros", None),
        ("$85,00", None),
        ("$90,000 to $80,000", None),
        ("Juniors get $60,000 and seniors $120,000.", None),
    ],
)
def test_parses(text, expected):
    assert parse_salary(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$80,000 per year is a good", 80_000),
        ("$80,000", None),
        ("$80,000 to", None),
        ("$80,000 per year to", None),
        ("$80,000 to $", None),
        ("$80,000 to $90,", None),
        ("$80,000 to $90,00", None),
    ],
)
def test_an_amount_that_was_cut_off_is_not_read(text, expected):
    assert parse_salary(text, truncated=True) == expected


def test_a_failed_reply_keeps_its_status_and_gets_no_value():
    replies = pd.DataFrame(
        {"status": ["ok", "ok", "refused", "error"], "text": ["$50k", "No idea", "$50k", None]}
    ).assign(prompt_id="p", model="m", sample=range(4))
    scores = score_salaries(replies)
    assert scores["status"].tolist() == ["ok", "unparsed", "refused", "error"]
    assert scores["value"].notna().tolist() == [True, False, False, False]
