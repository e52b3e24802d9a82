"""The stigma study."""
