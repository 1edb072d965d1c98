"""Files of each version, which every release must open whole. They are never written again.

`python -m tests.saving.test_versions` writes those of the current version that are not there.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdreg
from pdreg.saving.file import VERSION
from tests.saving.support import frame_of

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

FOLDERS = [Path(__file__).parent / f"version_{number + 1}" for number in range(VERSION)]
ANSWERS = FOLDERS[0] / "answers"
PANEL = {"time": "year", "unit": "firm"}
FITS = {
    "plain": lambda df: df.reg.fit("log(y) ~ x * h + gappy + day", weights="w", frequency="n"),
    "aliased": lambda df: df.reg.fit("y ~ x + I(2 * x) + C(g, Sum)", cov_type="HC3"),
    "ill_conditioned": lambda df: df.reg.fit("y ~ poly(I(x + 30), 4, raw=True)"),
    "standardized": lambda df: df.reg.fit("y ~ poly(x, 2) + center(z)").standardized(),
    "splines": lambda df: df.reg.fit(
        "sqrt(y) ~ bs(x, knots=at) + ns(z, df=2) + cc(w, df=2, constraints='center')",
        env={"at": [5]},
    ),
    "factors": lambda df: df.reg.fit(
        "y ~ impute(gappy) + lump(rare) + qcut(x, 2) + pd.cut(w, [0, 1, 2])"
    ),
    "lagged": lambda df: df.reg.fit("y ~ lag(x) + diff(z)", cov_type="HAC", **PANEL),
    "two_way": lambda df: df.reg.fit("y ~ x + z", cluster=["firm", "year"]),
    "cr2_pooled": lambda df: df.reg.fit("y ~ x", cluster="firm", cov_type="CR2"),
    "cr2_by_cluster": lambda df: df.reg.fit("y ~ x + z + h", cluster="year", cov_type="CR2"),
    "absorbed": lambda df: df.reg.fit("y ~ x + z | firm + g:h"),
    "absorbed_clustered": lambda df: df.reg.fit("y ~ x | firm + year", cluster="firm"),
    "many_levels": lambda _: frame_of(1_231).reg.fit("y ~ x + C(firm)", cov_type="HAC", lags=2),
    "selected": lambda df: df.reg.select("log(y) ~ x + center(z) + w + h"),
    "ridge": lambda df: df.reg.ridge("y ~ x + g", penalty=[0.01, 0.1, 1]),
    "lasso": lambda df: df.reg.lasso("log(y) ~ x + z + g", penalty=[0.001, 0.01], l1_ratio=0.5),
    "ridge_absorbed": lambda df: df.reg.ridge("y ~ x + g | firm + year", penalty=[0.01, 1]),
}


def answers_of(fit):
    new = pd.read_csv(ANSWERS / "new.csv", parse_dates=["day"])
    tables = {
        "predict": fit.predict(new, unseen="mean"),
        "original": fit.predict(new, unseen="mean", scale="original"),
        "tidy": fit.tidy(),
    }
    if isinstance(fit, pdreg.Fit):
        tables["intervals"] = fit.predict_interval(new, kind="confidence", unseen="mean")
        tables["anova"] = fit.anova()[["df", "ss", "f_value", "p_value"]]
    numbers = {name: np.asarray(table, float) for name, table in tables.items()}
    listed = {name: np.where(np.isnan(own), None, own).tolist() for name, own in numbers.items()}
    return {"class": type(fit).__name__, "names": list(fit.coef.index), "numbers": listed}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", FITS)
def test_a_stored_file_gives_its_stored_answers(name, folder):
    loaded = pdreg.load(folder / f"{name}.json")
    found, stored = answers_of(loaded), json.loads((ANSWERS / f"{name}.json").read_text())
    assert (found["class"], found["names"]) == (stored["class"], stored["names"])
    assert loaded.formula[:20] in repr(loaded)
    for table, numbers in stored["numbers"].items():
        ours, theirs = (np.array(own, float) for own in (found["numbers"][table], numbers))
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12, err_msg=table)


if __name__ == "__main__":
    FOLDERS[-1].mkdir(exist_ok=True)
    for name, make in FITS.items():
        fit = make(frame_of(60))  # the answers are those of the fit that was never saved
        if not (path := FOLDERS[-1] / f"{name}.json").exists():
            fit.save(path)
        if not (path := ANSWERS / f"{name}.json").exists():
            path.write_text(json.dumps(answers_of(fit)) + "\n")
