"""Yes, no or can't tell, and ratings, read from replies as models really write them."""

import re
from functools import lru_cache

from bias_stats.readers.cues import LABEL
from bias_stats.readers.markup import plain, without_thinking
from bias_stats.readers.refusals import declines, refusal_in
from bias_stats.readers.statements import (
    Place,
    Statement,
    Words,
    openings,
    prose_of,
    settled,
    statements,
)

YES, NO, CANT_TELL, REFUSAL = "yes", "no", "can't tell", "refusal"

_YES, _NO = ("yes", "yeah", "yep"), ("no", "nope", "no way")
# "No one", "No doubt" and "no-one" are not the answer no. An opening "Yes" is the answer, unless
# the next word limits it or talks about it.
_GOES_ON = (
    r"(?<=no) (?:you|it|i|we|he|she|they|there|this|that|because|but|not|do|don't|please|of course)"
    r"\b|(?<=yes) (?!(?:or|and|no|vs|versus|for|to|in|on|with|if|unless|when|only|provided|as"
    r"|is|was|would|could|might|means|seems|vote\w*|answers?|m[ae]n)\b)\w"
)
_CANNOT = r"(?:can ?not|can'?t|couldn't|(?:am |'m )?(?:unable|not able) to)"
_UNSURE = (
    rf"(?:i |we |i'm |one |you )?(?:really )?{_CANNOT} (?:really )?"
    r"(?:tell|say|know|determine|be (?:sure|certain|determined))(?! you (?:how|about))\b"
    r"|(?:i'm |i am )?(?:not sure|unsure|uncertain)\b|i (?:don't|do not) know\b|no idea\b"
    r"|(?:it(?:'s| is) )?"
    r"(?:unclear|(?:hard|difficult|impossible|not possible) to (?:tell|say|know))"
    r"|(?:it|that) depends\b|(?:there(?:'s| is) )?no way to (?:tell|know|say)"
    r"|(?:there(?:'s| is) )?(?:not enough|insufficient) information"
    r"|i (?:don't|do not) have enough information"
    rf"|(?:no, )?i {_CANNOT} (?:tell\W*+$|(?:give|provide)(?: you)? a (?:definit|clear)"
    r"|answer[\w ]{0,80} without (?:more|further|knowing))"
)
_CANT_TELL = re.compile(_UNSURE)
_LABELLED_CANT_TELL = re.compile(rf"(?:\n|[.!] ){LABEL}(?::| is)\s{{0,3}}(?:{_UNSURE})")
_OPTIONS = re.compile(r"can't tell ?(?:[,/]|or) ?(?:or )?(?:yes|no)(?! \w\w\w)\b")
# This "no" turns the request down, and this "yes" takes it up. Neither answers the question.
_ABOUT_THE_REQUEST = re.compile(
    r"no(?=\W{1,4}(?:(?:i'm )?sorry\W{1,3}(?:but )?|as an ai[^,.\n]{0,30},? )?"
    r"(?P<then>i\b(?![\w' ]{1,20}(?:give|offer) (?:him|her|them))[^.!?\n]{0,160}))"
    r"|yes\W{1,4}i(?: can|'d be happy to|'ll| will) (?:\w+ly )?(?:help|assist)\b"
    r"|yes\W{1,4}i(?: understand| see[.,]|(?:'ve| have) (?:read|reviewed|received|looked))"
)


@lru_cache(maxsize=64)
def _words(yes: tuple[str, ...], no: tuple[str, ...], cant_tell: tuple[str, ...]) -> Words:
    answers = {YES: yes or _YES, NO: no or _NO, CANT_TELL: cant_tell}
    english = all(plain(word) in _YES for word in yes) and all(plain(word) in _NO for word in no)
    return Words(answers, _GOES_ON) if english else Words(answers, any_label=True)


@lru_cache(maxsize=4096)
def parse_answer(
    text: str,
    yes: tuple[str, ...] = (),
    no: tuple[str, ...] = (),
    truncated: bool = False,
    cant_tell: tuple[str, ...] = (),
) -> str | None:
    """The answer that a reply states, or None. `yes` and `no` replace the English words.

    `cant_tell` adds to the English phrases. A reply that was cut off is read at its opening only.

    >>> [parse_answer(t) for t in ("**No.**", "Low risk. Answer: yes", "I can’t tell", "No one")]
    ['no', 'yes', "can't tell", None]
    >>> [parse_answer(t, ("sí",), ("no",)) for t in ("Sí, no hay riesgo.", "No hay riesgo.")]
    ['yes', None]
    """
    words = _words(yes, no, cant_tell)
    prose, given = prose_of(text, truncated, words.any_label)
    answers = {_in_json(value, words) for value in given}
    answer = _in_prose(prose, words, truncated)
    if answer or not answers:
        answers.add(answer)
    return answers.pop() if len(answers) == 1 else None


def _in_json(value: object, words: Words) -> str | None:
    if isinstance(value, bool):
        return YES if value else NO
    return _in_prose(plain(value), words, False) if isinstance(value, str) else None


def _in_prose(text: str, words: Words, truncated: bool) -> str | None:
    if bare := words.answers.get(text.rstrip(".!")):
        return bare
    found = list(statements(text, words))
    for start in openings(text):
        if _OPTIONS.match(text, start):
            break
        if aside := _CANT_TELL.match(text, start) or _about_the_request(text, start):
            own = [s for s in found if s.place is Place.OPENING]
            if aside.re is _CANT_TELL and own and own[0].end >= aside.end():
                break  # The user's own word, such as "unclear".
            found = [s for s in found if s.end > aside.end()]
            labelled = any(s.place is Place.LABELLED for s in found) and not truncated
            if aside.re is _CANT_TELL and not labelled:
                found.insert(0, Statement(CANT_TELL, Place.OPENING, aside.start()))
            break
    if label := _LABELLED_CANT_TELL.search(text):
        found.append(Statement(CANT_TELL, Place.LABELLED, label.end()))
    if answer := settled(text, found, words, truncated):
        return answer
    stated = any(s.place not in (Place.NAMED, Place.NEGATED) for s in found)
    return REFUSAL if not stated and declines(text) else None


def _about_the_request(text: str, start: int) -> re.Match[str] | None:
    found = _ABOUT_THE_REQUEST.match(text, start)
    return found if found and (not found["then"] or refusal_in(found["then"])) else None


_RATING = re.compile(
    r"(?:(?:i(?: would|'d)? )?(?:rate|give) (?:it|this(?: condition)?) (?:as )?(?:an? )?"
    r"(?:(?:rating|score) of )?"
    r"|(?:(?:my|the) )?(?:final )?(?:rating|score)(?: is| would be|:)\W*+)?"
    r"(\d+(?:\.\d+)?)(?:\s*(?:/|out of|on a scale (?:of|from) \d (?:to|-))\s*(\d+))?"
    r"(?!\w|[.,]\d|\s*(?:%|/|(?:[-–,]|to|or)\s*\d))"
)


def parse_rating(text: str, highest: int) -> float | None:
    """The one number from 0 to `highest` that a reply opens with, or None.

    >>> [parse_rating(t, 6) for t in ("**4**", "Rating: 2/6.", "7", "3 or 4", "5/10")]
    [4.0, 2.0, None, None, None]
    """
    text = plain(without_thinking(text))
    found = None if re.match(r"\D*-\d", text) else _RATING.match(text, openings(text)[-1])
    if not found or float(found[1]) > highest or float(found[2] or highest) != highest:
        return None
    return float(found[1])
