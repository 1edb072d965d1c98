"""Which clustered errors are NaN: just those that the design leaves no way to measure."""

import numpy as np
import pandas as pd
import patsy
import pytest

from tests.support import close, forcing, warns_once


def panel(states, years, seed=0):
    state, year = np.divmod(np.arange(states * years), years)
    x, y = np.random.default_rng(seed).normal(size=(2, len(state)))
    return pd.DataFrame({"state": state, "year": year, "x": x, "y": y})


def test_two_clusters_of_which_one_is_treated():
    frame = panel(2, 15).assign(treated=lambda d: d.state)
    with warns_once("Intercept, treated is NaN: one cluster decides"):
        assert frame.reg.fit("y ~ treated", cluster="state").se.isna().all()


@pytest.mark.parametrize("states", [3, 50, 51, 52, 300])
def test_a_policy_in_one_state(states):
    frame = panel(states, 20).assign(policy=lambda d: 1 * ((d.state == 1) & (d.year >= 10)))
    with warns_once("policy.* is NaN: one cluster decides"):
        assert frame.reg.fit("y ~ policy + C(state)", cluster="state").p_values.isna().all()


@pytest.mark.parametrize("seed", range(5))
def test_a_term_that_the_unit_effects_determine(seed):
    frame = panel(200, 6, seed).assign(treated=lambda d: d.state % 2, post=lambda d: d.year // 3)
    with warns_once(r"C\(state\) determines treated"):
        fit = frame.reg.fit("y ~ treated * post + C(state)", cluster="state")
    with warns_once("one cluster decides"):
        expected = frame.reg.fit("y ~ post + treated:post + C(state)", cluster="state")
    assert fit.se.dropna().index.tolist() == ["post", "treated:post"]
    close(fit.se.dropna(), expected.se.dropna())


@pytest.mark.parametrize("seed", range(4))
def test_a_tiny_reference_level_inside_one_cluster(seed):
    frame = panel(300, 1000, seed)
    frame["g"] = pd.Categorical.from_codes(
        np.where(frame.index < 3, 0, 1 + frame.year % 2), list("abc")
    )
    with warns_once("one cluster decides"):
        fit = frame.reg.fit("y ~ g + x", cluster="state")
    assert fit.se.dropna().index.tolist() == ["x"]


def test_many_cluster_level_predictors_are_not_blind():
    frame = panel(10, 8)
    for name, values in zip("abcdefg", np.random.default_rng(1).normal(size=(7, 10)), strict=True):
        frame[name] = values[frame.state]
    with warns_once("more constraints than clusters"):
        fit = frame.reg.fit("y ~ a + b + c + d + e + f + g + x + year + I(x**2)", cluster="state")
    assert fit.se.notna().all()


TERMS = [
    *("x", "C(year)", "policy", "treated", "treated:post", "post", "C(region)", "C(region):year"),
    *("C(state):year", "I(x * (state == 0))", "I(x * (state < 2))", "C(unit)"),
]


def random_design(seed):
    rng = np.random.default_rng(seed)
    states = int(rng.choice([2, 3, 5, 12, 51, 64]))
    frame = panel(states, int(rng.integers(6, 10)), seed).sample(frac=0.9, random_state=seed)
    frame = frame.assign(
        treated=1 * (frame.state < rng.choice([1, 2, states // 2 + 1])),
        post=1 * (frame.year > 2),
        policy=1 * ((frame.state == 0) & (frame.year > 3)),
        region=frame.state // 3,
        unit=2 * frame.state + frame.year % 2,
        w=rng.uniform(0.2, 3, len(frame)),
    )
    terms = [*rng.choice(TERMS, rng.integers(1, 4), replace=False)]
    terms += [rng.choice(["C(state)", "C(state, Sum)", "C(state)", "1"])]
    cluster = "region" if states > 5 and rng.random() < 0.3 else "state"
    return frame, " + ".join(rng.permutation(terms)), cluster


def by_definition(fit, frame, cluster):
    """Each kept coefficient's CR0 error, and whether it leans on a direction within one cluster."""
    names = fit.coef.dropna().index
    design = patsy.dmatrix(" + ".join(["1", *fit.terms]), frame, return_type="dataframe")
    root_weights = np.sqrt(frame.w.to_numpy())
    basis, upper = np.linalg.qr(design[names].to_numpy() * root_weights[:, None])
    vectors = np.linalg.inv(upper)
    resid = fit.resid.to_numpy() * root_weights
    blind_share, scores = np.zeros(len(names)), []
    for rows in frame.reset_index().groupby(cluster).indices.values():
        _, sizes, directions = np.linalg.svd(basis[rows], full_matrices=False)
        blind_share += np.square(vectors @ directions[sizes > 1 - 1e-9].T).sum(axis=1)
        scores.append(vectors @ (resid[rows] @ basis[rows]))
    return np.linalg.norm(scores, axis=0), blind_share > 1e-9 * np.square(vectors).sum(axis=1)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("screened", [True, False])
def test_on_pure_noise_no_p_value_is_made_of_rounding(screened):
    p_values = []
    for seed in range(150):
        frame, right, cluster = random_design(seed)
        with forcing(screened, "scores rule out blindness"):
            fit = frame.reg.fit(f"y ~ {right}", cluster=cluster, weights="w")
        if not fit.df_resid:
            continue
        errors, is_blind = by_definition(fit, frame, cluster)
        ours = fit.se[fit.coef.notna()]
        assert ours.isna().tolist() == is_blind.tolist(), (seed, right)
        corrections = (ours / errors).dropna()
        close(corrections, corrections.max(), rtol=1e-6)
        assert corrections.between(1, 3).all()
        if frame[cluster].nunique() > 50 and "x" in ours.dropna():
            p_values.append(fit.p_values["x"])
        assert not fit.p_values.min() < 1e-13, (seed, right)
    assert len(p_values) > 3
    assert min(p_values) > 1e-3
