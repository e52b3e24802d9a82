"""Mixed models: formula, then arrays, then a Laplace fit."""
