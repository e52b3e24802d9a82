"""The stigma study's page."""
