"""The identity study's page."""
