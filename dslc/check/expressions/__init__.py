"""Types expressions, and folds constants."""
