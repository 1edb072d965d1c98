"""The manual's table of pairings is true."""

import re
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest

import pdreg
import pdreg.dask
from tests.support import random_frame

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

PAGE = (Path(__file__).parents[1] / "docs/pairings.md").read_text("utf-8")
HEADINGS, *ROWS = (line.strip("| ").split(" | ") for line in PAGE.splitlines() if line[:2] == "| ")
CELLS = [
    (call, setting, outcome)
    for calls, *outcomes in ROWS
    for call in re.findall("`(.+?)`", calls)
    for setting, outcome in zip(HEADINGS[1:], outcomes, strict=True)
]
NAMED = {
    "frequency": "frequency=",
    "clusters": "cluster=",
    "by": "by",
    "absorbed": "absorb",
    "Dask": "Dask",
}
OPTIONS = {
    "weights": {"weights": "w"},
    "frequency": {"frequency": "copies"},
    "clusters": {"cluster": "c"},
    "by": {"by": "b"},
}


def names_for(setting):
    frame = random_frame().assign(t=range(300), copies=lambda d: 1 + d.c % 3)
    formula = "y ~ x + z + h" + {"aliased": " + I(2 * z)", "absorbed": " | g + b"}.get(setting, "")
    if setting == "gaps":
        frame = frame.assign(x=frame.x.mask(frame.t % 7 == 0), h=frame.h.mask(frame.t % 11 == 0))
    if setting == "Dask":
        frame = dd.from_pandas(frame, npartitions=2)
    options = OPTIONS.get(setting, {})
    fit = frame.reg.fit(formula, **options)
    return {"pdreg": pdreg, "frame": frame, "formula": formula, "options": options, "fit": fit}


def gives_values(call, names):
    result = eval(call, names)
    result = result.compute() if hasattr(result, "compute") else result
    return pd.notna(pd.DataFrame([result] if isinstance(result, float) else result)).any(axis=None)


@pytest.mark.parametrize(("call", "setting", "outcome"), CELLS)
def test_cell(call, setting, outcome, tmp_path):
    names = names_for(setting) | {"path": tmp_path / "fit.json"}
    if outcome == "no":
        is_penalized = re.search("ridge|lasso", call)
        lacks_option = setting == "by" or (setting == "clusters" and is_penalized)
        with pytest.raises(TypeError if lacks_option else pdreg.PdregError, match=NAMED[setting]):
            gives_values(call, names)
        return
    if outcome == "by key":
        with pytest.raises(AttributeError, match="one group's fit by its key"):
            gives_values(call, names)
        names["fit"] = names["fit"][True]
    assert gives_values(call, names)
