"""Asking on a Ray cluster. Workers only answer; the journal and the tables stay with the driver."""
