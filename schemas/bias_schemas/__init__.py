"""What bias-stats stores: its tables, its study files and their format version."""

FORMAT_VERSION = 1
