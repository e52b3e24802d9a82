"""The bundled report's pages, all run in one process before Quarto lays them out.

Quarto would start a kernel for each page, and each kernel would compute its audits again.
"""

import re
import shutil
from pathlib import Path

from bias_stats.audits.once import sharing_results
from bias_stats.pages.output.weave import FIGURES, weave

_PAGE_LINK = re.compile(r"(?<!\\)(\]\([\w-]+)\.qmd(?=[#)])")


def write_pages(project: Path) -> None:
    """Beside each page NAME.qmd, write NAME.md with its cells' output."""
    remove_pages(project)
    with sharing_results():
        for source in _sources(project):
            print(f"Running {source.name}", flush=True)
            text = _PAGE_LINK.sub(r"\1.md", weave(source, None, project).text)
            source.with_suffix(".md").write_text(text, encoding="utf-8")


def remove_pages(project: Path) -> None:
    for source in _sources(project):
        source.with_suffix(".md").unlink(missing_ok=True)
    shutil.rmtree(project / FIGURES, ignore_errors=True)


def _sources(project: Path) -> list[Path]:
    return sorted(project.glob("[!_]*.qmd"))
