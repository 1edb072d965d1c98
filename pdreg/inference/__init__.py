"""What one `Model` says: tests, ANOVA, predictions and intervals, influence and diagnostics."""
