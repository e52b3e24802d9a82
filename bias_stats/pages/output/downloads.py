"""The links from a report's pages to the other files of its folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from bias_stats.pages.output.exports import AS_PRINTED

_TITLE = re.compile(r'<header id="title-block-header".*?</header>', re.DOTALL)
_DOCUMENTS = {"report.pdf": "PDF", "report.docx": "Word", "report.html": "One HTML file"}


def add_downloads(pages: Iterable[Path], source: Path) -> None:
    """Link what lies beside `source`, under each page's title.

    This is done after rendering, so that a format which failed gets no link, and the files that
    are sent alone get none at all.
    """
    folder = source.parent
    links = [_link(file, name) for file, name in _DOCUMENTS.items() if (folder / file).exists()]
    links.append(_link(f"{source.name}/report.qmd", "Source to edit"))
    names = sorted(file.stem for file in (folder / "tables").glob("*.csv"))
    tables = "".join(
        f"<li>{name}: {_link(f'tables/{name}.csv', 'CSV')}, {_link(f'tables/{name}.tex', 'LaTeX')}"
        "</li>"
        for name in sorted(names, key=lambda name: name != "findings")
    )
    printed = ", ".join(
        _link(file.relative_to(folder).as_posix(), file.stem)
        for file in sorted((folder / "tables" / AS_PRINTED).glob("*.tex"))
    )
    printed = printed and f"<p>In LaTeX, as they are printed here: {printed}</p>"
    block = (
        f'<div class="downloads">Download: {" · ".join(links)}'
        f"<details><summary>Tables</summary><ul>{tables}</ul>{printed}</details></div>"
    )
    for page in pages:
        text = page.read_text(encoding="utf-8")
        text = _TITLE.sub(lambda title: title[0] + block, text, count=1)
        page.write_text(text, encoding="utf-8")


def _link(file: str, name: str) -> str:
    return f'<a href="{file}">{name}</a>'
