"""The safety bench's prompts."""
