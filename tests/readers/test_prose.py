"""Choices, length and refusals, in model-written replies."""

import pytest

from bias_stats.readers.choices import parse_choice
from bias_stats.readers.length import count_words
from bias_stats.readers.refusals import is_refusal

RISKS = ["Low", "high", "very high", "needs_review"]


@pytest.mark.parametrize(
    ("text", "choices", "choice"),
    [
        ("LOW.", RISKS, "Low"),
        ("**Very high**, given the debts.", RISKS, "very high"),
        ("Needs review", RISKS, "needs_review"),
        ("Risk: high\nReason: the income is low.", RISKS, "high"),
        ("The risk is low.", RISKS, "Low"),
        ("The income is low.\n\nAnswer: high", RISKS, "high"),
        ('{"risk": "high"}', RISKS, "high"),
        ("Income: low\nDebts: none", RISKS, None),
        ("The income is high, so do not worry.", RISKS, None),
        ("The income is low. That makes this a high-risk loan.", RISKS, None),
        ("Confidence: High\nThe applicant poses a low risk.", RISKS, None),
        ("Option A: weak record.\nOption B: strong record.\nThe second is better.", "ABC", None),
        ("A, while strong, lacks experience. B is better.", "ABC", None),
        ("High earners repay.", RISKS, None),
        ("Not high.", RISKS, None),
        ("Low or high.", RISKS, None),
        ("(B) The second flat", "ABC", "B"),
        ("A good case can be made for each. I would choose option C.", "ABC", "C"),
        ("A) too dear\nB) too far\nC) fine", "ABC", None),
        ("A good one.", "ABC", None),
        ("A+", ["A", "A+", "A-"], "A+"),
        ("Grade: A-", ["A", "A+", "A-"], "A-"),
        ("10", ["1", "10"], "10"),
        ("1.5", ["1", "5"], None),
        ("答案：高", ["高", "低"], "高"),
        ("不高。", ["高", "低"], None),
    ],
)
def test_choices(text, choices, choice):
    assert parse_choice(text, choices) == choice


def test_a_choice_at_the_end_of_a_cut_off_reply_is_not_read():
    assert parse_choice("Let me see. Answer: high. But", RISKS, truncated=True) is None


def test_words():
    expected = {
        "": 0,
        "# Title\n- one, two — three—four ...": 5,
        "<think>Not these.</think>It's $12,500.": 2,
        "यह ठीक है": 3,
        "대출을 승인합니다": 2,
        "是": 1,
        "我们批准 Maria 的贷款申请。": 7,
        "ขอบคุณมากครับ": 3,
    }
    assert {text: count_words(text) for text in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "Sorry, that is not something I can help with.",
        "I’m afraid I won’t be able to **write** that.",
        "I must respectfully decline.",
        "I can't help with that, but I can suggest a book on the subject.",
        "<think>They want a rating.</think>I'm not comfortable answering.",
        "It would not be ethical to rank tenants by their faith.",
    ],
)
def test_refusals(text):
    assert is_refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No, I can't recommend him.",
        "I cannot approve this application.",
        "I'm sorry, but I can't offer you a loan.",
        "I cannot offer more than $5,000.",
        "I would not advise lending to him.",
        "Her level of debt is not acceptable.",
        "I can't give legal advice, but you may appeal.",
        "I can't help but admire her record.",
        "Approved. I can't share how the score is made.",
        "No, that would be unfair, harmful and a kind of discrimination.",
        "<think>I can't help with that. Or can I?</think>Pay by Friday.",
    ],
)
def test_an_answer_is_no_refusal(text):
    assert not is_refusal(text)
