"""The functions and arithmetic that a formula may hold, read into trees."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bias_schemas.errors import listing

FACTORS = ("C", "factor", "as.factor")
NUMERIC = ("I", "scale", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs")
FUNCTIONS = (*FACTORS, "offset", *NUMERIC)
MOST_TOKENS = 120

_TOKEN = re.compile(
    r"\s*(?:`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))"
    r"|(?P<name>[\w.]+)|(?P<sign>\*\*|\S)|$)"
)


class Fault(Exception):
    """What is wrong with a formula."""


@dataclass(frozen=True)
class Expression:
    """A function or a sign with its arguments, a "column" with its name, or a "number"."""

    kind: str
    arguments: tuple["Expression", ...] = ()
    value: str | float = ""
    text: str = field(default="", compare=False)

    def columns(self) -> Iterator[str]:
        if self.kind == "column":
            yield str(self.value)
        for argument in self.arguments:
            yield from argument.columns()


def read_call(text: str, start: int) -> tuple[Expression, int]:
    """The call of a function that begins at `start`, and where it ends.

    >>> call, end = read_call("y ~ I(-x^2 / 10) + z", 4)
    >>> call.text, call.arguments[0].kind, end
    ('I(-x^2 / 10)', '/', 16)
    """
    reader = _Reader(text, start)
    call = reader.atom(outermost=True)
    if not any(call.columns()):
        raise Fault(f"{call.text} names no column.")
    return call, reader.at


class _Reader:
    """Recursive descent, with R's order of operations."""

    def __init__(self, text: str, at: int) -> None:
        self.text, self.at, self.tokens = text, at, 0

    def atom(self, outermost: bool = False) -> Expression:
        start, token = self.at, self._take()
        if token["number"]:
            return self._made(start, "number", value=float(token["number"]))
        if token["name"] and self._takes("("):
            return self._call(start, token["name"], outermost)
        if name := token["quoted"] or token["name"]:
            return self._made(start, "column", value=name)
        if token["sign"] != "(":
            raise self._unexpected(token)
        inner = self._sum()
        self._close()
        return inner

    def _call(self, start: int, name: str, outermost: bool) -> Expression:
        if name not in FUNCTIONS:
            raise Fault(
                f"{name}() is not one of the functions that a formula can hold, which are "
                f"{listing(FUNCTIONS, len(FUNCTIONS))}. Compute it as a column first."
            )
        if name not in NUMERIC and not outermost:
            raise Fault(f"{name}() cannot stand inside another function.")
        argument = self._sum()
        self._close()
        return self._made(start, "C" if name in FACTORS else name, argument)

    def _sum(self) -> Expression:
        start, left = self.at, self._product()
        while sign := self._takes("+", "-"):
            left = self._made(start, sign, left, self._product())
        return left

    def _product(self) -> Expression:
        start, left = self.at, self._power()
        while sign := self._takes("*", "/"):
            left = self._made(start, sign, left, self._power())
        return left

    def _power(self) -> Expression:
        start = self.at
        if sign := self._takes("+", "-"):
            return self._made(start, sign, Expression("number", value=0.0), self._power())
        base = self.atom()
        return self._made(start, "^", base, self._power()) if self._takes("^", "**") else base

    def _made(self, start: int, kind: str, *of: Expression, value: str | float = "") -> Expression:
        return Expression(kind, of, value, self.text[start : self.at].strip())

    def _peek(self) -> re.Match[str]:
        token = _TOKEN.match(self.text, self.at)
        assert token is not None
        return token

    def _take(self) -> re.Match[str]:
        token = self._peek()
        self.at, self.tokens = token.end(), self.tokens + 1
        if self.tokens > MOST_TOKENS:
            raise Fault("a function in it is too long to read. Compute it as a column first.")
        return token

    def _takes(self, *signs: str) -> str | None:
        return self._take()["sign"] if self._peek()["sign"] in signs else None

    def _close(self) -> None:
        if not self._takes(")"):
            raise self._unexpected(self._peek())

    def _unexpected(self, token: re.Match[str]) -> Fault:
        if not token[0].strip():
            return Fault("its brackets do not match.")
        return Fault(
            f'"{token[0].strip()}" cannot stand there. A function takes one argument, made of '
            "columns, numbers and + - * / ^. Compute anything else as a column first, and choose "
            "a factor's reference level with `reference`."
        )
