"""The release review's page."""
