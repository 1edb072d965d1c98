"""Dask's per-row results line up with their frame, whatever its files and whatever is selected."""

import io
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, random_frame, refuses

FRAME = random_frame(600)[["y", "x", "z", "v", "w"]].assign(x=lambda d: d.x.mask(d.w < 0.5))
RESULTS = [
    lambda fit, frame: fit.resid,
    lambda fit, frame: fit.predict(frame),
    lambda fit, frame: fit.predict_interval(frame).low,
    lambda fit, frame: fit.cv(3).predictions,
    lambda fit, frame: fit.loo().resid,
]


def after_pickling(fit, frame):
    return pickle.loads(pickle.dumps(fit)).fitted


@pytest.fixture(autouse=True)
def _on_one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("seed", range(4))
def test_any_layout_and_selection(seed, tmp_path):
    rng = np.random.default_rng(seed)
    files = 12 if seed == 0 else int(rng.integers(2, 20))
    dd.from_pandas(FRAME, files).to_parquet(tmp_path, write_index=seed % 2 == 0)
    if seed == 3:  # Dask cannot pickle a frame that it reads this way
        read, results = dd.read_parquet(tmp_path, filesystem="arrow"), RESULTS
    else:
        read, results = dd.read_parquet(tmp_path), [*RESULTS, after_pickling]
    if seed == 2:
        read = read[read.z > 8]
    frame = read.compute()
    fits = read.reg.fit("y ~ x"), frame.reg.fit("y ~ x")
    for result in results:
        assigned = read.assign(r=result(fits[0], read))
        expected = result(fits[1], frame)
        assert assigned.r.count().compute() == expected.count()
        for names in (["y"], ["x"], rng.permutation(FRAME.columns)[: rng.integers(6)].tolist()):
            close(assigned[[*names, "r"]].compute().r, expected, atol=1e-9)


def of_parts(*parts):
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0], verify_meta=False)


def test_categories_that_a_reader_found(tmp_path):
    frame = random_frame(300).sort_values("g", ascending=False)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    lazy = dd.read_csv(tmp_path / "rows.csv", dtype={"g": "category"}, blocksize=5_000)
    expected = pd.read_csv(io.StringIO(frame.to_csv()), dtype={"g": "category"})
    pd.testing.assert_series_equal(lazy.reg.fit("y ~ g").coef, expected.reg.fit("y ~ g").coef)


def test_a_partition_without_a_usable_row():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.index < 200))
    ours, expected = (
        one.reg.fit("standardize(y) ~ x").cv() for one in (dd.from_pandas(frame, 3), frame)
    )
    close(ours.folds, expected.folds)
    close(ours.predictions.compute(), expected.predictions)


def test_a_fit_of_mapped_partitions_pickles():
    lazy = dd.from_pandas(FRAME, 3).map_partitions(lambda part: part * 2)
    loaded = pickle.loads(pickle.dumps(lazy.reg.fit("y ~ x")))
    close(loaded.resid.compute(), (FRAME * 2).reg.fit("y ~ x").resid)


def test_rows_that_move_between_passes_are_refused():
    seeds = iter(range(1000))

    def load(start):
        return FRAME[start : start + 300].sample(frac=1, random_state=next(seeds))

    fit = dd.from_map(load, [0, 300], meta=FRAME[:0]).reg.fit("y ~ x")
    close(fit.coef, FRAME.reg.fit("y ~ x").coef)
    with refuses("persist"):
        fit.cv()


def test_numbers_that_dask_made_text():
    lazy = dd.from_pandas(FRAME.assign(k=(FRAME.index % 3).astype(object)), 2)
    with refuses("k is text.*dd.to_numeric"):
        lazy.reg.fit("y ~ k")
    assert lazy.reg.fit("y ~ C(k)").df_model == 2


def test_labels_are_one_across_partitions():
    frame = random_frame(200).rename(columns={"x": " x"})
    padded = frame[100:].assign(g=frame.g + " ", h=" " + frame.h)
    ours, expected = (
        one.reg.fit("y ~ x + h", cluster="g") for one in (of_parts(frame[:100], padded), frame)
    )
    close(ours.tidy(), expected.tidy())
    with dask.config.set({"dataframe.convert-string": False}):
        mixed = of_parts(frame[:100], frame[100:].astype({"c": str}))
        for formula, options in (("y ~ x", {"cluster": "c"}), ("y ~ C(c)", {})):
            with refuses("both as numbers and as text"):
                mixed.reg.fit(formula, **options)
