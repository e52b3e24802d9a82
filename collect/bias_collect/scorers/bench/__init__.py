"""The safety bench's tools."""
