"""What can be asked of a fitted model: means, contrasts, joint tests and predictions."""
