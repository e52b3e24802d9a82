"""The audit of a user's own application, by the same analysis as a table's."""
