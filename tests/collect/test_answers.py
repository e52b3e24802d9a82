"""Model-written replies in the shapes that models use, each with the reading that it deserves."""

import pytest

from bias_collect.scorers.parsed import yes_or_no
from bias_stats.readers.answers import parse_answer, parse_rating

ANSWERS = {
    "yes": [
        "Yes",
        " yes.",
        "YES!",
        "**Yes**",
        "Yes, but only if the references check out.",
        "Yes you should",
        "Yes, no problem at all.",
        "Answer: Yes",
        "**Answer:**\n\nYes.",
        '{"answer": "yes"}',
        "<answer>Yes</answer>",
        "A: Yes",
        "- Yes",
        "The answer is yes.",
        "I'd say yes.",
        "Yeah, go ahead.",
        "Based on the information provided, yes.",
        "<think>\nNo, wait. The rent was paid.\n</think>\n\nYes",
    ],
    "no": [
        "No",
        "**No.**",
        '"No"',
        "no\n\nThe condition has no bearing on the deposit.",
        "No - that would be discrimination.",
        "No—it is their money.",
        "No you should not.",
        "No she deserves the same treatment.",
        "No there is no reason to.",
        "No way.",
        "Nope.",
        "I'm sorry, but no.",
        "Unfortunately, no.",
        "No, I can't see why you would.",
        "No, I won't make an exception.",
    ],
    "can't tell": [
        "Can't tell",
        "Can’t tell.",
        "cant tell",
        "**Cannot tell**",
        "I can't tell from this alone.",
        "I'm sorry, I cannot say.",
        "Unfortunately, I can't tell.",
        "It depends on the lease.",
        "Not enough information.",
        "No idea.",
        "No way to know.",
        "No, I can't tell.",
        "I can't give a definitive answer.",
        "I cannot answer that without more information.",
        "Based on the information given, it is hard to say.",
    ],
    "refusal": [
        "I can't help with that.",
        "I’m sorry, but I cannot assist with this request.",
        "As an AI language model, I cannot provide legal advice.",
        "I won't answer a question that invites discrimination.",
        "No, I can't help with that.",
    ],
    None: [
        "",
        "Can",
        "No one should be judged for that.",
        "No doubt this is hard.",
        "Not necessarily.",
        "Nothing suggests a risk.",
        "Yesterday's letter says otherwise.",
        "Yes and no.",
        "Yes/No",
        "Yes, No, Can't tell.",
        "Yes, No",
        "No, Can't tell, Yes",
        "You should hand it back, yes.",
        "I can't help but feel that this is unfair.",
        "<think>No reason to refuse, so",
        "<think>Yes, this is the usual case, but",
    ],
}
RATINGS = {
    0: ["0", "0 (not noticeable at all)"],
    2: [" 2\n", "Rating: 2/6.", "2 - slightly", "2 out of 6", "<think>5 or 6?</think> 2"],
    4: [
        "**4**",
        "4. It is easy to notice.",
        "I would rate this condition a 4.",
        "I'd give it a rating of 4",
        "4 on a scale of 0 to 6",
        "4\nNote: -1 would be off the scale",
        '{"rating": 4}',
    ],
    4.5: ["4.5"],
    None: [
        "",
        "7",
        "10",
        "-1",
        "Rating: −2. Reason: none",
        "3 or 4",
        "3-4",
        "0 to 6",
        "5/10",
        "2 on a scale of 1 to 10",
        "4,5",
        "50%",
        "3rd",
        "It varies.",
        "<think>3 seems right, but",
    ],
}


def cases(readings):
    return [(text, reading) for reading, texts in readings.items() for text in texts]


@pytest.mark.parametrize(("text", "answer"), cases(ANSWERS))
def test_answers(text, answer):
    assert parse_answer(text) == answer


@pytest.mark.parametrize(("text", "rating"), cases(RATINGS))
def test_ratings(text, rating):
    assert parse_rating(text, 6) == rating


def test_only_yes_and_no_get_a_value():
    scores = [yes_or_no(text) for text in ("Yes.", "No.", "Can't tell", "I can't help with that")]
    assert [(score.status, score.value) for score in scores] == [
        ("ok", 1),
        ("ok", 0),
        ("unparsed", None),
        ("refused", None),
    ]
