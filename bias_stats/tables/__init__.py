"""Readers of users' files, run folders and public data."""
