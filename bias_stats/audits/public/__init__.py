"""Analyses of public data."""
