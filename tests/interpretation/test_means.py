import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg
import pdreg.dask
from tests.interpretation.support import R, estimate_and_error, mean_row, salaries
from tests.support import close, forcing, r_data, random_frame, refuses, warns_once
from tests.test_absorbed import both, panel

FORMULA = "salary ~ rank * discipline + sex * log(years)"
MIXED = "y ~ g * poly(x, 2) + I(z * (g == 'g001')) + C(h, Sum):b + center(v)"


def test_balanced_means_are_those_of_emmeans():
    fit = salaries().reg.fit(FORMULA)
    close(fit.means("rank", average="balanced"), R["means"], 1e-8)
    close(fit.update(weights="w").means("rank", average="balanced"), R["weighted_means"], 1e-8)
    table = fit.means("sex", at={"years": [5, 30]}, average="balanced")
    close(table, R["means_at"], 1e-8)
    assert table.index.tolist() == [("Female", 5), ("Female", 30), ("Male", 5), ("Male", 30)]


def test_contrasts_are_those_of_emmeans():
    fit = salaries().reg.fit(FORMULA)
    table = fit.contrasts("rank", by="discipline", average="balanced")
    assert table.index.names == ["discipline", "contrast"]
    assert table.loc["A"].index[0] == "AsstProf - AssocProf"
    close(table.drop(columns="p_value"), np.delete(R["tukey"], 3, axis=1), 1e-6)
    close(table.p_value, np.array(R["tukey"])[:, 3], 1e-6, 1e-9)
    close(
        fit.contrasts("rank", by="discipline", average="balanced", adjust="bonferroni"),
        R["bonferroni"],
        1e-8,
    )
    robust = fit.update(cov_type="HC1")
    close(robust.contrasts("rank", kind="reference", average="balanced"), R["reference"], 1e-8)
    close(
        robust.contrasts("rank", kind="sequential", average="balanced", adjust="none"),
        R["sequential"],
        1e-8,
    )


def test_breaks_by_tension():
    fit = r_data("datasets", "warpbreaks").reg.fit("breaks ~ wool + tension")
    close(
        fit.contrasts("tension").loc["M - L", ["estimate", "p_value"]], [-10, 0.033626], atol=5e-7
    )


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"cluster": "c"}, {"frequency": "c"}], ids=str
)
def test_a_mean_is_the_mean_prediction_with_every_row_set(options):
    frame = random_frame()
    frame.loc[:9, "v"] = np.nan
    fit, used = frame.reg.fit(MIXED, **options), frame.dropna()
    weights = used[options["weights"]] if "weights" in options else None
    weights = used.c if "frequency" in options else weights
    table = fit.means(["g", "b"], at={"x": [5, 7.5], "z": 9})
    assert table.index.names == ["g", "b", "x"]
    for (g, b, x), found in table.iterrows():
        values = {"g": g, "b": b, "x": x, "z": 9}
        close(found.estimate, np.average(fit.predict(used.assign(**values)), weights=weights))
        close(found.iloc[:2], estimate_and_error(fit, mean_row(fit, used, weights, **values)))


def test_a_contrast_is_the_t_test_of_its_coefficients(data):
    fit = data.reg.fit("y ~ x + C(g, Treatment('g002'))", cluster="c", cov_type="CR2")
    table = fit.contrasts("g", kind="reference", adjust="none")
    assert table.index.tolist() == ["g000 - g002", "g001 - g002", "g003 - g002"]
    close(table, fit.tidy().iloc[2:], 1e-8)
    close(fit.contrasts("x", at={"x": [3, 4]}), fit.tidy().loc[["x"]], 1e-8)


def test_a_number_of_two_values_has_them_as_its_levels(data):
    fit = data.assign(treated=1 * data.b).reg.fit("y ~ treated * center(x)")
    close(fit.contrasts("treated").loc["1 - 0"], fit.tidy().loc["treated"], 1e-8)
    with refuses(r"x is a number, so give it values, as in at=\{'x'"):
        fit.means("x")


@pytest.mark.parametrize("average", ["rows", "balanced"])
def test_a_computed_factor_has_its_own_levels(data, average):
    fit = data.reg.fit("y ~ g * I(z > 9) + C(c % 3) + x")
    by_hand = data.assign(z=data.z > 9, c=data.c % 3).reg.fit("y ~ g * z + C(c) + x")
    for column in ("g", "z", "c"):
        pd.testing.assert_frame_equal(
            fit.means(column, average=average), by_hand.means(column, average=average)
        )
    pooled = data.reg.fit("y ~ lump(h, min_count=100)")
    pd.testing.assert_frame_equal(pooled.slopes(), pooled.tidy().iloc[1:])


def test_dates_are_set_as_they_are_typed(data):
    frame = data.assign(
        day=pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(data.c, "D")
    )
    fit = frame.reg.fit("y ~ g * day")
    days = pd.to_datetime(["2020-01-05", "2020-01-15"]).tz_localize("Asia/Tokyo")
    table = fit.contrasts("day", at={"day": days})
    assert table.index.tolist() == ["2020-01-15 - 2020-01-05"]
    close(table.estimate, 10 * fit.slopes("day").estimate, 1e-8)
    by_numbers = frame.reg.fit("y ~ g * c").means("g", average="balanced")
    close(fit.means("g", average="balanced").estimate, by_numbers.estimate, 1e-6)


def test_what_an_empty_cell_hides_is_nan(data):
    frame = data[(data.g != "g001") | (data.h != "b")]
    with warns_once("Aliased"):
        fit = frame.reg.fit("y ~ g * h")
    with warns_once("NaN for 'g001'"):
        assert fit.means("g").isna().all(axis=1).tolist() == [False, True, False, False]
    with warns_once(r"NaN for \('b', 'g001 - g000'\)"):
        table = fit.contrasts("g", by="h")
    rest = frame[frame.g != "g001"].reg.fit("y ~ g * h").contrasts("g", by="h").loc["b"]
    close(table.loc["b"].dropna().estimate, rest.estimate)


@pytest.mark.filterwarnings("ignore:Aliased")
def test_absorbed_effects_are_averaged_as_their_dummies_are():
    fit, dummies = both(panel(), "unconnected", "x * g + z", weights="w")
    close(fit.means("g", at={"x": [99, 101]}), dummies.means("g", at={"x": [99, 101]}), 1e-8)
    clustered = fit.update(cluster="worker")
    with pytest.warns(pdreg.PdregWarning):
        expected = dummies.update(cluster="worker").contrasts("g")
    close(clustered.contrasts("g"), expected, 1e-7)
    with warns_once("robust errors do not cover absorbed effects"):
        assert clustered.means("g").std_error.isna().all()
    with refuses("'balanced' is not available for means with absorbed"):
        fit.means("g", average="balanced")
    with refuses("'firm', which is absorbed"):
        fit.means("firm")


@pytest.mark.parametrize("average", ["rows", "balanced"])
def test_dask_takes_one_pass(average):
    frame, reads = random_frame(), []
    frame.loc[:80, "v"] = np.nan  # the first partition has no usable row
    lazy = dd.from_pandas(frame, npartitions=4).map_partitions(
        lambda part: (reads.append(average), part)[1], meta=frame.head(0)
    )
    formula = "y ~ g * poly(x, 2) + C(h, Sum):b + center(v)"
    fit, expected = lazy.reg.fit(formula), frame.reg.fit(formula)
    for call in (
        lambda fit: fit.contrasts("g", by="h", average=average),
        lambda fit: fit.slopes(by="h"),
    ):
        reads.clear()
        pd.testing.assert_frame_equal(call(fit), call(expected), rtol=1e-7, check_index_type=False)
        assert len(reads) == 4


def test_each_group_has_its_own(data):
    fits = data.reg.fit("y ~ x * g", by="b")
    alone = data[data.b].reg.fit("y ~ x * g")
    close(fits.means("g").loc[True], alone.means("g"))
    close(fits.contrasts("g", kind="reference").loc[True], alone.contrasts("g", kind="reference"))
    close(fits.slopes(by="h").loc[True], alone.slopes(by="h"))
    close(fits.importance().loc[True], alone.importance())
    assert fits.slopes().index.names == ["b", "term"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.means("gg"), "'gg', which is not a column in the terms.*'g'"),
        (lambda fit: fit.means("y"), "not a column in the terms"),
        (lambda fit: fit.means(None), "needs a column to vary"),
        (lambda fit: fit.means("g", at={"g": ["zz"]}), "g has 'zz'.*Choose fitted levels in at="),
        (lambda fit: fit.means("g", at={"z": -1}), r"log\(z\) has no finite value"),
        (lambda fit: fit.means("g", at={"z": []}), "one or more different values"),
        (lambda fit: fit.means("g", at={"z": "high"}), "z was numbers in the fit"),
        (lambda fit: fit.means("g", at=[1]), "at= is a dict"),
        (lambda fit: fit.means("z", at={"z": range(1, 200_000)}), "past the limit"),
        (lambda fit: fit.contrasts("g", by="g"), "within those of others"),
        (lambda fit: fit.contrasts("z", at={"z": 3}), "needs two levels"),
        (lambda fit: fit.contrasts("g", adjust="sidak"), "'tukey', 'holm'"),
        (lambda fit: fit.update(". ~ . + I(x - x.mean())").means("g"), "looks at other rows"),
    ],
)
def test_refusals(data, call, message):
    with refuses(message):
        call(data.reg.fit("y ~ g + log(z)"))


def test_peers_names_give_ours(data):
    with pytest.raises(AttributeError, match=r"In pdreg it is \.means"):
        _ = data.reg.fit("y ~ g").emmeans


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("factor", ["C(c)", "C(c, Sum)"])
def test_many_levels_that_interact_with_a_column_far_from_zero(factor, is_sparse):
    frame = random_frame(900).assign(x=lambda d: d.x + 1e6)
    fit = frame.reg.fit(f"y ~ {factor} * x + {factor}:z + x:z:b", weights="w")
    with forcing(is_sparse, "sparse product"):
        table = fit.means(["c", "b"], at={"z": 9})
    for (c, b), estimate in table.estimate.items():
        predicted = fit.predict(frame.assign(c=c, b=b, z=9))
        close(estimate, np.average(predicted, weights=frame.w), 1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_means_beside_dummies_that_the_effects_determine(seed):
    frame = random_frame(200, seed)
    with warns_once("determined by the effects"):
        fit = frame.reg.fit("y ~ g + h + x | h", weights="w")
    dummies = frame.reg.fit("y ~ g + h + x", weights="w")
    close(fit.means("g").estimate, dummies.means("g").estimate)
