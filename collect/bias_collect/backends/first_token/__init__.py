"""How likely a model is to begin its answer with each of some words."""
