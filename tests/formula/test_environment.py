"""The caller's names: found wherever the call is made, and fixed when it is."""

import functools
import pickle
import threading

import numpy as np
import pytest

import pdreg
from tests.support import close, refuses

POWER = 2


def raised(values):
    return values**POWER


@pytest.mark.parametrize("term", ["special.expit(x / pi)", "squashed(x)"])
def test_names_that_are_imported_lazily_are_found(df, term):
    script = f"""
lazy import scipy.special as special
lazy from math import pi

def squashed(values):
    return special.expit(values / pi)

fit = df.reg.fit("y ~ {term}")
"""
    exec(script, names := {"df": df, "__name__": "__main__"})
    expected = df.reg.fit("y ~ I(1 / (1 + exp(-x / np.pi)))").fitted
    close(pickle.loads(pickle.dumps(names["fit"])).predict(df), expected)


SQUARING = """
import functools
lazy import not_installed
lazy from not_installed import clip

class Marker:
    pass

BARE, OWN = object(), Marker()

def by_default(x, bare=BARE, own=OWN):
    return x**2 if bare is BARE and own is OWN else x

def by_argument(x, own):
    return x**2 if own is OWN else x

def by_function(x, function):
    return x**2 if function is by_default or function is marked else x

def power(x: Unknown, k, elsewhere=False) -> Unknown:
    return not_installed.power(x, k) if elsewhere else x.clip(0) ** k

class Squarer:
    def __init__(self):
        self.marker = BARE

    def __call__(self, x: Unknown):
        return power(x, 2 if self.marker is BARE else 1)

@functools.wraps(power)
def wrapper(x):
    return power(x, 2)

marked, squared = functools.partial(by_argument, own=OWN), functools.partial(power, k=2)
squarer = Squarer()
"""


@pytest.mark.parametrize(
    "term",
    [
        *("by_default(x)", "by_argument(x, OWN)", "marked(x)"),
        *("by_function(x, by_default)", "by_function(x, marked)"),
        *("power(x, 2)", "squared(x)", "squarer(x)", "wrapper(x)"),
    ],
)
def test_markers_unused_imports_and_unknown_annotations_change_nothing(df, term):
    exec(f"{SQUARING}\nfit = df.reg.fit('y ~ {term}')", names := {"df": df, "__name__": "__main__"})
    expected = df.reg.fit("y ~ I(x**2)").fitted
    close(names["fit"].fitted, expected)
    close(pickle.loads(pickle.dumps(names["fit"])).predict(df), expected)


def test_a_marker_keeps_its_meaning_in_a_loaded_fit(df, tmp_path):
    class Marker:
        pass

    own = Marker()

    def chosen(values, marker):
        return values**2 if marker is own else values

    df.reg.fit("y ~ chosen(x, own)").save(tmp_path / "fit.json")
    loaded = pdreg.load(tmp_path / "fit.json", env={"chosen": chosen, "own": own})
    close(loaded.predict(df), df.reg.fit("y ~ I(x**2)").fitted)


def test_a_value_that_cannot_be_copied_is_never_half_copied(df):
    settings = {"lock": threading.Lock(), "power": 2}

    def first(values):
        return values ** settings["power"]

    def second(values):
        return values ** settings["power"]

    expected = df.reg.fit("y ~ I(x**2) + I(z**2)").coef
    close(df.reg.fit("y ~ first(x) + second(z)").coef, expected)


def test_a_partial_is_fixed_with_its_globals(df, monkeypatch):
    later = functools.partial(raised)  # noqa: F841
    fit = df.reg.fit("y ~ later(x)")
    monkeypatch.setitem(globals(), "POWER", 3)
    close(fit.predict(df), df.reg.fit("y ~ I(x**2)").fitted)


def test_names_are_found(df):
    def twice(values):
        return 2 * values

    shift = 3
    formula = "y ~ twice(x) + log(z + shift)"
    expected = df.assign(a=twice(df.x), b=np.log(df.z + shift)).reg.fit("y ~ a + b").coef
    for fit in [
        df.reg.fit(formula),
        df.pipe(pdreg.fit, formula),
        df.pipe(lambda d: d.reg.fit(formula)),
        *[df.reg.fit(formula) for _ in range(1)],
        *(df.pipe(lambda d: d.reg.fit(formula)) for _ in range(1)),
    ]:
        close(fit.coef, expected)
    assert [df.reg.fit("y ~ poly(x, d)").df_model for d in (1, 2, 3)] == [1, 2, 3]


def test_values_are_fixed_and_never_stale(df, monkeypatch):
    knots, formula = [2.0], "y ~ raised(x) + bs(z, knots=knots, degree=1)"
    fit = df.reg.fit(formula)
    expected = fit.fitted
    knots[0] = 4.0
    monkeypatch.setitem(globals(), "POWER", 3)
    close(fit.predict(df), expected)
    close(fit.update(". ~ .").fitted, expected)
    close(df.reg.fit(formula).r2, df.reg.fit("y ~ I(x**3) + bs(z, knots=[4], degree=1)").r2)


@pytest.fixture
def wrapper():
    """A function of another module, which fits what it is given."""
    module = {"__name__": "wrappers"}
    exec("def fit(frame, formula, **options): return frame.reg.fit(formula, **options)", module)
    return module["fit"]


def test_env_carries_names_through_a_wrapper(df, wrapper, monkeypatch):
    with refuses(r"no function 'raised'.*env=\{'raised': raised\}"):
        wrapper(df, "y ~ raised(x)")
    with refuses(r"no variable of that name.*env=\{'POWER': POWER\}"):
        wrapper(df, "y ~ I(x ** POWER)")
    fit = wrapper(df, "y ~ raised(x) + center(np.log(z))", env={"raised": raised})
    close(fit.coef, df.reg.fit("y ~ I(x ** 2) + center(log(z))").coef)
    monkeypatch.setitem(globals(), "POWER", 3)
    close(fit.predict(df), fit.fitted)


def test_env_replaces_the_callers_names(df):
    with refuses("no function 'raised'"):
        df.reg.fit("y ~ raised(x)", env={})
    close(df.reg.fit("y ~ abs(e)", env={}).coef, df.reg.fit("y ~ np.abs(e)").coef)
    close(df.reg.fit("y ~ I(x ** POWER)", env={"POWER": 1}).coef, df.reg.fit("y ~ x").coef)


def test_env_is_a_mapping(df):
    with refuses("mapping.*not list"):
        df.reg.fit("y ~ x", env=[raised])
