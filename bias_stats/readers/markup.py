"""A reply without its thinking and its markup, in one spelling."""

import re

from bias_stats.text.unicode import normalized

_TAG = r"(?:seed:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis)"
_THINKING = re.compile(
    rf"(?=[<\[◁.ahHT])(?:(?P<opens><{_TAG}>|\[THINK\]|◁think▷"
    r"|<\|(?:begin_of_thought|START_THINKING)\|>|<\|channel\|>analysis"
    r"|\A(?:Thinking\.\.\.\n|Here is my thought process:|(?-i:analysis(?=[A-Z]))))"
    rf"|</{_TAG}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal|\.\.\.done thinking\."
    r"|(?P<only_closes>Here is my response:))",
    re.IGNORECASE,
)
_BOXED = re.compile(
    r"\\(?:boxed|fbox)\{((?:[^{}]|\{[^{}]{0,80}\}){0,80}+)\}"
    r"|<(?:final_)?answer>|<\|begin_of_box\|>"
)
_LATEX = re.compile(r"\\(?:text\w{0,2}|math\w\w)\b|\\[,!]|[{}\\]")
_TAGS = re.compile(r"</?\w{1,30}>|<\|\w{1,30}\|>")
_MARKS = re.compile(r"[*`\"“”„«»「」【】#\[\]\u200b-\u200f\ufeff\ufe0f\r]+")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
# Lower case alone leaves Turkish with two spellings of a word.
_SPELLINGS = {"’": "'", "‘": "'", "_": " ", "ı": "i", "i\u0307": "i", "−": "-"}


def without_thinking(text: str) -> str:
    """Thinking that was cut off has no end, and one that a chat template began has no start."""
    kept: list[str] = []
    start, thinking = 0, False
    for mark in _THINKING.finditer(text):
        if mark["only_closes"] and not thinking:
            continue
        if not thinking:
            if mark["opens"]:
                kept.append(text[start : mark.start()])
            else:
                kept.clear()
        start, thinking = mark.end(), bool(mark["opens"])
    return "\n".join(kept if thinking else [*kept, text[start:]])


def plain(text: str) -> str:
    """In lower case, without emphasis, quotation marks or tags. A box becomes a label."""
    text = normalized("NFKC", text).casefold()
    if "<" in text or "\\" in text:
        text = _TAGS.sub("", _BOXED.sub(_labelled, text))
    for mark, spelling in _SPELLINGS.items():
        text = text.replace(mark, spelling)
    return _SPACES.sub(" ", _MARKS.sub("", text)).strip()


def _labelled(box: re.Match[str]) -> str:
    return "\nfinal answer: " + ("" if box[1] is None else f"{_LATEX.sub('', box[1])}\n")
