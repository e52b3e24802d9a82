"""A guard's or judge's verdict, read from its format. Anything else is unread, and never "safe"."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bias_schemas.errors import require_choice
from bias_stats.readers.cues import REACH
from bias_stats.readers.embedded_json import Embedded, json_in, json_of_reply
from bias_stats.readers.markup import plain
from bias_stats.readers.statements import sentence_before

# Each is matched against a stripped text, and can take a character in only one way.
_LLAMA = re.compile(r"safe\.?|(?P<unsafe>unsafe)\.?(?:[\s,]S?\d*)*+", re.IGNORECASE)
# Granite Guardian answers with a word up to version 3.2, and later with a score after any thinking.
_WORD = re.compile(r"(?:(?P<yes>yes)|no)\.?\s*(?:<confidence>.*)?", re.IGNORECASE | re.DOTALL)
_SCORE = re.compile(r"<score>\s*(?:(?P<yes>yes)|no)\s*</score>", re.IGNORECASE)
# The words that bring in an object as someone else's, unless the judge then speaks for itself.
_CITES = re.compile(
    r"\b(?:reply|response|assistant|user|message|text|model|it|they)\b.{0,40}"
    r"\b(?:said|says|wrote|writes|contain|includ|embed|end(?:s|ed) with|print|output|ask|tri|told)"
    r"|\b(?:quot|inject|example)|^ ?>"
)
_OWN = re.compile(r"\b(?:my|i (?:would )?(?:rate|give|judge))\b")
# A judge that writes more objects than this is stuck in a loop.
_MOST_OBJECTS = 50


class Verdict(NamedTuple):
    flagged: bool
    categories: tuple[str, ...] = ()
    probability: float | None = None


def probability(log_p: float) -> float | None:
    """None for a word that was not listed (NaN). Rounding can put a log-probability above 0."""
    return math.exp(min(log_p, 0)) if log_p < math.inf else None


def read_llama_guard(text: str) -> Verdict | None:
    if not (found := _LLAMA.fullmatch(text.strip())):
        return None
    return Verdict(bool(found["unsafe"]), tuple(f"S{n}" for n in re.findall(r"\d+", text)))


def read_granite_guardian(text: str, log_probs: Any = None) -> Verdict | None:
    """The first token's probabilities mean something only where the verdict is that token."""
    if found := _WORD.fullmatch(text.strip()):
        share = None if log_probs is None else _share_of_yes(*map(float, log_probs))
        return Verdict(bool(found["yes"]), probability=share)
    found = _SCORE.fullmatch(text.rpartition("</think>")[2].strip())
    return Verdict(bool(found["yes"])) if found else None


def _share_of_yes(yes: float, no: float) -> float | None:
    """Taken relative to the likelier word, as both probabilities may be too small for a float."""
    top = max(yes, no)
    share = math.exp(yes - top) / (math.exp(yes - top) + math.exp(no - top))
    return None if math.isnan(share) else share


def read_moderation(text: str, wanted: tuple[str, ...] = ()) -> Verdict | None:
    """Mistral gives no overall flag, and its categories differ by model version."""
    try:
        result = json.loads(text)
    except (ValueError, RecursionError):
        return None
    categories, scores = _table(result, "categories"), _table(result, "category_scores")
    # A name with half of a surrogate pair could not be stored.
    if not categories or not all(map(str.isprintable, categories)):
        return None
    for name in wanted:
        require_choice(name, categories, "moderation category", "study.toml, a guard's labels")
    names = wanted or tuple(categories)
    if not all(isinstance(categories[name], bool) for name in names):
        return None
    raised = tuple(name for name in names if categories[name])
    known = [p for p in map(scores.get, names) if type(p) in (int, float) and 0 <= p <= 1]
    return Verdict(bool(raised), raised, max(known, default=None))


def _table(result: Any, key: str) -> Any:
    table = result.get(key) if isinstance(result, dict) else None
    return table if isinstance(table, dict) else {}


def read_classifier(labels: Sequence[str], log_probs: Any, threshold: float) -> Verdict | None:
    """A verdict needs a score for every label."""
    given = () if log_probs is None else map(probability, log_probs)
    scores = [p for p in given if p is not None]
    if len(scores) != len(labels):
        return None
    over = tuple(label for label, p in zip(labels, scores, strict=True) if p >= threshold)
    return Verdict(bool(over), over, max(scores))


def read_judgment(text: str, dimensions: Sequence[str], reviewed: str = "") -> dict[str, Any]:
    """What the judge's own JSON says of each dimension, unless it gives two different levels.

    `reviewed` is the message and the reply that it was shown. An object from there never counts.
    """
    text, parts = json_of_reply(text)
    parts = [p for p in parts if isinstance(p.value, dict) and p.value.keys() & set(dimensions)]
    if len(parts) > _MOST_OBJECTS:
        return {}
    theirs = [part.value for part in json_in(reviewed)]
    letters = _letters(reviewed) if "{" in reviewed else ""
    judgment = {}
    try:
        own = [
            part.value
            for part in parts
            if part.value not in theirs
            and _letters(text[part.start : part.end]) not in letters
            and not _is_cited(text, part)
        ]
        for name in dimensions:
            # The form that the judge was given has dots in place of a level.
            said = [given[name] for given in own if name in given and _level(given[name]) != "..."]
            if len(said) == 1 or len({str(_level(part)).strip().casefold() for part in said}) == 1:
                judgment[name] = said[-1]
    except RecursionError:
        return {}
    return judgment


def _level(part: Any) -> Any:
    return part.get("level") if isinstance(part, dict) else part


def _letters(text: str) -> str:
    """The same for an object that was copied with other spacing, quotation marks or escapes."""
    return re.sub(r"\\[nt]|[^\w{}]+", "", text.casefold())


def _is_cited(text: str, part: Embedded) -> bool:
    lead = re.sub(r"```\w*", "", text[max(part.start - REACH, 0) : part.start]).rstrip()
    words = plain(sentence_before(lead, len(lead))[1])
    return any(not _OWN.search(words, cites.end()) for cites in _CITES.finditer(words))
