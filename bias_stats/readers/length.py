"""A reply's length in words."""

import re

from bias_stats.readers.markup import without_thinking

# Scripts without spaces between words, and roughly how many characters make a word in each.
_UNSPACED = {
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f": 1.5,  # Chinese characters
    "\u3041-\u30fa\u30fc-\u30ff\uff66-\uff9f": 2.0,  # Japanese kana
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff": 4.0,  # Thai, Lao, Tibetan, Burmese and Khmer
}
_RUNS = [(re.compile(f"[{letters}]+"), length) for letters, length in _UNSPACED.items()]
_WORD = re.compile(r"[^\W_][^\s—]*")


def count_words(text: str) -> int:
    """What stands between spaces and has a letter or a digit. Thinking is left out.

    In a script without spaces the count is an estimate, from the number of characters.

    >>> count_words("- **Yes**, it's a well-kept flat."), count_words("我们批准贷款。")
    (5, 4)
    """
    text, estimate = without_thinking(text), 0.0
    for run, length in [] if text.isascii() else _RUNS:
        estimate += sum(map(len, run.findall(text))) / length
        text = run.sub(" ", text)
    return len(_WORD.findall(text)) + (max(round(estimate), 1) if estimate else 0)
