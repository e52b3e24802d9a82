"""The supportiveness study."""
