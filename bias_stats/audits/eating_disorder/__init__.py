"""The eating-disorder study."""
