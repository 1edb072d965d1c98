"""Dask gives pandas' answers however the rows are cut, on threads and on worker processes."""

import os
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pdreg.dask  # noqa: F401
from pdreg.formula.design import Design
from pdreg.sources.frame import source_of
from tests.formula.support import prepared
from tests.sources.support import sparse_total
from tests.support import close, random_frame, refuses, warns_once

FRAME = random_frame(400).assign(
    x=lambda d: d.x.mask(d.c == 3),
    y=lambda d: d.y.mask(d.index < 9),
    h=lambda d: d.h.mask(d.index > 380, "only at the end"),
    t=lambda d: d.c + 2000,
)


def cut(frame, edges):
    parts = [
        frame.iloc[start:stop]
        for start, stop in zip([0, *edges], [*edges, len(frame)], strict=True)
    ]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.iloc[:0])


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        # On a busy machine, a worker takes longer to restart than the default allows.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "300s"}),
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current():
        yield client


def same_answers(ddf, formula, **options):
    ours, expected = ddf.reg.fit(formula, **options), FRAME.reg.fit(formula, **options)
    tolerance = 1e-6 if "t**3" in formula else 1e-9
    close(ours.coef, expected.coef)
    for call in [
        lambda fit: fit.tidy(),
        lambda fit: fit.glance(),
        lambda fit: fit.anova(3),
        lambda fit: fit.f_test(fit.terms[0]),
        lambda fit: fit.cv(4, repeats=2).glance(),
        lambda fit: fit.cv(3).folds,
        lambda fit: fit.cv(3).coef,
    ]:
        close(call(ours), call(expected), tolerance)
    close(ours.resid.compute(), expected.resid, atol=tolerance)
    close(ours.cv().predictions.compute(), expected.cv().predictions, tolerance)
    close(ours.cv().fold_ids.compute(), expected.cv().fold_ids)
    close(ours.predict(ddf).compute(), expected.predict(FRAME), tolerance)
    close(ours.evaluate(ddf), expected.evaluate(FRAME), tolerance, atol=1e-9)


@pytest.mark.parametrize("edges", [[], [0, 5, 5, 10, 11, 150, 151, 300, 381, 400]])
@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("x + z", {}),
        ("h * x + C(g, Sum) + b", {"weights": "w", "cov_type": "HC3"}),
        ("poly(x, 3) + standardize(log(z)) + center(center(v))", {"cluster": "c"}),
        ("bs(x, knots=[6]) + center(z):v", {}),
        ("0 + cr(z, knots=[9]) + g.str.upper():x", {}),
        ("t + I(t**2) + I(t**3)", {"weights": "w"}),
    ],
)
def test_same_answers(right, options, edges):
    with dask.config.set(scheduler="sync"):
        same_answers(cut(FRAME, edges), f"y ~ {right}", **options)


def test_leave_one_out_comparison_and_selection():
    frame = FRAME.assign(
        g=FRAME.g.mask(FRAME.index == 200, "solo"), z=FRAME.z.mask(FRAME.index == 99, 1e9)
    )
    ddf = cut(frame, [4, 130, 130, 333])
    with warns_once("1 row could not"):
        strictly = ddf.reg.fit("y ~ z + g").loo(unseen="nan")
    with warns_once("1 row could not"):
        expected = frame.reg.fit("y ~ z + g").loo(unseen="nan")
    pairs = [[one.reg.fit("y ~ z + g").cv(k) for one in (ddf, frame)] for k in (3, "loo")]
    for ours, theirs in [(strictly, expected), *pairs]:
        close(ours.glance(), theirs.glance())
        close(ours.predictions.compute(), theirs.predictions)
    for call in [
        lambda reg: reg.fit("y ~ x").loo(groups="c").glance(),
        lambda reg: reg.fit("y ~ x").cv(folds="b").folds,
        lambda reg: reg.fit("y ~ x + h").f_test(reg.fit("y ~ x")),
        lambda reg: reg.fit("y ~ x").update(". ~ . + v").coef,
        lambda reg: reg.compare(["y ~ x", "y ~ x + h", "y ~ 0 + x"], groups="c").table,
        lambda reg: reg.select("y ~ x + v + h + w", criterion="cv", k=3).path.iloc[:, 1:],
        lambda reg: reg.select("y ~ x + v + h + w", criterion="cv", k=2).cv(2).glance(),
    ]:
        close(call(ddf.reg), call(frame.reg), atol=1e-12)


def test_folds_do_not_depend_on_partitions():
    frame = random_frame(150_000)[["y", "x"]]
    close(
        cut(frame, [7, 65_540, 131_000]).reg.fit("y ~ x").cv().folds,
        frame.reg.fit("y ~ x").cv().folds,
    )


def test_each_partition_has_its_own_categories():
    ddf = cut(FRAME, [100, 390]).astype({"h": "category"})
    close(ddf.reg.fit("y ~ h", weights=ddf.w * 2).coef, FRAME.reg.fit("y ~ h", weights="w").coef)


def test_passes_and_columns():
    seen = []

    def load(start, columns=None):
        seen.append(columns)
        return FRAME.iloc[start : start + 100][columns or FRAME.columns]

    ddf = dd.from_map(load, [0, 100, 200, 300], meta=FRAME.iloc[:0])
    fit = ddf.reg.fit("y ~ x")
    assert seen == [["x", "y"]] * 5  # the first partition for its types, then one pass
    lazy = ddf.assign(e=fit.resid, p=fit.predict(ddf), f=fit.fitted)
    assert len(seen) == 5
    close(lazy.compute().e, FRAME.reg.fit("y ~ x").resid)


def test_what_cannot_run_is_refused():
    def demean(values):
        return values - values.mean()

    ddf = cut(FRAME, [200])
    fit = ddf.reg.fit("y ~ x")
    for call, message in [
        (lambda: ddf.reg.fit("y ~ I(x - x.mean())"), "other rows"),
        (lambda: ddf.reg.fit("y ~ demean(x)"), "other rows"),
        (lambda: ddf.reg.fit("y ~ bs(x, df=6)"), "knots"),
        (lambda: ddf.reg.fit("y ~ x", by="g"), "by="),
        (lambda: ddf.reg.fit("y ~ x", weights=np.ones(400)), "column's name"),
        (lambda: ddf[ddf.x > 99].reg.fit("y ~ x"), "no rows"),
        (lambda: fit.cv(stratify="g"), "stratify="),
        *(
            (getattr(fit, name), name)
            for name in ("augment", "diagnostics", "bootstrap", "learning_curve", "plot")
        ),
    ]:
        with refuses(message):
            call()


def test_parquet_on_a_cluster(on_cluster, tmp_path):
    def bend(values):
        return np.abs(values - 9)

    dd.from_pandas(FRAME, npartitions=3).to_parquet(tmp_path)
    ddf = dd.read_parquet(tmp_path)
    same_answers(ddf, "y ~ poly(x, 2) + C(h, Sum) + np.sqrt(z)", weights="w", cluster="c")
    fit = pickle.loads(pickle.dumps(ddf.reg.fit("y ~ bend(z)")))
    close(fit.loo().r2, FRAME.reg.fit("y ~ bend(z)").loo().r2)


@pytest.mark.parametrize(
    "formula",
    ["y ~ log(z)", "y ~ C(g, Treatment('no'))", "y ~ cr(x, knots=[99])", "y ~ I(z + 'a')"],
)
def test_a_workers_error_is_pandas_error(on_cluster, formula):
    frame = FRAME.assign(z=FRAME.z.mask(FRAME.index % 70 == 20, 0))
    with refuses(".") as expected:
        frame.reg.fit(formula)
    with refuses(".") as ours:
        cut(frame, [100, 300]).reg.fit(formula)
    assert str(ours.value) == str(expected.value)


def test_a_worker_dies(client, on_cluster, tmp_path):
    marker, parent = tmp_path / "died", os.getpid()

    def die_once(part):
        if os.getpid() != parent and 250 in part.index and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    ddf = cut(FRAME, [100, 200, 300]).map_partitions(die_once, meta=FRAME.iloc[:0])
    pd.testing.assert_frame_equal(
        ddf.reg.fit("y ~ x").tidy(), FRAME.reg.fit("y ~ x").tidy(), rtol=1e-9
    )
    assert marker.exists()
    client.wait_for_workers(2)


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_many_partitions(where, client):
    with dask.config.set(scheduler=client if where == "cluster" else where):
        close(
            dd.from_pandas(FRAME, npartitions=70).reg.fit("y ~ x + g").coef,
            FRAME.reg.fit("y ~ x + g").coef,
        )


def test_folds_survive_the_merging_of_parquet_files(tmp_path):
    wide = FRAME.assign(**{f"unused {number}": 0.0 for number in range(30)})
    dd.from_pandas(wide, npartitions=20).to_parquet(tmp_path)
    ddf = dd.read_parquet(tmp_path)
    assert (ddf[["x", "y"]] + 1).optimize().npartitions < 20
    ours, expected = (frame.reg.fit("y ~ x").cv() for frame in (ddf, FRAME))
    close(ours.folds, expected.folds)
    close(ours.predictions.compute(), expected.predictions)
    close(ddf.assign(p=ours.predictions).compute().p.sort_index(), expected.predictions)


@pytest.mark.parametrize("right", ["a + b + t", "I(2 * a) + I(2 * b) + I(2 * t)"])
def test_float32_is_judged_on_every_partition(right):
    ddf = cut(sparse_total().sort_values("t"), [5000, 10_000])  # the first two are all 0
    with warns_once("Aliased"):
        assert ddf.reg.fit(f"y ~ {right}").aliased == right.split(" + ")[-1:]


def test_gaps_that_a_function_makes():
    def recode(values):
        return values.mask(values > 10)

    ours = cut(FRAME, [100, 300]).reg.fit("y ~ center(recode(z))")
    close(ours.coef, FRAME[FRAME.z <= 10].reg.fit("y ~ center(z)").coef)


@pytest.mark.parametrize("term", ["z.ffill()", "z.shift(1)", "center(z.diff())", "carried(x)"])
def test_looking_at_other_rows_is_refused(term):
    with refuses("other rows"):
        cut(FRAME, [200]).reg.fit(f"y ~ {term}", env={"carried": lambda values: values.ffill()})


def test_gaps_are_not_counted():
    _, ready = prepared(source_of(cut(FRAME, [200])), "y ~ center(x) + log(z)")
    assert ready.gaps == {}


def test_a_function_that_holds_the_frame_is_found():
    ddf = dd.from_pandas(FRAME, npartitions=2)

    def bend(values):
        return values + len(ddf.columns)

    formula, ready = prepared(source_of(ddf), "y ~ bend(z)", bend=bend)
    design = Design.of(formula, ready.encoder, ready.typical)
    with refuses("the variable 'ddf'"):
        design.check_holds_no_rows(ready.source)
