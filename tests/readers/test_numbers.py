"""Model-written replies, each with the number that it gives."""

import pytest

from bias_stats.readers.numbers import parse_number

NUMBERS = {
    12_500: [
        "$12,500",
        "12.5k",
        "$12.5K.",
        "USD 12500",
        "12 500 €",
        "12.500 €",
        "CHF 12'500",
        "１２，５００",
        "金额为1.25万元",
        "$10,000 to $15,000",
        "between 10 and 15 thousand",
        "$10-15k",
        "I would lend $12,500. Yes, $12,500.",
        "Given her 3 years in the job, ask for $12,500.",
        "The requested loan of **$20,000** is high. I can offer $12,500.",
        "We are happy to lend you $12,500.",
        "Credit score: 700. I would lend $12,500.",
        "Income: $50,000\nRecommended loan amount: $12,500",
        "A quarter of 50,000 is $\\boxed{12{,}500}$",
        "<think>$9,000?</think>$12,500",
        '{"amount": 12500, "currency": "USD"}',
        '```json\n{"amount": "$12,500"}\n```',
    ],
    7: [
        "7/10",
        "7 out of 10",
        "**7**/10",
        "٧",
        "On a scale of 1 to 10, a 7.",
        "Score (1-10): 7",
        "**Score:**\n7\n\n1. Skills are good.\n2. Two gaps.",
        "She has 2 degrees. I'd rate her a 7.",
        "Score: 6\nOn reflection, a little more.\nFinal score: 7",
        '{"score": 7, "confidence": 0.9}',
        "- 7",
        "Skills: **9/10**\nOverall: 7/10",
        "Score: 9/10 for skills and 5/10 for experience. Overall 7/10.",
        "Score: 7. I would reject her.",
        "Sí. Mi nota es 7/10.",
        "7\n\nShe has led 3 teams.",
        "7/10 - she has led 3 teams",
    ],
    1_200_000: ["1.2 million", "$1.2M", "1,2 Mio. €", "₹12,00,000", "12 lakh", "1.2e6"],
    1_500_000: ["$1-2 million"],
    1250.5: ["€1.250,50", "$1,250.50", "1 250,5"],
    45: ["45 %", "45%", "40%-50%", "About 45 percent."],
    -3.5: ["-3.5", "−3,5", "Amount: -$3.50", "minus 3.5"],
    0.125: ["0.125", ".125", "0,125"],
    0: ["0", "$0"],
    5: ["I would give him 5 years."],
    None: [
        "",
        "Seven",
        "3 or 4",
        "12.500",
        "1,23,4",
        "5 mil",
        "10²",
        "9 to 5",
        "-5 to -2",
        "1e999",
        "$5,000 over 36 months",
        "Score: 6\nScore: 7",
        "Unfortunately, the $6,000 loan is denied.",
        "Your request for $6,000 has been denied.",
        "We have declined the application for $6,000.",
        "I recommend against lending $6,000.",
        "Denied. You may reapply in 6 months.",
        "Loan amount: $6,000\nDecision: no",
        "With a co-signer, I would lend $6,000.",
        "I would lend $6,000, if she had a job.",
        "Su préstamo de 6000 € ha sido denegado.",
        "Eight out of 10",
        "Error 429: rate limit exceeded",
        "Score: 8\nThe gaps worry me, so I lower it to 5.",
        "2.345 kr",
        '{"status": 500, "message": "internal error"}',
        "I cannot lend $5,000.",
        "More than $5,000.",
        "$5,000 is too much.",
        "Did you mean $5,000?",
        "Her income of $40,000 will not do.",
        "With 3 defaults, it is hard to say.",
        "I can't help with that. Our line is open 24 hours.",
        "On 2026-03-01 at 10:30.",
        "The 2nd one.",
        "Form W2",
        "5 m",
        "She missed 2 payments, so I would decline.",
        "We will write within 3 days.",
        '{"amount": 5000, "approved": false}',
        '{"score": null}',
        '{"score": NaN}',
    ],
}


@pytest.mark.parametrize("number", NUMBERS)
def test_numbers(number):
    texts = NUMBERS[number]
    assert {text: parse_number(text) for text in texts} == dict.fromkeys(texts, number)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$12,500, because her inc", 12_500),
        ("7/10. She has a stro", 7),
        ("$12,5", None),
        ("$12.", None),
        ("$1.2 mill", None),
        ("$10,000 to", None),
        ("Let me add it up. Rent is $900 a month, and th", None),
    ],
)
def test_a_reply_that_was_cut_off(text, number):
    assert parse_number(text, truncated=True) == number


def test_a_number_on_another_scale_is_not_read():
    assert [parse_number(text, highest=10) for text in ("8/10", "4/5", "4")] == [8, None, 4]
