"""The options that choose an estimator, and what each estimator can be paired with."""

import pickle
from typing import get_args

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg.dask  # noqa: F401
from pdreg.covariance import CovarianceOptions, CovType, choose_estimator
from tests.support import close, random_frame, refuses, warns_once

CLUSTERED = [
    {"cluster": "c", "cov_type": "CR2"},
    {"cluster": "c", "cov_type": "CR3"},
    {"cluster": ["c", "year"]},
    {"cov_type": "HAC", "time": "c", "lags": 1},
]
each_estimator = pytest.mark.parametrize("options", [*CLUSTERED, {"cov_type": "HAC"}], ids=str)


@pytest.fixture
def panel():
    frame, rng = random_frame(900), np.random.default_rng(1)
    year = rng.integers(30, size=len(frame))
    shocks = rng.normal(size=(3, 30))[:, year]
    return frame.assign(
        year=year,
        x=(frame.x + shocks[0]).mask(frame.index % 50 == 3),
        z=frame.z + shocks[1],
        y=frame.y + shocks[2],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 2}, "lags= belongs to cov_type='HAC'"),
        ({"cov_type": "HAC", "lags": -1}, "whole number"),
        ({"cov_type": "HAC", "cluster": "c"}, "Leave cov_type= out"),
        ({"cov_type": "CR2"}, "needs clusters"),
        ({"cov_type": "CR3", "cluster": ["c", "g"]}, "not defined for two-way"),
        ({"cluster": ["c", "g", "h"]}, "one or two ways"),
    ],
)
def test_refusals(data, options, message):
    with refuses(message):
        data.reg.fit("y ~ x", **options)


@each_estimator
def test_dask_and_pickles(panel, options):
    fit = panel.reg.fit("y ~ x + z", weights="w", **options)
    close(pickle.loads(pickle.dumps(fit)).tidy(), fit.tidy())
    # One partition has fewer rows than there are lags, and one has only a row that is dropped.
    parts = dd.from_pandas(panel, 1).repartition(divisions=[0, 3, 4, 6, 400, 899])
    spread = parts.reg.fit("y ~ x + z", weights="w", **options)
    close(spread.tidy(), fit.tidy(), 1e-8)
    if options.get("cluster") == "c":
        close(spread.wild_test("z", n=99), fit.wild_test("z", n=99), 1e-8)


@each_estimator
def test_groups_comparisons_and_searches(panel, options):
    fit = panel.reg.fit("y ~ x + z", **options)
    fits = panel.reg.fit("y ~ x + z", by="b", **options)
    alone = panel[panel.b].reg.fit("y ~ x + z", **options)
    close(fits.tidy().loc[True], alone.tidy())
    close(fits.glance().loc[True], alone.glance().iloc[0])
    table = panel.reg.compare(["y ~ x", "y ~ x + z"], **options).table
    close(table.p_value.dropna(), fit.p_values["z"], 1e-7)
    close(panel.reg.select("y ~ x + z", **options).tidy(), fit.tidy(), 1e-7)
    close(fit.anova().p_value[:2], fit.p_values[1:], 1e-7)
    assert fit.diagnostics().p_value.notna().any()
    close(fit.update(data=panel[panel.b]).tidy(), alone.tidy())


@each_estimator
def test_aliased_and_ill_conditioned_columns(panel, options):
    expected = panel.reg.fit("y ~ x + z", **options).p_values["z"]
    with warns_once("Aliased"):
        close(panel.reg.fit("y ~ x + z + I(x - z)", **options).p_values["z"], expected, 1e-7)
    close(panel.reg.fit("y ~ x + I(x + 1e-6 * z)", **options).p_values.iloc[2], expected, 1e-5)


@pytest.mark.parametrize("options", CLUSTERED, ids=str)
def test_what_one_cluster_decides(panel, options):
    with warns_once("decides it alone"):
        fit = panel.reg.fit("y ~ x + I(c == 3)", **options)
    assert fit.p_values.isna().tolist() == [name.startswith("I(") for name in fit.coef.index]


@each_estimator
def test_no_p_value_is_made_of_rounding(panel, options):
    exact = panel.assign(y=panel.y.where(panel.b, 0.1 + 0.7 * panel.z))
    with warns_once("robust error"):
        fit = exact.reg.fit("y ~ 0 + b + b:z", **options)
    assert fit.p_values.isna().tolist() == ["False" in name for name in fit.coef.index]


def test_the_summary_points_beyond_cr1(panel):
    def is_advised(**options):
        return "wild_test" in str(panel.reg.fit("y ~ z", **options))

    assert is_advised(cluster="c")
    assert is_advised(cluster=np.minimum(panel.index, 600))
    assert not is_advised(cluster=panel.index // 10)
    assert not is_advised(cluster="c", cov_type="CR2")
    assert (panel.reg.fit("y ~ z").n_clusters, panel.reg.fit("y ~ z", cluster="c").n_clusters) == (
        0,
        25,
    )


def test_sizes_with_few_unequal_clusters():
    """Ten clusters of 3 to 60 rows, in which both the predictor and the errors are correlated."""
    rng, rejected = np.random.default_rng(0), []
    cluster = np.repeat(np.arange(10), [3, 4, 5, 7, 10, 14, 20, 28, 40, 60])
    for seed in range(500):
        x, y = rng.normal(size=(2, 10))[:, cluster] + rng.normal(size=(2, len(cluster)))
        frame = pd.DataFrame({"x": x, "y": y, "c": cluster})
        fits = [frame.reg.fit("y ~ x", cluster="c", cov_type=kind) for kind in (None, "CR2", "CR3")]
        wild = fits[0].wild_test("x", n=199, random_state=seed).p_value.item()
        rejected.append([p <= 0.05 for p in (*(fit.p_values["x"] for fit in fits), wild)])
    cr1, *others = np.mean(rejected, axis=0)
    assert cr1 > 0.15
    assert all(0.03 < size < 0.11 for size in others), (cr1, others)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_sizes_in_a_panel_with_common_shocks():
    """Firms differ, and years have shocks that last two years. The first few firms are large."""
    rng, rejected = np.random.default_rng(0), []
    firm = np.repeat(np.arange(30), 60 * np.where(np.arange(30) < 5, 3, 1))
    year = np.arange(len(firm)) % 60
    for _ in range(300):
        shocks, noise = rng.normal(size=(2, 61)), rng.normal(size=(2, len(firm)))
        x, y = noise + shocks[:, year] + shocks[:, year + 1]
        u, v = noise + shocks[:, year] + rng.normal(size=(2, 30))[:, firm]
        frame = pd.DataFrame({"x": x, "y": y, "u": u, "v": v, "firm": firm, "year": year})
        fits = [
            frame.reg.fit("y ~ x", cov_type="HAC", time="year"),
            frame.reg.fit("v ~ u", cluster=["firm", "year"]),
            frame.reg.fit("y ~ x", cluster="firm"),
        ]
        rejected.append([fit.p_values.iloc[1] <= 0.05 for fit in fits])
    *sizes, by_firm_alone = np.mean(rejected, axis=0)
    assert by_firm_alone > 0.5
    assert all(0.03 < size < 0.13 for size in sizes), sizes


def test_every_name_gives_its_estimator():
    for name in get_args(CovType):
        clusters = ("c",) if name.startswith("CR") else ()
        assert choose_estimator(CovarianceOptions(name, clusters)).name == name
