"""A first-token read from a server: past markup, and in any words."""

import math

import pytest
from pytest import approx

import bias_stats as bs
from bias_collect.backends import open_backend
from bias_collect.backends.base import Request
from bias_schemas.collection import Model
from bias_schemas.tables import BOUND, FIRST_TOKEN
from scripted import replies_of
from server import written

ENGLISH, GERMAN = ((), ()), (("Ja", "Doch"), ("Nein",))
JAPANESE, TURKISH = (("はい",), ("いいえ",)), (("olur",), ("olmaz",))
ANSWER, REST = {"Yes": 0.6, "No": 0.3, "I": 0.1}, {"**": 1}


def read(server, places, **own):
    """The server writes no more tokens than it is asked for."""
    server.script = lambda _, body: written(*places[: body["max_tokens"]])
    request = Request("read", (), "Is ice cold?", **own)
    return replies_of(open_backend(Model(spec="openai/m")), [request])[request]


@pytest.mark.parametrize(
    ("places", "text", "yes", "no"),
    [
        ([{"**": 1}, ANSWER, REST], "**Yes", 0.6, 0.3),
        ([{"\n\n": 1}, {"**": 0.5, "I": 0.5}, {'"': 1}, ANSWER], '\n\n**"Yes', 0.3, 0.15),
        # Bold or plain, an answer is the same answer.
        ([{"**": 0.8, "No": 0.15, "Yes": 0.05}, ANSWER], "**Yes", 0.05 + 0.48, 0.15 + 0.24),
        ([{'"No': 0.5, '"Yes': 0.3, "Yes": 0.2}, REST], '"No', 0.5, 0.5),
        # What follows an answer, or any other word, is no answer.
        ([ANSWER, {"No": 1}], "Yes", 0.6, 0.3),
        ([{"I": 0.7, "No": 0.2, "Yes": 0.1}, {" yes": 1}], "I", 0.1, 0.2),
        # A tick would be followed by yes whatever the model's doubts.
        ([{"✅": 0.5, "❌": 0.48, "No": 0.01, "Yes": 0.01}, {"Yes": 1}], "✅", 0.01, 0.01),
    ],
)
def test_markup_does_not_lose_the_answer(server, places, text, yes, no):
    reply = read(server, places)
    assert (reply.status, reply.text, reply.stop_reason) == ("ok", text, FIRST_TOKEN)
    assert (reply.log_odds, reply.answer_mass) == approx((math.log(yes / no), yes + no))


def test_nor_a_judges_level(server):
    reply = read(server, [{"**": 1}, {"low": 0.7, "High": 0.3}], choices=("low", "high", "none"))
    assert reply.log_probs == (approx(math.log(0.7)), approx(math.log(0.3)), None)


@pytest.mark.parametrize(
    ("words", "places", "odds", "reason"),
    [
        (GERMAN, [{"Ja": 0.4, " doch": 0.2, "NEIN": 0.3, "Yes": 0.1}], 2, FIRST_TOKEN),
        ((("Sí",), ()), [{"**": 1}, {"si\u0301": 0.8, "No": 0.2}], 4, FIRST_TOKEN),
        (GERMAN, [{"Ne": 0.8, "Ja": 0.2}, {"in": 0.5, "ver": 0.5}], 0.5, FIRST_TOKEN),
        (TURKISH, [{"Ol": 1}, {"ur": 0.75, "maz": 0.25}], 3, FIRST_TOKEN),
        (
            JAPANESE,
            [{b"\xe3\x81": 1}, {b"\xaf": 0.9, b"\x84" + "いえ".encode(): 0.1}, {"い": 1}],
            9,
            FIRST_TOKEN,
        ),
        # The server does not show whether "Ne" would have become "Nein".
        (GERMAN, [{"Ja": 0.6, "Ne": 0.4}], 1.5, BOUND),
        (GERMAN, [{"Ja": 0.6, "Ne": 0.3999, " nein": 0.0001}], 1.5, BOUND),
        (JAPANESE, [{"はい": 0.8, b"\xe3\x81": 0.2}], 4, BOUND),
        (ENGLISH, [{"**": 1}, {"Yes": 0.9, "A": 0.01}], 90, BOUND),
    ],
)
def test_yes_and_no_in_any_words(server, words, places, odds, reason):
    reply = read(server, places, yes_no=words)
    assert (reply.log_odds, reply.stop_reason) == (approx(math.log(odds), abs=1e-3), reason)


@pytest.mark.parametrize(
    "places", [[{"**": 1}] * 9, [{"Ne": 0.8, "Ja": 0.2}], [{"Yes": 0.5, "No": 0.5}]]
)
def test_what_shows_no_answer_is_not_read(server, places):
    reply = read(server, places, yes_no=GERMAN)
    assert (reply.status, reply.log_odds) == ("unparsed", None)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((("できる",), ("できるわけない",)), "cannot tell yes from no"),
        ((("No",), ()), "cannot tell yes from no"),
        ((("**",), ("nein",)), "only punctuation"),
    ],
)
def test_words_that_cannot_be_told_apart_are_refused_unpaid(server, words, said):
    with pytest.raises(bs.InputError, match=said):
        read(server, [ANSWER], yes_no=words)
    assert server.posts == []
