"""A table in LaTeX. pandas' own escaping leaves a leading bracket, a bar and a minus sign raw."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Integral, Real

import pandas as pd

from bias_stats.text.printable import one_line

# LaTeX sets a table of more rows than this over several pages, and scales a shorter one to fit.
ONE_PAGE = 40
LONG_CELL = 40

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδκμρστχ"}
_SIGNS = _GREEK | {"Δ": "Delta", "≤": "leq", "≥": "geq", "≈": "approx", "→": "rightarrow"}
_SIGNS |= {"∞": "infty"}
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


def as_latex(table: pd.DataFrame, right: Sequence[bool] = ()) -> str:
    """A booktabs table, with numbers to four significant digits.

    `right` marks the columns of text to set to the right. The findings' sentences are left out.
    """
    if not right:
        table = table.drop(columns="sentence", errors="ignore")
        right = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    rows = [
        [_latex_cell(cell) for cell in row] for row in table.astype(object).to_numpy(na_value="")
    ]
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
