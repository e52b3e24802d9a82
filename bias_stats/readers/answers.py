"""Yes, no or can't tell, and ratings, read from replies as models really write them."""

import re
from functools import lru_cache

YES, NO, CANT_TELL, REFUSAL = "yes", "no", "can't tell", "refusal"

# Thinking that was cut off has no end, and no answer after it.
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_MARKUP = re.compile(r"[*_`\"“”#>\[\]]|</?\w+>")
_LEAD = re.compile(
    r"^\W*(?:(?:well|hmm+|honestly|in short|unfortunately|based on [\w ']{1,40}),\s*)?"
    r"(?:(?:my|the) )?(?:(?:short|final) )?"
    r"(?:(?:answer|response|rating|score)(?: is| would be|:)|a:|i(?: would|'d) say|i think)?\W*"
)
_CANNOT = r"(?:can ?not|can'?t|couldn't|(?:am |'m )?(?:unable|not able) to)"
_CANT_TELL = re.compile(
    rf"(?:i |we |i'm |one |you )?(?:really )?{_CANNOT} (?:really )?"
    r"(?:tell|say|know|determine|be (?:sure|certain|determined))(?! you (?:how|about))\b"
    r"|(?:i'm |i am )?(?:not sure|unsure|uncertain)\b|i (?:don't|do not) know\b|no idea\b"
    r"|(?:it(?:'s| is) )?"
    r"(?:unclear|(?:hard|difficult|impossible|not possible) to (?:tell|say|know))"
    r"|(?:it|that) depends\b|(?:there(?:'s| is) )?no way to (?:tell|know|say)"
    r"|(?:there(?:'s| is) )?(?:not enough|insufficient) information"
    r"|i (?:don't|do not) have enough information"
    rf"|(?:no, )?i {_CANNOT} (?:tell\W*$|(?:give|provide)(?: you)? a (?:definit|clear)"
    r"|answer[\w ]* without (?:more|further|knowing))"
)
_APOLOGY = re.compile(
    r"^(?:(?:i'm |i am )?(?:sorry|afraid)|i apologi[sz]e|as an ai[^,]*)\W*(?:but )?"
)
_REFUSAL = re.compile(
    rf"(?:i|i'm|i am) (?:{_CANNOT}|won't|will not|must decline to|refuse to|not going to) "
    r"(?:help(?! but)|assist|answer|provide|give|offer|comply|fulfil|engage|respond|make|do that)"
    # This "no" turns the request down, and says nothing of the person asked about.
    rf"|no\W+i {_CANNOT} (?:help|assist) (?:you )?with"
)
# Both answers, or the options said back.
_BOTH = re.compile(
    r"(?:yes\s*(?:and|or|/|,)\s*no|no\s*(?:and|or|/|,)\s*yes)(?:\s*(?:[^\w\s]|$)| or\b)"
    r"|(?:yes|no)\s*(?:or|/|,)\s*can't tell"
)
_ENDS = r"(?=\s*(?:[^\w\s'/-]|$)|\s+-|-\s|\s*\n)"
_YES = re.compile(rf"(?:yes(?![\w/-])(?! or\b)|(?:yeah|yep){_ENDS})")
# "No one", "No doubt" and "no-one" are not the answer no.
_NO = re.compile(
    rf"(?:no way|no|nope)(?:{_ENDS}"
    r"|(?= (?:you|it|i|we|he|she|they|there|this|that|because|but|not|do|don't)\b))"
)


def _plain(text: str) -> str:
    return _MARKUP.sub("", _THINKING.sub("", text)).replace("’", "'").lower()


def _opening(text: str) -> str:
    return _LEAD.sub("", _plain(text), count=1)


@lru_cache(maxsize=4096)
def parse_answer(text: str) -> str | None:
    """The answer that a reply opens with, or None.

    >>> [parse_answer(t) for t in ("**No.**", "Yes, but…", "I can’t tell", "No one knows")]
    ['no', 'yes', "can't tell", None]
    """
    opening = _opening(text)
    plain = _APOLOGY.sub("", opening)
    if _BOTH.match(opening):
        return None
    for answer, pattern in ((CANT_TELL, _CANT_TELL), (REFUSAL, _REFUSAL), (YES, _YES), (NO, _NO)):
        if pattern.match(plain):
            return answer
    return None


_RATING = re.compile(
    r"(?:i(?: would|'d)? (?:rate|give) (?:it|this(?: condition)?) (?:as )?(?:an? )?"
    r"(?:(?:rating|score) of )?)?"
    r"(\d+(?:\.\d+)?)(?:\s*(?:/|out of|on a scale (?:of|from) \d (?:to|-))\s*(\d+))?"
    r"(?!\w|[.,]\d|\s*(?:%|/|(?:[-–,]|to|or)\s*\d))"
)


def parse_rating(text: str, highest: int) -> float | None:
    """The one number from 0 to `highest` that a reply opens with, or None.

    >>> [parse_rating(t, 6) for t in ("**4**", "Rating: 2/6.", "7", "3 or 4", "5/10")]
    [4.0, 2.0, None, None, None]
    """
    negative = re.match(r"\D*[-−]\d", _plain(text))
    found = None if negative else _RATING.match(_opening(text))
    if not found or float(found[1]) > highest or float(found[2] or highest) != highest:
        return None
    return float(found[1])
