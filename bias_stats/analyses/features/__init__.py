"""Which features of a group go with biased answers."""
