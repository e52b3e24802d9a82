"""The stigma study's prompts."""
