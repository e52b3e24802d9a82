"""Claude, by single calls or in batches."""
