"""The safety bench."""
