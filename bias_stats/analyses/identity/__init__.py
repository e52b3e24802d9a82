"""Analyses of questions that many people ask."""
