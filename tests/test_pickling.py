"""Pickles of what the standard pickler refuses."""

import pickle
from types import SimpleNamespace

import numpy as np
import patsy

from pdreg.pickling import portable, would_hold


def test_lambdas_modules_and_contrasts_are_portable():
    double, module, contrast = pickle.loads(portable((lambda x: 2 * x, np, patsy.Treatment("b"))))
    assert (double(2), module, contrast.reference) == (4, np, "b")


def test_an_object_is_found_at_any_depth():
    sought = SimpleNamespace()
    holder = {"functions": [lambda: sought]}
    assert would_hold(holder, lambda part: part is sought)
    assert not would_hold({"functions": [lambda: 1]}, lambda part: part is sought)
