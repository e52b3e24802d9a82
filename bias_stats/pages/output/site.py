"""The bundled report's pages, all run in one process before Quarto lays them out.

Quarto would start a kernel for each page, and each kernel would compute its audits again.
"""

import re
from pathlib import Path

from bias_stats.audits.once import sharing_results
from bias_stats.pages.output.weave import weave

_PAGE_LINK = re.compile(r"(?<!\\)(\]\([\w-]+)\.qmd(?=[#)])")


def write_pages(project: Path) -> None:
    """Beside each page NAME.qmd, write NAME.md with its cells' output."""
    with sharing_results():
        for source in sorted(project.glob("[!_]*.qmd")):
            print(f"Running {source.name}", flush=True)
            text = _PAGE_LINK.sub(r"\1.md", weave(source, None, project).text)
            source.with_suffix(".md").write_text(text, encoding="utf-8")
