"""Comparing unmatched groups."""
