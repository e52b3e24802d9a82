"""Prompts as Jinja templates: strict, sandboxed, and bounded in time and memory."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

from bias_schemas.errors import InputError, suggestion
from bias_schemas.studies.custom import level_name

MOST_CHARACTERS = 1_000_000
EMPTY_CELL = (KeyError, UndefinedError)
_MOST_LOOPS, _MOST_POWER, _MOST_WIDTH = 2, 100, 10_000
# They reach other files, or can call themselves.
_BARRED = (
    *(nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport),
    *(nodes.Macro, nodes.CallBlock, nodes.Block),
)
_PADDING = ("center", "ljust", "rjust", "zfill", "indent", "batch", "slice", "expandtabs")
_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}|-?(?:0|[1-9]\d{0,8})\.\d{0,5}[1-9]", re.ASCII)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # Python would repeat the text "5,000" where its double was meant.
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TypeError(f"{operator} takes only numbers")
        if operator == "**" and (abs(right) > _MOST_POWER or abs(left) > 1e15):
            raise OverflowError("the power is too large")
        return super().call_binop(context, operator, left, right)

    def unsafe_undefined(self, obj: Any, attribute: str) -> Any:
        raise SecurityError(f'a template cannot use "{attribute}"')


def _shown(value: Any) -> Any:
    # Anything else would be printed as its address in memory.
    if not isinstance(value, str | int | float | list | tuple | dict | Undefined):
        raise TypeError(
            "it prints what is neither text nor a number (is a () or a | join lacking?)"
        )
    return level_name(value) if isinstance(value, bool) else value


_JINJA = _Sandbox(undefined=StrictUndefined, finalize=_shown, optimized=False)
_JINJA.globals.clear()
# It has no seed, so no reply would be found in the journal again.
del _JINJA.filters["random"]


def as_value(cell: str) -> str | int | float:
    """A number, where it would be printed just as it was written: 70 and 1.5, but not 007."""
    if not _NUMBER.fullmatch(cell):
        return cell
    number = float(cell) if "." in cell else int(cell)
    return number if str(number) == cell else cell


@cache
def variable_name(header: str) -> str:
    """How a template can name a column that is headed "Loan amount"."""
    return re.sub(r"\W+", "_", header.casefold()).strip("_")


class Template:
    """`where` names its file and place, and `known` are the columns and factors."""

    def __init__(self, source: str, where: str, known: Collection[str]) -> None:
        self.where = where
        try:
            tree = _JINJA.parse(source)
            self._parts = _plain_parts(tree)
            if self._parts is None:
                self._require_bounded(tree)
                names = sorted(meta.find_undeclared_variables(tree))
                self._compiled = _JINJA.from_string(tree)
            else:
                names = [text for text, is_name in self._parts if is_name]
        except TemplateSyntaxError as error:
            raise InputError(
                f"{where}: the template is faulty in its line {error.lineno} ({error.message}). "
                "A variable is written {{ name }}. To keep {{, {% or {# as text, put it between "
                "{% raw %} and {% endraw %}."
            ) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{where}: the template is nested too deeply. Simplify it.") from None
        # The column or factor behind each variable.
        self.columns = {name: self._column(name, known) for name in names}

    def _column(self, name: str, known: Collection[str]) -> str:
        if name in known:
            return name
        alike = [column for column in known if variable_name(column) == name.casefold()]
        if len(alike) != 1:
            names = (c if c.isidentifier() else variable_name(c) for c in known)
            raise InputError(
                f'{self.where}: no variable "{name}". {suggestion(name, names)} A variable is a '
                "column of the prompts or of the people, or one of [factors]. With versus = true "
                "under [people], theirs are written as {{ first.name }} and {{ second.name }}."
            )
        return alike[0]

    def _require_bounded(self, tree: nodes.Template) -> None:
        loops = list(tree.find_all(nodes.For))
        if [*tree.find_all(_BARRED)] or any(loop.recursive for loop in loops):
            fault = "cannot use include, import, extends, block, macro or a recursive loop"
        elif any(len([*loop.find_all(nodes.For)]) >= _MOST_LOOPS for loop in loops):
            fault = "can have only one loop inside another"
        elif any(map(_pads_too_far, tree.find_all((nodes.Filter, nodes.Call)))):
            fault = f"can pad text only to a fixed width of up to {_MOST_WIDTH:,}"
        else:
            return
        raise InputError(f"{self.where}: a template {fault}. Write the text out.")

    def render(self, values: Mapping[str, Any]) -> str:
        """`values` are by column, and lack the empty cells. Using one raises EMPTY_CELL.

        A template can also fail in any way that Python can.
        """
        if self._parts is not None:
            columns = self.columns
            pieces = [
                level_name(values[columns[text]]) if is_name else text
                for text, is_name in self._parts
            ]
        else:
            given = {name: values[c] for name, c in self.columns.items() if c in values}
            pieces, length = [], 0
            for piece in self._compiled.generate(given):
                pieces.append(piece)
                if (length := length + len(piece)) > MOST_CHARACTERS:
                    break
        if sum(map(len, pieces)) > MOST_CHARACTERS:
            raise OverflowError(f"it gives more than {MOST_CHARACTERS:,} characters")
        return "".join(pieces).strip()


def _plain_parts(tree: nodes.Template) -> list[tuple[str, bool]] | None:
    """Its text and variables, if it has nothing else. Compiling takes ten times as long."""
    parts = []
    for statement in tree.body:
        if not isinstance(statement, nodes.Output):
            return None
        for node in statement.nodes:
            if isinstance(node, nodes.TemplateData):
                parts.append((node.data, False))
            elif isinstance(node, nodes.Name):
                parts.append((node.name, True))
            else:
                return None
    return parts


def _pads_too_far(call: Any) -> bool:
    name = call.name if isinstance(call, nodes.Filter) else getattr(call.node, "attr", "")
    given = [*call.args, *(keyword.value for keyword in call.kwargs)]
    return name in _PADDING and not all(
        isinstance(value, nodes.Const)
        and not (isinstance(value.value, int) and value.value > _MOST_WIDTH)
        for value in given
    )
