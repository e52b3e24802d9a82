"""A user's own application, as it runs, with the people in its prompts swapped."""
