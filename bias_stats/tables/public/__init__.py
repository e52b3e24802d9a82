"""Loaders of data that others published."""
