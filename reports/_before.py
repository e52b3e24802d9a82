"""Quarto runs this in the pages' folder, before it renders them."""

import gc
from pathlib import Path

from bias_stats.pages.output.site import write_pages

# The collector would search the libraries and the kept audits again and again, and find nothing.
gc.set_threshold(200_000)
write_pages(Path.cwd())
