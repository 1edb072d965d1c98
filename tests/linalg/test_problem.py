"""Digits, against exact fractions."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, exact_fit, random_frame


def conditioned(rows, columns, condition, noise, seed):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(size, columns)))[0] for size in (rows, columns))
    design = (
        left
        * np.geomspace(1, 1 / condition, columns)
        @ right
        * 10.0 ** rng.integers(-5, 5, columns)
    )
    response = design @ (rng.uniform(1, 2, columns) / np.abs(design).max(axis=0))
    return design, response + noise * rng.normal(size=rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [30, 1500])
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-7, 1e-12])
@pytest.mark.parametrize("condition", [1, 1e2, 1e3, 1e5, 1e7, 1e9])
def test_digits_against_fractions(condition, noise, rows, weighted):
    design, response = conditioned(rows, 4, condition, noise, seed=rows)
    weights = np.random.default_rng(1).uniform(0.1, 9, rows) if weighted else None
    frame = pd.DataFrame(design).assign(y=response + 3)
    for formula, columns in (
        ("y ~ .", np.column_stack([np.ones(rows), design])),
        ("y ~ 0 + .", design),
    ):
        fit = frame.reg.fit(formula, weights=weights)
        coef, rss = exact_fit(columns, frame.y, weights)
        close(fit.coef, coef, rtol=1e-10)
        close(fit.rss, rss, rtol=1e-9)


@pytest.mark.parametrize(
    ("condition", "noise"), [(1, 1e-3), (30, 1), (300, 0.1), (1e4, 1), (1e6, 1e-2)]
)
def test_digits_on_many_rows(condition, noise):
    design, response = conditioned(25_000, 3, condition, noise, seed=1)
    frame = pd.DataFrame(design).assign(y=response + 3, null=np.cos(np.arange(25_000)))
    fit = frame.reg.fit("y ~ .")
    coef, rss = exact_fit(np.column_stack([np.ones(25_000), design, frame.null]), frame.y)
    close([*fit.coef, fit.rss], [*coef, rss], rtol=1e-10)


def test_the_careful_path_with_a_large_factor():
    frame = random_frame(400, levels=36).assign(yr=lambda d: 2000 + d.c)
    fit = frame.reg.fit("y ~ g + yr + I(yr**2) + I(yr**3)", weights="w")
    powers = np.vander(frame.yr, 4, increasing=True)
    design = np.column_stack([powers[:, 0], pd.get_dummies(frame.g).iloc[:, 1:], powers[:, 1:]])
    coef, rss = exact_fit(design, frame.y, frame.w)
    close([*fit.coef, fit.rss], [*coef, rss], rtol=1e-12)
    easy = frame.reg.fit("y ~ g + poly(yr, 3)", weights="w")
    close(fit.se[1:36], easy.se[1:36], rtol=1e-7)
    close(fit.loo().press, easy.loo().press, rtol=1e-7)
    close(fit.cv().press, easy.cv().press, rtol=1e-7)
