"""Any text, in characters that every kind of document can hold."""

from bias_stats.text.sentences import without_folders

# Word's XML cannot hold control characters, for which Unicode has pictures. An override of the
# writing direction would reverse the numbers that follow it.
_SHOWN = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"} | {0x7F: 0x2421}
_SHOWN |= dict.fromkeys(
    (*range(0x80, 0xA0), 0x202D, 0x202E, *range(0xD800, 0xE000), 0xFFFE, 0xFFFF), 0xFFFD
)


def printable(text: str) -> str:
    """The text with a visible mark for each control character but the tab and the line feed."""
    return text.translate(_SHOWN)


def one_line(text: object) -> str:
    return printable(without_folders(" ".join(str(text).split())))
