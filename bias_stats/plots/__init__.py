"""Figures, from plain tables."""

from typing import TYPE_CHECKING

# For the annotation of a result's `plot`, which loads matplotlib only when it is called.
if TYPE_CHECKING:
    from matplotlib.figure import Figure as Figure
else:
    Figure = "matplotlib.figure.Figure"
