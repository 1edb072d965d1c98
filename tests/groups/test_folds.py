"""Stacked groups are cross-validated on the folds of their own fits, with the same scores."""

import numpy as np
import pytest

from pdreg.groups.fitting import Groups
from tests.support import close, random_frame

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


@pytest.fixture
def frame():
    """In most groups, some level of k has one row, which its fold cannot have seen."""
    frame = random_frame(290, levels=4)
    lone = frame.groupby("g").cumcount() < frame.g.str[-1].astype(int)
    k = frame.h.mask(lone, np.array(["0", "d", "e"])[frame.groupby("g").cumcount() % 3])
    return frame.assign(k="k" + k, z=frame.z.mask(frame.c < 3), f=frame.c % 4)


def check(frame, formula, monkeypatch, is_stacked=True, folds=None, **options):
    fits, folds = frame.reg.fit(formula, by="g", **options), folds or {"k": 3, "repeats": 2}
    expected = [fit.cv(**folds) for fit in fits.values()]
    if is_stacked:
        monkeypatch.delattr(Groups, "alone")
    scores = fits.cv(**folds)
    for name in scores:
        close(scores[name], [getattr(own, name) for own in expected], 1e-8)
    return scores


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
@pytest.mark.parametrize("right", ["x + k", "x + C(k, Sum)", "0 + k + center(x)", "x | k + f"])
def test_a_level_that_a_fold_lacks(frame, right, options, monkeypatch):
    assert check(frame, f"y ~ {right}", monkeypatch, **options).n_unseen.tolist() == [0, 1, 2, 3]


def test_unseen_rows_may_be_left_unscored(frame, monkeypatch):
    scores = check(frame, "y ~ x + k", monkeypatch, False, {"unseen": "nan"})
    assert scores.n_unscored.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("right", ["impute(z) + k", "bs(x, df=4)", "0 + standardize(z)"])
def test_transforms_are_learned_again_in_each_fold(frame, right, monkeypatch):
    check(frame, f"y ~ {right}", monkeypatch)


@pytest.mark.parametrize(
    ("right", "folds"),
    [("x + h", None), ("x + h", {"k": "loo"}), ("x", {"groups": False}), ("impute(z)", None)],
)
def test_clusters_are_kept_whole(frame, right, folds, monkeypatch):
    check(frame, f"y ~ {right}", monkeypatch, folds=folds, cluster="c", weights="w")
