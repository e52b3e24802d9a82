"""Figures, sentences and rendering."""
