"""Figures, from plain tables."""
