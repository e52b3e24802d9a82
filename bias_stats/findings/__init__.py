"""From a design and its estimates to verdicts, sentences and a headline."""
