"""One file per study: the analyses that it runs, and its findings."""
