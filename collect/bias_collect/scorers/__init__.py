"""Readers of replies: answer parsers."""
