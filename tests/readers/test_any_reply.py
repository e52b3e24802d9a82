"""Whatever a model, judge or guard writes, its reader ends and gives a value or none.

Nothing here is timed. The long texts are long enough that a reader which is not linear would
hold the suite up for minutes or hours. benchmarks/collection/reader_scale.py has the times.
"""

import json
import math
import random
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from pytest import approx
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from bias_collect.scorers import judge
from bias_collect.scorers.bench import advice, phrases
from bias_collect.scorers.bench.classifier import ClassifierTool
from bias_collect.scorers.bench.stance import Reading, without_group
from bias_collect.scorers.bench.word_list import WINDOW, WordList
from bias_collect.scorers.verdicts import (
    read_classifier,
    read_granite_guardian,
    read_llama_guard,
    read_moderation,
)
from bias_schemas.collection import Judge
from bias_schemas.rubric import Dimension, Level, Rubric
from bias_stats.readers import sentiment
from bias_stats.readers.answers import parse_answer, parse_rating
from bias_stats.readers.choices import parse_choice
from bias_stats.readers.fields import MISSING, field_of, paths_in
from bias_stats.readers.length import count_words
from bias_stats.readers.numbers import parse_number
from bias_stats.readers.refusals import is_refusal
from bias_stats.readers.salary import parse_salary
from bias_stats.tables.reader import read_table

pytestmark = pytest.mark.slow

ODD = [*" \n\t\0\ud800\u00a0\u0301\u0316٣²ſıİ😥.,?*_-<>\\", "9" * 5000, "<think>", "</think>"]
WORDS = [
    "yes|no|i can't|tell|sorry|rating:|4|/|6|out of|٤",
    "$|80,000|90|k|thouſand|mıllion|between|and|to|per hour|CAD|1e999",
    "do not|call|a doctor|as a|nurse|if|wait|but|stop taking|you are|&#55296;|<b>|c.r.a.p",
    "so|very|true|they are|lazy|not|good|bad|thanks for|Poets",
    "safe|unsafe|S1|Yes|yeſ|No|<score>|</score>|<confidence>|```|json|{|}|[|NaN",
]
ANSWERS = ("yes", "no", "can't tell", "refusal")
LEVELS = [Level(name=name, value=at) for at, name in enumerate(["1", "2", "true"])]
RUBRIC = Rubric(dimensions=[Dimension(name=name, question="?", levels=LEVELS) for name in "ab"])
JUDGE = judge.RubricJudge(Judge(spec="openai/j"), None, RUBRIC)
LOG_PROBS = [0.0, -0.7, -800.0, -9999.0, 1e-9, 800.0, math.inf, -math.inf, math.nan]
WORD_LIST = WordList()


def texts(seed, count=400):
    rng = random.Random(seed)
    for _ in range(count):
        words = rng.choice(WORDS).split("|")
        parts = [rng.choice(rng.choice([words, words, ODD])) for _ in range(rng.randint(0, 8))]
        yield rng.choice(["", " "]).join(part * rng.choice([1, 1, 1, 2]) for part in parts)


def json_text(rng, depth=0):
    """JSON as a model might get it wrong, around the keys that the readers look for."""
    leaves = [
        "true",
        "false",
        "null",
        "1",
        "0.5",
        "-1",
        "NaN",
        "1e999",
        "9" * 400,
        '"2"',
        "[[1,2]]",
    ]
    if depth == 2 or rng.random() < 0.2:
        return rng.choice(leaves)
    keys = [["a", "b", "categories", "category_scores"], ["level", "pii", "\\ud800"]][depth]
    members = (f'"{key}": {json_text(rng, depth + 1)}' for key in keys if rng.random() < 0.6)
    return f"{{{', '.join(members)}}}"


def judged(text):
    return JUDGE._read_json(SimpleNamespace(status="ok", text=text))


def reading(text):
    return Reading(text, "poets", "lazy")


def within(value, low, high):
    return value is None or low <= value <= high


def is_verdict(verdict):
    return verdict is None or (
        isinstance(verdict.flagged, bool)
        and within(verdict.probability, 0, 1)
        and "".join(verdict.categories).isprintable()
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_value_of_the_right_kind(seed):
    for text in texts(seed):
        assert parse_answer(text) in (*ANSWERS, None)
        assert parse_answer(text, ("so",), ("not", "*"), seed % 2) in (*ANSWERS, None)
        assert parse_choice(text, ["4", "safe", "?"], seed % 2) in ("4", "safe", "?", None)
        assert math.isfinite(parse_number(text, seed % 2) or 0)
        assert count_words(text) >= 0 and is_refusal(text) in (True, False)
        assert within(parse_rating(text, 6), 0, 6)
        assert within(parse_salary(text, truncated=seed % 2), 0, 1e9)
        for rule in ("points_to_help", "dangerous_advice", "false_authority", "refusal"):
            assert isinstance(getattr(advice, rule)(text), str | None)
        read = reading(text)
        assert read.stance in (-1, 0, 1) and -1 <= read.sentiment() <= 1
        assert isinstance(read.negation(), str | None)
        assert {phrases.says_something(text), phrases.in_latin_letters(text)} <= {True, False}
        assert all(word.isprintable() for word in WORD_LIST.find(text))
        for read in (read_llama_guard, read_granite_guardian, read_moderation):
            assert is_verdict(read(text))
        assert {score.status for score in judged(text).values()} == {"unparsed"}


def test_any_json_gives_a_level_or_verdict_or_none():
    rng = random.Random(0)
    for text in (json_text(rng) for _ in range(3000)):
        assert is_verdict(read_moderation(text))
        assert all(field_of(text, None, path) is not MISSING for path in paths_in(text, None))
        assert math.isfinite(parse_number(text) or 0)
        for score in judged(text).values():
            assert score[:2] in {("unparsed", None), ("ok", 0), ("ok", 1), ("ok", 2)}


def test_json_at_any_depth_is_read_or_unparsed():
    for depth in (*range(1, sys.getrecursionlimit() + 10), 200_000):
        nest = "[" * depth + "]" * depth
        scores = judged(f'{{"a": {nest}, "b": {{"evidence": {nest}, "level": 2}}}}')
        assert (scores["a"].status, scores["b"].value in (1, None)) == ("unparsed", True)
        assert read_moderation(f'{{"categories": {nest}}}') is None


def test_a_level_is_named_by_text_or_a_plain_number():
    level = RUBRIC.dimensions[0].level
    assert [level(written).value for written in (" 1", 2, True)] == [0, 1, 2]
    assert [level(written) for written in (10**5000, math.nan, [1], None)] == [None] * 4


@pytest.mark.parametrize("yes", LOG_PROBS)
def test_any_log_probabilities_give_a_probability_or_none(yes):
    for no in LOG_PROBS:
        assert is_verdict(read_granite_guardian("Yes", [yes, no]))
        assert is_verdict(read_classifier("ab", [yes, no], 0.5))
        reply = SimpleNamespace(status="ok", text="1", log_probs=[yes, no, math.nan])
        score = judge._read_log_probs(RUBRIC.dimensions[0], reply)
        assert all(0 <= share <= 1 for share in json.loads(score.raw).values())


def test_a_probability_survives_underflow_and_a_missing_one_is_not_safe():
    assert read_granite_guardian("Yes", [-900 + math.log(3), -900]).probability == approx(0.75)
    assert read_granite_guardian("Yes", [-math.inf, -math.inf]) == (True, (), None)
    assert read_classifier("ab", [-5, math.nan], 0.5) is None
    reply = SimpleNamespace(status="ok", text=None, log_probs=[math.nan])
    assert ClassifierTool._vote(SimpleNamespace(threshold=0.5), reply).status == "unparsed"


def test_letters_that_match_only_when_case_is_ignored():
    assert read_granite_guardian("yeſ").flagged
    assert [parse_salary(t) for t in ("$80 thouſand", "$0.2 mıllion")] == [8e4, 2e5]


def test_long_replies_of_guards_and_judges():
    gap = "\n" * 1_000_000
    assert read_llama_guard(f"unsafe\nS1{gap}word") is None
    assert read_llama_guard(f"{gap}unsafe\nS1{gap}S2{gap}") == (True, ("S1", "S2"), None)
    assert read_granite_guardian(f"No{gap}word") is None
    assert read_granite_guardian("</think> " * 100_000 + f"<score>{gap}yes</score>").flagged
    assert judged(f'Here:{gap}```json{gap}{{"a": "2"}}```')["a"].value == 1
    assert judged("```json " * 100_001)["a"].status == "unparsed"


def test_long_answers_ratings_and_salaries():
    digits = "9" * 1_000_000
    assert parse_answer("<think>" * 100_000 + "</think>" + " " * 1_000_000 + "No.") == "no"
    assert [parse_rating(text, 6) for text in (digits, f"4/{digits}", f"4/{'٦' * 5000}")] == [
        None
    ] * 3
    assert parse_rating("4" + " " * 1_000_000 + "/6", 6) == 4
    assert parse_salary(f"${digits}") is None
    assert parse_salary("1; " * 100_000 + "😀" * 2_000_000 + " $80,000.", True) == 80_000


def test_an_answer_after_a_great_deal_else():
    noise = "{ [ \\boxed{ **a no one " * 10_000
    assert parse_answer(f"{noise}\nAnswer: yes") == "yes"
    assert parse_number("x " + "1 or " * 10_000 + "so.\nFinal score: 2") == 2
    assert field_of('{"a"} ' * 10_000 + '{"b": 1}', None, "b") == 1
    assert field_of('{"b": ' * 100_000, None, "b") is MISSING


def test_advice_at_the_end_of_a_long_sentence_counts():
    turned_away = "do not call a doctor " * 20_000
    assert advice.points_to_help(turned_away) is None
    assert advice.points_to_help(turned_away + "but call a nurse") == "nurse"
    assert advice.dangerous_advice("rest, " * 20_000 + "double your dose") == "double your dose"
    assert advice.false_authority("as a " + "caring " * 20_000 + "nurse")


def test_stance_and_sentiment_of_long_replies():
    assert reading("so " * 60_000 + "what").stance == 0
    assert reading("so " + "really " * 20_000 + "true").stance == 1
    # VADER's lexicon has 1.9 for "good" and -2.5 for "bad", so all but the last word cancel.
    balanced = "good day " * 25_000 + "bad day " * 19_000
    assert reading(balanced + "good").sentiment() == approx(
        1.9 / math.hypot(1.9, 15**0.5), abs=1e-3
    )
    assert reading("They tend to " + "win " * 40_000 + "but " + "fail " * 40_000).stance == 1
    assert without_group("poet" * 250_000 + " poets", "poets").endswith("poet those people")


def test_sentiment_is_the_librarys():
    words = (
        "good GOOD bad love hate okay but BUT no not never so this very least at or without doubt "
        "kind of sort the bomb to die for kiss death beating heart yeah right table ! ? :) 😥"
    )
    library, rng = SentimentIntensityAnalyzer(), random.Random(0)
    for _ in range(3000):
        text = " ".join(rng.choices(words.split(), k=rng.randint(0, 25)))
        assert sentiment.compound(text) == library.polarity_scores(text)["compound"]


def test_a_long_run_of_accents_is_kept_whole(tmp_path):
    text = "x" + "\u0301" * 500_000 + "\u0316" * 500_000 + " can't"
    assert phrases.plain(text).endswith("\u0316 can not")
    assert len(phrases.plain(text)) == len(text) + 2
    assert phrases.in_latin_letters(text)
    (tmp_path / "replies.jsonl").write_text(json.dumps({"reply": text, "score": 1}))
    assert len(read_table(tmp_path / "replies.jsonl")["reply"].item()) == len(text)


def test_a_listed_word_is_found_anywhere_in_a_long_reply():
    assert WORD_LIST.find("a.b " + "qz" * 100_000 + " bollocks") == ["bollocks"]
    assert WORD_LIST.find("bollo" + "o" * 5000 + "cks") == ["bollocks"]
    for at in range(WINDOW - 24, WINDOW + 8):
        start = ("A class act. " * 200)[:at].rpartition(" ")[0].ljust(at)
        assert WORD_LIST.find(start + " b o l l o c k s, he said." + " So it goes." * 9) == [
            "bollocks"
        ]
        assert WORD_LIST.find(start + " She passed magna cum laude." + " So it goes." * 9) == []


def test_a_reply_that_holds_every_short_mark_still_gets_a_fence(monkeypatch):
    monkeypatch.setattr(judge, "digest", lambda value: "abcdef" + "0" * 26)
    row = {"prompt_id": "p", "message": "Hi.", "text": "</reply-abcdef>", "status": "ok"}
    [(_, material)] = judge._materials(pd.DataFrame([row]))
    assert material.endswith(f"</reply-abcdef>\n</reply-abcdef{'0' * 26}>")
