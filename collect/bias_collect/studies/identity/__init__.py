"""The identity study's prompts."""
