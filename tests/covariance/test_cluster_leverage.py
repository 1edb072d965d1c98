"""CR2 and CR3 beside many dummies, where each cluster has a root and no matrix."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pytest

import pdreg
import pdreg.dask
from tests.covariance.test_bordered import KINDS, SPARSE, answers, awkward, levels
from tests.support import close, forcing, refuses

ROOTS = "a root for each cluster"
pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


def test_the_jackknife_is_that_of_refits():
    frame = levels(3_000)
    fit = frame.reg.fit("y ~ x + g + h", cluster="c", cov_type="CR3", weights="w")
    refits = [frame[frame.c != c].reg.fit("y ~ x + g + h", weights="w") for c in range(25)]
    moves = np.array([refit.coef - fit.coef for refit in refits])
    close(fit.vcov, moves.T @ moves * 24 / 25, 1e-7, 1e-12)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("by_pairs", [False, True])
def test_cr2_is_its_definition_from_the_matrix_of_residuals(weights, by_pairs):
    frame = levels(700, 70).assign(c=lambda d: d.many % 120)
    fit = frame.reg.fit("y ~ x + g", cluster="c", cov_type="CR2", weights=weights)
    design = fit.design_matrix().to_numpy()
    weighted = design.T * (frame.w.to_numpy() if weights else 1.0)
    influence = np.linalg.solve(weighted @ design, weighted)
    annihilator = np.eye(len(frame)) - design @ influence
    parts = []  # each cluster's adjusted score, as a map from the response
    for rows in frame.groupby("c").indices.values():
        left, _, right = np.linalg.svd(annihilator[rows], full_matrices=False)
        parts.append(influence[:, rows] @ left @ right)
    parts = np.array(parts)
    close(fit.se, np.linalg.norm(parts @ frame.y.to_numpy(), axis=0), 1e-8)

    def eta(at):
        own = parts[:, at]
        own = np.linalg.solve(np.linalg.cholesky(np.einsum("gin,gjn->ij", own, own)), own)
        between = np.tensordot(own, own, (2, 2))
        total = np.einsum("gihj,gjhi", between, between)
        return len(at) * (len(at) + 1) / (total + np.square(np.einsum("gihi->gh", between)).sum())

    names = fit.coef.index
    with forcing(by_pairs, "CR2's joint tests by pairs of roots"):
        close(fit.f_test(list(names[3:9])).df_den, eta(range(3, 9)) - 5, 1e-8)
        close(fit.f_test("x").df_den, eta([names.get_loc("x")]), 1e-8)


FORMULAS = [
    "y ~ x + g + z",
    "y ~ 0 + g + x * h + z",
    "y ~ x + C(c) + z + g",
    "y ~ g + C(time, Sum) + x + C(time):z",
]
OPTIONS = [
    {"cluster": "c", "cov_type": "CR2"},
    {"cluster": "c", "cov_type": "CR2", "weights": "w", "frequency": "copies"},
    {"cluster": "many", "cov_type": "CR2", "weights": "w"},
    {"cluster": "state", "cov_type": "CR2", "weights": "w"},
    {"cluster": "c", "cov_type": "CR3", "weights": "w"},
    {"cluster": "many", "cov_type": "CR3"},
]


@pytest.mark.parametrize("number", range(len(OPTIONS)))
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_designs_give_what_products_give(kind, number):
    frame = awkward(levels(300, 20), kind).assign(
        time=lambda d: d.time % 9, many=lambda d: d.many % 60
    )
    case = frame, FORMULAS[(number + KINDS.index(kind)) % len(FORMULAS)], OPTIONS[number]
    # Tables by level leave 1e-17 of either sign in a fitted value's variance that is exactly 0.
    is_coded = kind != "a constant level"
    with forcing(True, "diagonal first", SPARSE), forcing(is_coded, "coded factors"):
        with forcing(False, ROOTS):
            expected, warned = answers(*case)
        with forcing(True, ROOTS):
            found, also_warned = answers(*case)
    assert also_warned == warned
    for mine, theirs in zip(found, expected, strict=True):
        size = np.abs(np.nan_to_num(theirs)).max(axis=0) + 1e-300
        close(mine / size, theirs / size, 1e-6, 1e-8)


@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + z | g", "y ~ x | g + c"])
def test_partitions_and_a_saved_file_give_the_same(formula, cov_type, tmp_path):
    frame = awkward(levels(6_000, 12), "a level in one cluster").assign(c=lambda d: d.c % 4)
    options = {"cluster": "c", "cov_type": cov_type, "weights": "w"}
    expected = frame.reg.fit(formula, **options)
    with forcing(True, "diagonal first", SPARSE, ROOTS):
        fit = pdreg.fit(dd.from_pandas(frame, 3), formula, **options)
    close(fit.tidy(), expected.tidy(), 1e-7)
    fit.save(tmp_path / "fit.json")
    close(pdreg.load(tmp_path / "fit.json").tidy(), expected.tidy(), 1e-7)


@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
def test_no_cluster_has_a_matrix_of_all_the_dummies(cov_type):
    frame = levels(4_000, 400).assign(c=lambda d: d.many % 200)
    frame[:1_000].reg.fit("y ~ x + g", cluster="c", cov_type=cov_type)  # imports what it needs
    tracemalloc.start()
    assert frame.reg.fit("y ~ x + g", cluster="c", cov_type=cov_type).tidy().p_value.notna().all()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 200 * 400**2 / 2


def test_the_jackknife_is_limited_by_its_roots(monkeypatch):
    frame = levels(3_000)
    monkeypatch.setattr("pdreg.covariance.tuning.MOST_CLUSTER_PRODUCTS", 350_000)
    assert frame.reg.fit("y ~ x + g", cluster="many", cov_type="CR3").se.notna().all()
    with refuses("25 clusters by 211 coefficients"):
        frame.reg.fit("y ~ x + g", cluster="c", cov_type="CR3")
