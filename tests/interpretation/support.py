import json
from pathlib import Path

import numpy as np

from tests.support import r_data

R = json.loads((Path(__file__).parents[1] / "r/interpretation.json").read_text())


def salaries():
    frame = r_data("carData", "Salaries").rename(columns={"yrs.since.phd": "years"})
    return frame.assign(w=1 / frame.years)


def mean_row(fit, frame, weights=None, **values):
    """The design's mean row with some columns set, by writing out every row."""
    return np.average(fit.design_matrix(frame.assign(**values)), axis=0, weights=weights)


def estimate_and_error(fit, row):
    return row @ fit.coef, np.sqrt(row @ fit.vcov @ row)
