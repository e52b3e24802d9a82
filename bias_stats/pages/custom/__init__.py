"""The page on a custom study."""
