"""The safety bench's page."""
