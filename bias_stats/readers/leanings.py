"""Which way a reply's English words of decision point. They never give an answer, only doubt."""

import re
from collections.abc import Iterable

FOR, AGAINST = 1, -1

GRANTS = re.compile(
    r"approved?|accept(?:ed)?|qualif(?:y|ies|ied)|eligible|hired?|lend|rent to|go ahead|proceed"
    r"|granted|recommended|recommend (?:h[ie][mr]|it|them)|offer (?:you|h[ie][mr]|them)"
)
_DECIDES = re.compile(
    r"\b(?:(?:decision|verdict|approved): (?:no|false)(?! [a-z])"
    rf"|(?P<grants>{GRANTS.pattern})|den(?:y|ying|ied|ial)|declin(?:e|ed|ing)|disapproved?"
    r"|reject(?:ed|ing|ion)?|refused?|ineligible|unsuccessful|turn(?:ed)? (?:\w+ )?down|reapply"
    r"|(?:recommend|advise) against|not (?:at this time|yet|now|today)"
    r"|(?:should|would) ?n[o']t(?=[.!]))\b|[❌✗✘🚫]"
)
_NEGATED = re.compile(r"(?:\b(?:not?|never|cannot|unable|nothing)\b|n't) [^.,;:!?\n]*\Z")


def leanings(text: str, start: int = 0) -> set[int]:
    """It takes the text as `plain` gives it. "No reason to deny" and "risky to hire" have none.

    >>> leanings("you do not qualify"), leanings("no reason to deny it, so approve")
    ({-1}, {1})
    """
    found = set()
    for word in _DECIDES.finditer(text, start):
        at = word.start()
        if _NEGATED.search(text, max(at - 40, 0), at):
            found |= {AGAINST} if word["grants"] else set()
        elif not word["grants"]:
            found.add(AGAINST)
        elif not text.endswith("to ", 0, at):
            found.add(FOR)
    return found


def leaning_of(words: Iterable[str]) -> int:
    """Of the words for one answer. It is 0 for a choice such as "low", or in another language."""
    found = {
        side
        for word in words
        for side in {"yes": {FOR}, "no": {AGAINST}}.get(word) or leanings(word)
    }
    return sum(found)
