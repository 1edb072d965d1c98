"""The rows beside a model: edits to them, and pickles of them."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support import close, random_frame, refuses


def test_a_pickle_predicts_the_same_in_a_new_process(df, tmp_path):
    def bend(values):
        return np.abs(values - knee)

    knee = 4
    fit = df.reg.fit("y ~ bend(x) + bs(z, df=3) + C(g, Sum) + cr(e, df=2, constraints='center')")
    (tmp_path / "fit").write_bytes(pickle.dumps((fit, df, fit.predict(df))))
    script = "import pickle; f, d, p = pickle.load(open('fit','rb')); assert f.predict(d).equals(p)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_pickle_holds_only_the_columns_in_use(data):
    frame = data.assign(secret="do not ship")
    fit, comparison = frame.reg.fit("y ~ x + g", cluster="c"), frame.reg.compare(["y ~ x", "y ~ z"])
    results = [
        fit,
        fit.cv(),
        fit.loo(),
        fit.bootstrap(5),
        fit.learning_curve([99]),
        fit.summary(),
        comparison,
    ]
    for result in [*results, frame.reg.select("y ~ x + z"), frame.reg.fit("y ~ x", by="g")]:
        stored = pickle.dumps(result)
        assert b"do not ship" not in stored
        assert repr(pickle.loads(stored)) == repr(copy.deepcopy(result)) == repr(result)
    loaded = pickle.loads(pickle.dumps(fit))
    assert list(loaded.augment().columns[:5]) == ["x", "g", "c", "y", "fitted"]
    assert "z" not in pickle.loads(pickle.dumps(comparison.fits["y ~ x"])).augment()
    close(loaded.cv().r2, fit.cv().r2)
    for needs_another in (lambda: loaded.update(". ~ . + z"), lambda: loaded.cv(groups="h")):
        with refuses("pickle"):
            needs_another()
    assert copy.deepcopy(fit).update(". ~ . + z").terms == ["x", "g", "z"]


def swap_two_values(array):
    array[[3, 4], 1] = array[[4, 3], 1]


@pytest.mark.parametrize("rows", [50, 30_000])
@pytest.mark.parametrize(
    "edit",
    [
        lambda array: array.__setitem__((7, 0), 99),
        swap_two_values,
        np.random.default_rng(0).shuffle,
    ],
    ids=["a value", "two swapped", "the order"],
)
def test_an_edit_to_a_shared_array_changes_no_result(edit, rows):
    array = random_frame(rows)[["y", "x", "z"]].to_numpy(copy=True)
    frame = pd.DataFrame(array, columns=["y", "x", "z"], copy=False)
    fit, fits = (
        frame.reg.fit("y ~ x + z"),
        frame.assign(g=frame.index % 2).reg.fit("y ~ x", by="g"),
    )
    cv, expected = fit.cv(), (fit.tidy(), fit.predict(frame[:9].copy()), fits[0].resid)
    new = frame[:9].copy()
    edit(array)
    for call in (
        lambda: fit.resid,
        lambda: cv.predictions,
        *(fit.augment, fit.cv, fit.loo, fit.update, fit.diagnostics, fit.bootstrap),
    ):
        with refuses("edited in place"):
            call()
    for now, before in zip((fit.tidy(), fit.predict(new), fits[0].resid), expected, strict=True):
        assert now.equals(before)


def test_a_function_that_holds_the_frame_is_not_pickled(data):
    def lowered(values):
        return values - data.x.min()

    formula = "y ~ lowered(x) + z"
    fit = data.reg.fit(formula)
    unchosen = data.reg.select("y ~ z + lowered(w)", max_df=1)
    for result in (
        fit,
        fit.cv(),
        unchosen,
        data.reg.fit(formula, by="h"),
        data.reg.compare([formula]),
    ):
        with refuses("'data'"):
            pickle.dumps(result)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:The fit is perfect")
def test_a_perfect_absorbed_fit_of_collinear_columns_is_not_taken_for_an_edit(seed):
    rng = np.random.default_rng(seed)
    school, room, pupil, g = rng.integers([250, 2, 40, 9], size=(2_000, 4)).T
    frame = pd.DataFrame(
        {"school": school, "room": 100 * school + room, "pupil": 10_000 * school + pupil, "g": g}
    ).assign(x=rng.normal(size=2_000), y=lambda d: d.x - 3.3)
    close(frame.reg.fit("y ~ school + pupil + room + x | g").fitted, frame.y, 0, 1e-12)
