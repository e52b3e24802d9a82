"""The page on a user's own table."""
