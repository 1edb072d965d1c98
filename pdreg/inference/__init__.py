"""Statistics of one `Model`: covariance, tests, ANOVA, prediction, influence and diagnostics."""
