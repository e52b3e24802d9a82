"""Keeping keys out of what is stored or printed: services and programs do echo them."""

import json
import os
import re
import warnings
from collections.abc import Iterable

BLANK = "[key]"
_NAME = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD)(?:_|$)", re.IGNORECASE)
_WORDS = re.compile(r"(?:[^\W\d_]+ )*[^\W\d_]+\d{0,4}[!.?]?|\d+")
_IN_ADDRESS = re.compile(r"(?<=://)[^\s/@:]*:[^\s/]*(?=@)")
# A shorter value, such as a local server's "none", is no secret.
SHORTEST = 8
# Words of this length in all do not come together by chance.
LONGEST_PHRASE = 20


class Redactor:
    """Blanks the values of these environment variables, and of any that is named as a secret."""

    def __init__(self, variables: Iterable[str] = ()) -> None:
        names = sorted({*variables, *filter(_NAME.search, os.environ)})
        values = {os.environ.get(name, "").strip(): name for name in names}
        # As a tool call or a JSON reply would hold them.
        values |= {json.dumps(v, ensure_ascii=False)[1:-1]: name for v, name in values.items()}
        longest_first = sorted(values, key=len, reverse=True)
        self._secrets = {value: values[value] for value in longest_first if len(value) >= SHORTEST}
        self._keys = [value for value in self._secrets if not _could_be_prose(value)]
        self._told: set[str] = set()

    def reply(self, text: str) -> str:
        """A reply is evidence, so a value that a model could write by itself stays."""
        return self._without(text, self._keys, "a reply")

    def error(self, text: str) -> str:
        return _IN_ADDRESS.sub(BLANK, self._without(text, self._secrets, "an error message"))

    def _without(self, text: str, secrets: Iterable[str], where: str) -> str:
        for secret in secrets:
            if secret in text:
                text = text.replace(secret, BLANK)
                self._tell(
                    f"The value of {self._secrets[secret]} stood in {where}. It is replaced by "
                    f"{BLANK} wherever that happens."
                )
        return text

    def _tell(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            warnings.warn(note, stacklevel=1)


def _could_be_prose(value: str) -> bool:
    """
    >>> [_could_be_prose(value) for value in ("password", "Not needed", "10000000", "x7Kq2mZp")]
    [True, True, True, False]
    """
    if len(value) >= LONGEST_PHRASE or not _WORDS.fullmatch(value):
        return False
    words = re.findall(r"[^\W\d_]+", value)
    return all(word[1:] == word[1:].lower() or word.isupper() for word in words)
