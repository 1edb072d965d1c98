"""Groups that lack levels share stacks, and each has the coefficients of its own fit."""

import numpy as np
import pandas as pd
import pytest

from tests.groups.support import agrees_with_single_fits, stacked_and_single, unstacked
from tests.support import close, random_frame, refuses

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

LEVELS = ["abcd", "abd", "acd", "abc", "bcd", "bd", "cd", "ad", "a", "c"]


def with_levels(levels):
    frame = random_frame(48 * len(levels), levels=len(levels)).sort_values("g")
    places = np.arange(48)
    k = np.concatenate([np.array(list(own))[places % len(own)] for own in levels])
    return frame.assign(k=k, b=np.tile(places < 24, len(levels))).sort_index()


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov_type": "HC3"}])
@pytest.mark.parametrize(
    "right",
    [
        "x + k",
        "0 + k + center(x)",
        "k * x + z",
        "x:k",
        "k * b",
        "k:b + x",
        "x + C(k, Sum)",
        "k * C(b, Sum)",
        "x + C(k, levels=['d', 'c', 'b', 'a'])",
    ],
)
def test_each_has_its_own_columns(right, options):
    fits = agrees_with_single_fits(with_levels(LEVELS), f"y ~ {right}", **options)
    assert set(unstacked(fits)) <= ({"g008", "g009"} if "k, Sum" in right else set())


def test_against_means():
    frame = with_levels(LEVELS)
    means = frame.pivot_table("y", "g", "k")
    close(frame.reg.fit("y ~ 0 + k", by="g").coef, means)
    close(frame.reg.fit("y ~ k", by="g").coef.iloc[:, 1:], means[list("bcd")].sub(means.a, axis=0))


def test_a_stated_reference_must_be_there():
    fits = agrees_with_single_fits(with_levels(LEVELS), "y ~ x * C(k, Treatment('d'))")
    assert unstacked(fits) == list(fits.failed) == ["g003", "g008", "g009"]


def test_text_is_judged_by_the_levels_that_a_group_has():
    frame = with_levels([["1.5", "2.5"], ["a", "b"], ["b", "c"]])
    fits, _ = stacked_and_single(frame, "y ~ k")
    assert list(fits.failed) == ["g000"]


def test_many_levels_of_which_each_group_has_few():
    frame = with_levels([[f"{own:02}{letter}" for letter in "abc"] for own in range(20)])
    fits, singly = stacked_and_single(frame, "y ~ 0 + k + x")
    assert not unstacked(fits)
    close(fits.tidy(), singly.tidy(), 1e-7)


def test_a_level_of_other_groups_is_unseen():
    fits = with_levels(LEVELS).reg.fit("y ~ x + k", by="g")
    with refuses("'c'"):
        fits.predict(pd.DataFrame({"g": ["g000", "g001"], "k": "c", "x": 1.0}))
