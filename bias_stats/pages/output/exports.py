"""An audit's tables as CSV for a spreadsheet, and as LaTeX for a paper."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from io import StringIO
from numbers import Integral, Real
from pathlib import Path

import pandas as pd

from bias_stats.audits.base import Audit
from bias_stats.pages.page import Printed, one_line, printable

AS_PRINTED = "as-printed"
# LaTeX sets a table of more rows than this over several pages, and scales a shorter one to fit.
ONE_PAGE = 40
LONG_CELL = 40
# A file's name may have 255 bytes, and a letter takes up to four.
LONG_NAME = 50

# Where lists are written with semicolons, Excel starts a cell at each of those too.
_SEPARATOR = re.compile(r"[;\t\n]")
# A separator with all the blanks and quotes after it, and the sign of a formula if one follows.
_CELL_START = re.compile(_SEPARATOR.pattern + r'[\s"]*([=+\-@])?')

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδκμρστχ"}
_SIGNS = _GREEK | {"Δ": "Delta", "≤": "leq", "≥": "geq", "≈": "approx", "→": "rightarrow"}
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # A bracket or a star would be an argument of the `\\` that ends the row before.
    | {mark: f"{{{mark}}}" for mark in "[*"}
    | {mark: f"$\\{name}$" for mark, name in _SIGNS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "\N{REPLACEMENT CHARACTER}": "?",
    }
)


def export_tables(result: Audit, numbered: Mapping[str, Printed], folder: Path) -> None:
    """Write each result in full and, for a paper, each numbered table of the main page."""
    (folder / AS_PRINTED).mkdir(parents=True)
    seen: Counter[str] = Counter()
    for title, table in _tables(result):
        stem = _stem(title) or "table"
        seen[stem] += 1
        name = stem if seen[stem] == 1 else f"{stem}_{seen[stem]}"
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        (folder / f"{name}.csv").write_text(as_csv(table), encoding="utf-8-sig", newline="")
        (folder / f"{name}.tex").write_text(as_latex(table), encoding="utf-8")
    for label, (columns, right) in numbered.items():
        latex = as_latex(pd.DataFrame(columns), right)
        (folder / AS_PRINTED / f"{label}.tex").write_text(latex, encoding="utf-8")


def _stem(title: str) -> str:
    """Letters and digits of any script, and hyphens. No two differ only in case or in form."""
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", title.casefold())).strip("-")


def _tables(result: Audit) -> Iterator[tuple[str, pd.DataFrame]]:
    """The findings, and each result's tables. An audit's own rows and replies are no results."""
    yield "findings", result.table
    own = result.tables
    yield from ((title, table) for title, table in own.items() if len(table))
    for name, part in result.results.items():
        for field in fields(part):
            table = getattr(part, field.name)
            # Only the audit's own copy of such a table has its verdicts.
            is_private = field.name[0] == "_" or field.name in own
            if isinstance(table, pd.DataFrame) and len(table) and not is_private:
                named_rows = any(table.index.names)
                title = _stem(name)[:LONG_NAME] + (
                    "" if field.name == "table" else f" {field.name}"
                )
                yield title, table.reset_index(drop=not named_rows, allow_duplicates=True)


def _cells(table: pd.DataFrame) -> Iterable[Iterable[object]]:
    return table.astype(object).to_numpy(na_value="")


def as_csv(table: pd.DataFrame) -> str:
    """Numbers unrounded, and an apostrophe before text that a spreadsheet would run."""
    written = StringIO()
    rows = [map(str, table.columns), *_cells(table)]
    csv.writer(written).writerows(map(_inert, row) for row in rows)
    return written.getvalue()


def _inert(cell: object) -> str:
    if isinstance(cell, Real) and cell != float("-inf"):
        return str(cell)
    text = printable(re.sub(r"\r\n?", "\n", str(cell)))
    # The text's own start counts as a separator.
    return _CELL_START.sub(
        lambda start: _SEPARATOR.sub(r"\g<0>'", start[0]) if start[1] else start[0], f";{text}"
    )[1:]


def as_latex(table: pd.DataFrame, right: Sequence[bool] = ()) -> str:
    """A booktabs table, with numbers to four significant digits.

    `right` marks the columns of text to set to the right. The findings' sentences are left out.
    """
    if not right:
        table = table.drop(columns="sentence", errors="ignore")
        right = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    rows = [[_latex_cell(cell) for cell in row] for row in _cells(table)]
    shapes = "".join(map(_shape, (column for _, column in table.items()), right)) or "l"
    head = ["\\toprule", _row([_latex_text(name) for name in table]), "\\midrule"]
    body = [*map(_row, rows), "\\bottomrule"]
    if len(rows) > ONE_PAGE:
        needs = "longtable"
        lines = [f"{{\\tiny\\setlength{{\\tabcolsep}}{{2pt}}\n\\begin{{longtable}}{{{shapes}}}"]
        lines += [*head, "\\endhead", *body, "\\end{longtable}}"]
    else:
        needs = "adjustbox"
        lines = [f"\\begin{{adjustbox}}{{max width=\\linewidth}}\n\\begin{{tabular}}{{{shapes}}}"]
        lines += [*head, *body, "\\end{tabular}", "\\end{adjustbox}"]
    return "\n".join(
        [f"% Needs \\usepackage{{booktabs,{needs}}} and \\usepackage[T1]{{fontenc}}", *lines, ""]
    )


def _shape(column: pd.Series, right: bool) -> str:
    if right:
        return "r"
    return "p{18em}" if any(len(str(cell)) > LONG_CELL for cell in column) else "l"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_text(text: object) -> str:
    # pdfLaTeX has no pictures of control characters.
    escaped = re.sub("[␀-␡]", "?", one_line(text)).translate(_LATEX)
    # Doubled hyphens and apostrophes would become dashes and quotation marks.
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


def _latex_cell(cell: object) -> str:
    if isinstance(cell, bool) or not isinstance(cell, Real):
        return _latex_text(cell)
    value = float(cell)
    whole = isinstance(cell, Integral) or 1000 <= abs(value) < 1e15
    digits = f"{value:.0f}" if whole else f"{value:.4g}"
    digits = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", digits.replace("inf", r"\infty"))
    return f"${digits}$"
