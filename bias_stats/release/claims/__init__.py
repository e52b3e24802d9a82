"""What a limit asks to be shown of a run: a claim for each test or group, and for finer slices."""
