"""Shortcuts of the covariance estimators. None changes an answer."""

from pdreg.fast_paths import FastPath

# At any size. Scores that vary along every direction prove that none is blind, and save a pass.
SCORES_RULE_OUT_BLINDNESS = FastPath("scores rule out blindness")
