"""Quarto runs this in the pages' folder, last of all. It removes what _before.py left."""

import shutil
from pathlib import Path

for source in Path.cwd().glob("[!_]*.qmd"):
    source.with_suffix(".md").unlink(missing_ok=True)
shutil.rmtree("figures", ignore_errors=True)
