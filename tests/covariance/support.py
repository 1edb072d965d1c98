"""What the tests of errors for dependent data share."""

import json
from pathlib import Path

import numpy as np

from tests.support import r_data

STATES_MODEL = "rate ~ beertax + unemp + spirits"


def stored_answers():
    """Those that `r/dependent.R` wrote."""
    return json.loads((Path(__file__).parents[1] / "r/dependent.json").read_text())


def states():
    frame = r_data("AER", "Fatalities")
    number = frame.state.rank(method="dense")
    return frame.assign(rate=frame.fatal / frame["pop"] * 1e4, region=np.sqrt(number * 3) // 1)
