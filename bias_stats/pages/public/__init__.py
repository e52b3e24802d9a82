"""The pages on public data."""
