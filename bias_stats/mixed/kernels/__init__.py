"""The engine's compiled loops. They allocate nothing, and each compiles when it is first needed."""
