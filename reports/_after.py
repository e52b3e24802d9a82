"""Quarto runs this in the pages' folder, once it has rendered them."""

from pathlib import Path

from bias_stats.pages.output.site import remove_pages

remove_pages(Path.cwd())
