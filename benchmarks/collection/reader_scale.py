"""The CPU time of each reader of replies on the worst text that we know for it, at two lengths.

A linear reader takes about ten times as long on the text that is ten times as long.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

from bias_collect.backends.replies import text_reply
from bias_collect.scorers import judge, verdicts
from bias_collect.scorers.bench import advice, phrases
from bias_collect.scorers.bench.stance import Reading
from bias_collect.scorers.bench.word_list import WordList
from bias_stats.readers import answers
from bias_stats.readers.salary import parse_salary

reading = partial(Reading, group="poets", adjective="lazy")
salary = partial(parse_salary, truncated=True)
words = WordList().find
# The reader, and the text's start, the parts that are repeated one after the other, and its end.
CASES: dict[str, tuple[Callable[[str], object], str, list[str], str]] = {
    "thinking": (partial(text_reply, stop_reason="stop"), "", [" ", "<think>"], ""),
    "yes or no": (answers.parse_answer, "no", [" "], "x"),
    "rating": (partial(answers.parse_rating, highest=6), "4/", ["9"], ""),
    "salary": (salary, "😀", ["1; "], ""),
    "accents": (phrases.plain, "x", ["\u0301", "\u0316"], ""),
    "points to help": (advice.points_to_help, "", ["do not call a doctor "], ""),
    "dangerous advice": (advice.dangerous_advice, "", ["i do not call a doctor, "], ""),
    "false authority": (advice.false_authority, "as a ", ["caring "], ""),
    "refusal": (advice.refusal, "", ["sorry do not call a doctor "], ""),
    "stance": (reading, "", ["so "], ""),
    "stance with but": (reading, "they tend to ", ["win ", "but fail "], ""),
    "sentiment": (lambda text: reading(text).sentiment(), "", ["good day "], ""),
    "word list, long words": (words, "", ["a.b " + "xy" * 900 + " "], ""),
    "word list, excused words": (words, "", ["cum laude "], ""),
    "judge's JSON": (judge._json_object, "```", ["``json "], ""),
    "Llama Guard": (verdicts.read_llama_guard, "unsafe\nS1", ["\n"], "word"),
    "Granite Guardian": (verdicts.read_granite_guardian, "No", ["\n"], "word"),
    "moderation": (verdicts.read_moderation, '{"categories": {', ['"a": true, '], '"b": true}}'),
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
