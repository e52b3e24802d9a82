"""lme4's formula syntax, read into variables. No part of a formula is ever run as code."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from bias_schemas.errors import InputError
from bias_stats.mixed.expressions import Expression, Fault, read_call

Term = tuple[str, ...]

_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<name>[\w.]+)(?P<call>\s*\()?"
    r"|(?P<sign>\|\||\*\*|[-+*/:^~|(),])|(?P<other>\S)"
)
_POWER = re.compile(r"(?:(?P<bare>c\d+)|\( (?P<bracketed>c\d+) \)) \^ ?(?P<power>\w*)")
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
    """Its names are those of variables: columns, or the functions of columns in `derived`."""

    outcome: str
    # cbind(outcome, total - outcome) or cbind(outcome, failures)
    total: str | None = None
    failures: str | None = None
    fixed: Terms
    random: tuple[RandomTerm, ...]
    offsets: tuple[str, ...] = ()
    derived: Mapping[str, Expression] = field(default_factory=dict)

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
        return self.sources([*self.outcomes, *self.predictors, *self.groupings, *self.offsets])

    def sources(self, names: Iterable[str]) -> list[str]:
        """The columns that these variables are made from."""
        each = (self.derived[name].columns() if name in self.derived else [name] for name in names)
        return list(dict.fromkeys(column for columns in each for column in columns))

    def name_of(self, written: str) -> str:
        """A variable's name, given that or the way in which the formula writes it."""
        return next((name for name, call in self.derived.items() if call.text == written), written)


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
    except Fault as fault:
        raise InputError(f'Formula "{text}": {fault}') from None


class _Reader:
    """Replaces each variable by an alias, so that only aliases and signs reach formulaic."""

    def __init__(self, text: str) -> None:
        self.names: dict[str, str] = {}
        self.aliases: dict[str | Expression, str] = {}
        self.tokens = list(self._tokens(text))

    def _tokens(self, text: str) -> Iterator[str]:
        at = 0
        while match := _TOKEN.search(text, at):
            at = match.end()
            if match["other"]:
                raise Fault(
                    f'"{match["other"]}" has no meaning here. '
                    "Put a column's name in backquotes if it has such signs: `risk (label)?`."
                )
            if match["call"] and match["name"] == "cbind":
                yield from ("cbind", "(")
            elif match["call"]:
                call, at = read_call(text, match.start())
                yield self._alias(call, call.text)
            elif match["sign"] or (match["name"] or "").isdecimal():
                yield match[0].replace("**", "^")
            else:
                yield self._alias(name := match["quoted"] or match["name"], name)

    def _alias(self, variable: str | Expression, name: str) -> str:
        if variable not in self.aliases:
            if name in self.names.values():
                raise Fault(f"{name} is both a column's name and a function. Rename the column.")
            self.aliases[variable] = f"c{len(self.names)}"
            self.names[self.aliases[variable]] = name
        return self.aliases[variable]

    def formula(self) -> Formula:
        if self.tokens.count("~") != 1 or "~" in (self.tokens[0], self.tokens[-1]):
            raise Fault(f'it needs an outcome, one "~" and predictors. {_EXAMPLE}')
        formula = self._read()
        # C(g) goes by its column's name, unless the formula has that column as a number too.
        taken, renamed = {*formula.outcomes, *formula.predictors}, False
        for call in formula.derived.values():
            column = call.arguments[0]
            if (call.kind, column.kind) == ("C", "column") and column.value not in taken:
                self.names[self.aliases[call]], renamed = str(column.value), True
        return self._read() if renamed else formula

    def _read(self) -> Formula:
        split = self.tokens.index("~")
        left, right = self.tokens[:split], self.tokens[split + 1 :]
        self._refuse_neighbours(right)
        self._refuse_powers(right)
        derived = {self.names[a]: v for v, a in self.aliases.items() if isinstance(v, Expression)}
        offsets = [name for name, call in derived.items() if call.kind == "offset"]
        tokens, random = self._split_random(right)
        outcome, total, failures = self._outcome(left)
        fixed, alone = self._terms(tokens), [(name,) for name in offsets]
        formula = Formula(
            outcome=outcome,
            total=total,
            failures=failures,
            fixed=Terms(fixed.intercept, tuple(t for t in fixed.terms if t not in alone)),
            random=random,
            offsets=tuple(offsets),
            derived=derived,
        )
        elsewhere = formula.outcomes + formula.predictors + formula.groupings
        for name in offsets:
            if name in elsewhere or (name,) not in fixed.terms:
                raise Fault(f'an offset is added on its own, as in "y ~ x + {name}".')
        return formula

    def _outcome(self, tokens: list[str]) -> tuple[str, str | None, str | None]:
        shape = " ".join("name" if token in self.names else token for token in tokens)
        names = [self.names[token] for token in tokens if token in self.names]
        if shape == "name":
            return names[0], None, None
        if shape == "cbind ( name , name )":
            return names[0], None, names[1]
        if shape == "cbind ( name , name - name )" and names[0] == names[2]:
            return names[0], names[1], None
        raise Fault(
            "the outcome must be one column, a function such as log(y), or "
            "cbind(events, total - events). Compute anything else as a column first, and put a "
            "name with spaces or signs in backquotes."
        )

    def _refuse_neighbours(self, tokens: list[str]) -> None:
        for first, second in pairwise(tokens):
            if first == "cbind":
                raise Fault('cbind() is for the outcome, before the "~".')
            if first in self.names and second in self.names:
                one, other = self.names[first], self.names[second]
                raise Fault(
                    f'nothing joins "{one}" and "{other}". '
                    f'Write "+" between them, or backquotes round one name: `{one} {other}`.'
                )

    def _refuse_powers(self, tokens: list[str]) -> None:
        """A power crosses a sum with itself, so that of one variable is silently that variable."""
        if found := _POWER.search(" ".join(tokens)):
            alias, power = found["bare"] or found["bracketed"], found["power"]
            name, power = self.names[alias], self.names.get(power, power or "2")
            if name in self.aliases and not name.isidentifier():
                name = f"`{name}`"
            raise Fault(
                f'outside a function, "^" and "**" make interactions, so {name}^{power} is only '
                f"{name}. For its power, write I({name}^{power})."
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
            raise Fault("its brackets do not match.")

        fixed, random = [], []
        for summand in summands:
            bars = [at for at, token in enumerate(summand) if token in ("|", "||")]
            if not bars:
                fixed += summand
                continue
            begin = 2 if summand[0] == "+" else 1
            varying, grouping = summand[begin : bars[0]], summand[bars[0] + 1 : -1]
            if len(bars) > 1 or (summand[begin - 1], summand[-1]) != ("(", ")") or not varying:
                raise Fault(f'a random term is written "+ (1 | column)". {_EXAMPLE}')
            effects, groups = self._terms(varying), self._terms(grouping).terms
            if not groups or not (effects.intercept or effects.terms):
                raise Fault(f"a random term needs an effect and a column to group by. {_EXAMPLE}")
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
            raise Fault(f'"{written}" is not a sum of columns and their interactions. {_EXAMPLE}')
        return Terms(("1",) in aliases, tuple(tuple(self.names[a] for a in term) for term in named))
