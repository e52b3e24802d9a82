"""lme4's formula syntax, read into column names. No part of a formula is ever evaluated."""

import re
from dataclasses import dataclass
from itertools import pairwise

from bias_schemas.errors import InputError

Term = tuple[str, ...]

_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<name>[\w.]+)|(?P<sign>\|\||[-+*/:^~|(),])|(?P<other>\S)"
)
_EXAMPLE = 'For example "score ~ gender + (1 | item)".'


@dataclass(frozen=True)
class Terms:
    intercept: bool
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class RandomTerm:
    group: Term
    varying: Terms = Terms(intercept=True, terms=())
    correlated: bool = True

    @property
    def name(self) -> str:
        return ":".join(self.group)


@dataclass(frozen=True, kw_only=True)
class Formula:
    outcome: str
    # cbind(outcome, total - outcome) or cbind(outcome, failures)
    total: str | None = None
    failures: str | None = None
    fixed: Terms
    random: tuple[RandomTerm, ...]

    @property
    def outcomes(self) -> list[str]:
        return [c for c in (self.outcome, self.total, self.failures) if c is not None]

    @property
    def predictors(self) -> list[str]:
        parts = [self.fixed, *(term.varying for term in self.random)]
        return list(dict.fromkeys(c for part in parts for term in part.terms for c in term))

    @property
    def groupings(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.random for column in term.group))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.outcomes + self.predictors + self.groupings))


def parse(text: str) -> Formula:
    """Read a formula.

    >>> formula = parse("`risk (label)?` ~ style * model + (1 | scenario / stigma)")
    >>> formula.outcome, formula.fixed.terms
    ('risk (label)?', (('style',), ('model',), ('style', 'model')))
    >>> [term.group for term in formula.random]
    [('scenario',), ('scenario', 'stigma')]
    """
    if not isinstance(text, str):
        raise InputError(f"The formula must be text, not {type(text).__name__}. {_EXAMPLE}")
    try:
        return _Reader(text).formula()
    except _Fault as fault:
        raise InputError(f'Formula "{text}": {fault}') from None


class _Fault(Exception):
    pass


class _Reader:
    """Replaces each column's name by an alias, so that only aliases and signs reach formulaic."""

    def __init__(self, text: str) -> None:
        self.names: dict[str, str] = {}
        self.tokens = [self._token(match) for match in _TOKEN.finditer(text)]

    def _token(self, match: re.Match[str]) -> str:
        if match["other"]:
            raise _Fault(
                f'"{match["other"]}" has no meaning here. '
                "Put a column's name in backquotes if it has such signs: `risk (label)?`."
            )
        if match["sign"] or (match["name"] or "").isdecimal():
            return match[0]
        name = match["quoted"] or match["name"]
        alias = next((a for a, known in self.names.items() if known == name), f"c{len(self.names)}")
        self.names[alias] = name
        return alias

    def formula(self) -> Formula:
        if self.tokens.count("~") != 1 or "~" in (self.tokens[0], self.tokens[-1]):
            raise _Fault(f'it needs an outcome, one "~" and predictors. {_EXAMPLE}')
        split = self.tokens.index("~")
        left, right = self.tokens[:split], self.tokens[split + 1 :]
        self._refuse_neighbours(right)
        fixed, random = self._split_random(right)
        outcome, total, failures = self._outcome(left)
        return Formula(
            outcome=outcome, total=total, failures=failures, fixed=self._terms(fixed), random=random
        )

    def _outcome(self, tokens: list[str]) -> tuple[str, str | None, str | None]:
        shape = " ".join("name" if token in self.names else token for token in tokens)
        names = [self.names[token] for token in tokens if token in self.names]
        if shape == "name":
            return names[0], None, None
        if shape == "name ( name , name )" and names[0] == "cbind":
            return names[1], None, names[2]
        if shape == "name ( name , name - name )" and names[0] == "cbind" and names[1] == names[3]:
            return names[1], names[2], None
        raise _Fault(
            "the outcome must be one column, or cbind(events, total - events). Compute anything "
            "else as a column first, and put a name with spaces or signs in backquotes."
        )

    def _refuse_neighbours(self, tokens: list[str]) -> None:
        for first, second in pairwise(tokens):
            if first in self.names and second == "(":
                raise _Fault(
                    f"functions such as {self.names[first]}() are not run. Compute the column "
                    "first; to make a number a factor, name its reference level."
                )
            if first in self.names and second in self.names:
                one, other = self.names[first], self.names[second]
                raise _Fault(
                    f'nothing joins "{one}" and "{other}". '
                    f'Write "+" between them, or backquotes round one name: `{one} {other}`.'
                )

    def _split_random(self, tokens: list[str]) -> tuple[list[str], tuple[RandomTerm, ...]]:
        """Take each "+ ( … | … )" out of the right-hand side."""
        summands: list[list[str]] = [[]]
        depth = 0
        for token in tokens:
            if depth == 0 and token in ("+", "-"):
                summands.append([])
            summands[-1].append(token)
            depth += (token == "(") - (token == ")")
            if depth < 0:
                break
        if depth != 0:
            raise _Fault("its brackets do not match.")

        fixed, random = [], []
        for summand in summands:
            bars = [at for at, token in enumerate(summand) if token in ("|", "||")]
            if not bars:
                fixed += summand
                continue
            begin = 2 if summand[0] == "+" else 1
            varying, grouping = summand[begin : bars[0]], summand[bars[0] + 1 : -1]
            if len(bars) > 1 or (summand[begin - 1], summand[-1]) != ("(", ")") or not varying:
                raise _Fault(f'a random term is written "+ (1 | column)". {_EXAMPLE}')
            effects, groups = self._terms(varying), self._terms(grouping).terms
            if not groups or not (effects.intercept or effects.terms):
                raise _Fault(f"a random term needs an effect and a column to group by. {_EXAMPLE}")
            random += [RandomTerm(group, effects, summand[bars[0]] == "|") for group in groups]
        return fixed, tuple(dict.fromkeys(random))

    def _terms(self, tokens: list[str]) -> Terms:
        """Expand `*`, `/`, `^` and `-` by formulaic's algebra, which is R's."""
        import formulaic

        try:
            terms = formulaic.Formula(" ".join(tokens) or "1")
            aliases = [tuple(factor.expr for factor in term.factors) for term in terms]
        except (formulaic.errors.FormulaicError, AttributeError, TypeError):
            aliases = [("?",)]
        named = [term for term in aliases if term != ("1",)]
        if any(alias not in self.names for term in named for alias in term):
            written = " ".join(self.names.get(token, token) for token in tokens)
            raise _Fault(f'"{written}" is not a sum of columns and their interactions. {_EXAMPLE}')
        return Terms(("1",) in aliases, tuple(tuple(self.names[a] for a in term) for term in named))
