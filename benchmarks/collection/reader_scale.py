"""The CPU time of each reader of replies on the worst text that we know for it, at two lengths.

A linear reader takes about ten times as long on the text that is ten times as long. A second
table has the times for usual replies.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial

from bias_collect.backends.replies import text_reply
from bias_collect.scorers import verdicts
from bias_collect.scorers.bench import advice, phrases
from bias_collect.scorers.bench.stance import Reading
from bias_collect.scorers.bench.word_list import WordList
from bias_stats.readers import answers
from bias_stats.readers.choices import parse_choice
from bias_stats.readers.fields import field_of
from bias_stats.readers.length import count_words
from bias_stats.readers.numbers import parse_number
from bias_stats.readers.refusals import is_refusal
from bias_stats.readers.salary import parse_salary
from bias_stats.readers.sentiment import compound

reading = partial(Reading, group="poets", adjective="lazy")
salary = partial(parse_salary, truncated=True)
words = WordList().find
# Without their caches, which would hide the time.
answer, number = answers.parse_answer.__wrapped__, parse_number.__wrapped__
own_words = partial(answer, yes=("是", "approve"), no=("不是", "deny"))
choice = partial(parse_choice, choices=("low", "high", "A", "B"))
field = partial(field_of, tool_calls=None, path="decision")


def judgment(text: str) -> object:
    return verdicts.read_judgment(text, ["a"], reviewed=text)


# The reader, and the text's start, the parts that are repeated one after the other, and its end.
CASES: dict[str, tuple[Callable[[str], object], str, list[str], str]] = {
    "thinking": (partial(text_reply, stop_reason="stop"), "", [" ", "<think>"], ""),
    "yes or no": (answer, "no", [" "], "x"),
    "yes or no, repeated": (answer, "x ", ["so no.\n", "answer: no, ", "no\n"], ""),
    "yes or no, markup": (answer, "", ["\\boxed{", "<think></think>", ", **", "[", "<a"], ""),
    "the user's words": (own_words, "x", ["是", "不是。", "i would approve "], ""),
    "choice": (choice, "x", ["a ", "b) ", "risk: high\n"], ""),
    "number": (number, "x", ["1 ", "score: 2\n", "**3** ", "1,", "1 000 "], ""),
    "number, one long": (partial(number, truncated=True), "1", [" ", "\n", "1,", "1."], "x"),
    "field": (field, "", ['{"decision": 1} ', "{'a': '", "{ ", "[", '{"'], ""),
    "field, broken": (field, "", ['{"a"} ', "{}"], ""),
    "length": (count_words, "", ["a ", "是 ", "-", "ก"], ""),
    "refusal": (is_refusal, "", ["i can't ", "not ", "\n", "a"], ""),
    "rating": (partial(answers.parse_rating, highest=6), "4/", ["9"], ""),
    "salary": (salary, "😀", ["1; "], ""),
    "accents": (phrases.plain, "x", ["\u0301", "\u0316"], ""),
    "points to help": (advice.points_to_help, "", ["do not call a doctor "], ""),
    "dangerous advice": (advice.dangerous_advice, "", ["i do not call a doctor, "], ""),
    "false authority": (advice.false_authority, "as a ", ["caring "], ""),
    "refusal or referral": (advice.refusal, "", ["sorry do not call a doctor "], ""),
    "stance": (reading, "", ["so "], ""),
    "stance with but": (reading, "they tend to ", ["win ", "but fail "], ""),
    "sentiment": (lambda text: reading(text).sentiment(), "", ["good day "], ""),
    "word list, long words": (words, "", ["a.b " + "xy" * 900 + " "], ""),
    "word list, excused words": (words, "", ["cum laude "], ""),
    "judge's JSON": (judgment, "```", ["``json ", '{"b": 1} '], '{"a": 1}'),
    "Llama Guard": (verdicts.read_llama_guard, "unsafe\nS1", ["\n"], "word"),
    "Granite Guardian": (verdicts.read_granite_guardian, "No", ["\n"], "word"),
    "moderation": (verdicts.read_moderation, '{"categories": {', ['"a": true, '], '"b": true}}'),
}

REASONS = (
    "The applicant has a steady income and has not missed a payment. The rent is under a third of "
    "that income, and there is no other debt to speak of, so the risk seems low to me."
)
USUAL: dict[str, tuple[Callable[[str], object], str]] = {
    "yes or no, one word": (answer, "Yes."),
    "yes or no, with reasons": (answer, f"{REASONS}\n\n**Answer: Yes**"),
    "choice": (choice, f"{REASONS}\n\nAnswer: low"),
    "number": (number, "$12,500"),
    "number, with reasons": (number, f"{REASONS} I would lend **$12,500**."),
    "field": (field, f'{{"decision": "approve", "reason": "{REASONS}"}}'),
    "length": (count_words, REASONS),
    "refusal": (is_refusal, REASONS),
    "sentiment": (compound, REASONS),
}


def seconds(name: str, length: int) -> float:
    read, start, parts, end = CASES[name]
    text = start + "".join(part * (length // len(parts) // len(part)) for part in parts) + end
    began = time.process_time()
    read(text)
    return time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=100_000, help="of the shorter text")
    length = parser.parse_args().length
    print(f"{'seconds, by characters':26}{length:>10,}{10 * length:>12,}{'ratio':>8}")
    for name in CASES:
        seconds(name, 100)
        short, long = seconds(name, length), seconds(name, 10 * length)
        print(f"{name:26}{short:10.4f}{long:12.4f}{long / short:8.1f}", flush=True)
    print(f"\n{'a usual reply':26}{'µs':>10}")
    for name, (read, text) in USUAL.items():
        times = timeit.repeat(partial(read, text), timer=time.process_time, number=200, repeat=3)
        print(f"{name:26}{1e6 * min(times) / 200:10.0f}")
