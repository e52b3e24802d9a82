"""The thin layer that asks models and stores their replies as validated tables."""
