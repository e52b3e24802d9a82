"""Variances, intervals, rank tests, permutations and multiplicity."""
