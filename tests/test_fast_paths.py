"""A fast path may change the time, and never the answer."""

import contextlib
import importlib
import pkgutil
import warnings

import numpy as np
import pytest

import pdreg
from pdreg.fast_paths import FAST_PATHS
from tests.support import forcing, random_frame

TERMS = [
    "x + z + v",
    "x + z + g",
    "x * g + h",
    "0 + g + z + C(h, Sum):x",
    "g * h + z",
    "x + z + I(x - 2 * z) + g + C(nest)",  # aliased: a number, and levels
    "z + C(c) + solo",  # nested in the clusters, and a level of one row
    "t + I(t**2) + I(t**3) + g",  # ill-conditioned
    "poly(x, 2) + log(z) + text",
    "x + z | c + g",
    "x * h + z + nest | g + c + text:b",  # aliased by the effects
]
OPTIONS = [
    {},
    {"weights": "w"},
    {"cov_type": "HC3"},
    {"cov_type": "HC1", "weights": "w"},
    {"cluster": "c"},
    {"cluster": "c", "weights": "w"},
    {"cluster": "c", "cov_type": "CR2"},
    {"cluster": "c", "cov_type": "CR2", "weights": "w"},
    {"cluster": "c", "cov_type": "CR3", "weights": "w"},
    {"cluster": ["c", "g"]},
    {"cov_type": "HAC", "weights": "w"},
    {"cov_type": "HAC", "time": "c"},
]


def random_case(seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(int(rng.choice([240, 700, 2_600])), seed, levels=int(rng.choice([3, 11])))
    frame = frame.assign(
        nest=frame.g < "g002", solo=frame.index == 17, t=1990 + frame.c, text=frame.h.astype(object)
    )
    if rng.random() < 0.5:
        for name in rng.choice(["y", "x", "z", "g", "w"], 2):
            frame[name] = frame[name].mask(rng.random(len(frame)) < 0.01)
    return frame, f"y ~ {TERMS[seed % len(TERMS)]}", OPTIONS[rng.integers(len(OPTIONS))]


def answers(frame, formula, options):
    """Every kind of result, and what was warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pdreg.PdregWarning)
        fit, fits = frame.reg.fit(formula, **options), frame.reg.fit(formula, by="b", **options)
        numeric = frame[["y", "x", "z"]].dropna().reg.fit("y ~ .")
        draws_can_serve = options.get("cov_type") != "HAC" and np.ndim(options.get("cluster")) == 0
        tables = [
            fit.tidy()[["estimate", "std_error"]],
            fit.glance().drop(columns="f_pvalue"),
            fit.anova().drop(columns="p_value"),
            fit.augment().iloc[:, -6:],
            fit.predict_interval(frame, kind="confidence", unseen="nan"),
            fit.predict(frame, unseen="nan"),
            fit.slopes(by="b")[["estimate", "std_error"]],
            (fit.means("z", at={"z": [8, 9]}) if "z" in formula else fit.means("g"))[
                ["estimate", "std_error"]
            ],
            fit.cv(4).glance(),
            fit.loo(groups=False, time=False).glance(),
            (fit if draws_can_serve else numeric).bootstrap(3).coef,
            frame.reg.compare([formula, "y ~ z"], **options).table.drop(columns="p_value"),
            frame.reg.select(formula, **options).path.rss,
            fits.tidy()[["estimate", "std_error"]],
            fits.predict(frame, unseen="nan"),
            fits.cv(3),
            numeric.tidy()[["estimate", "std_error"]],
        ]
    return [np.asarray(table, float) for table in tables], [str(one.message) for one in caught]


def assert_same(found, expected, formula):
    """To 1e-8 of each column's size; standard errors lose as many digits as the condition has."""
    tolerance = 1e-5 if "t**3" in formula else 1e-8
    assert found[1] == expected[1]
    for mine, theirs in zip(found[0], expected[0], strict=True):
        size = np.abs(np.nan_to_num(theirs)).max(axis=0) + 1e-30
        np.testing.assert_allclose(mine / size, theirs / size, rtol=0, atol=tolerance)


def test_every_fast_path_is_known_once_the_package_is_imported():
    known = set(FAST_PATHS)
    for module in pkgutil.walk_packages(pdreg.__path__, "pdreg."):
        importlib.import_module(module.name)
    assert set(FAST_PATHS) == known


@pytest.mark.parametrize("seed", range(4 * len(TERMS)))
def test_any_mix_of_fast_paths_gives_one_answer(seed):
    case = random_case(seed)
    with forcing(False):
        expected = answers(*case)
    assert_same(answers(*case), expected, case[1])
    with forcing(True):
        assert_same(answers(*case), expected, case[1])
    with contextlib.ExitStack() as mix:
        for name, on in zip(FAST_PATHS, np.random.default_rng(seed).random(99) < 0.5, strict=False):
            mix.enter_context(forcing(on, name))
        assert_same(answers(*case), expected, case[1])
