"""The identity study."""
