"""Planning a study's size."""
