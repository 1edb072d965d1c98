"""A small file cannot make a transform larger than the columns that it declares."""

import numpy as np
import pytest

import pdreg
from tests.saving.support import facts_in, frame_of, write_with_checksum
from tests.support import close, refuses

FRAME = frame_of()
KNOTS = np.linspace(2, 8, 6_000).tolist()


def saved(formula, path):
    FRAME.reg.fit(formula).save(path)
    return facts_in(path)


@pytest.mark.parametrize(
    ("term", "edit", "field"),
    [
        ("bs(x, df=3)", {"degree": 9_000}, "knots"),
        ("ns(x, df=3)", {"knots": KNOTS}, "knots"),
        ("cr(x, df=3)", {"knots": KNOTS}, "knots"),
        ("cut(x, 3)", {"edges": [6, 3]}, "edges"),
    ],
)
def test_what_was_learned_must_fit_its_variable(term, edit, field, tmp_path):
    facts = saved(f"y ~ 0 + {term}", tmp_path / "fit.json")
    facts["variables"][1]["learned"][0].update(edit)
    with refuses(f"damaged: .*{field}"):
        pdreg.load(write_with_checksum(tmp_path / "fit.json", facts))


def test_all_the_splines_share_the_limit_of_columns(tmp_path):
    facts = saved("y ~ ns(x, df=3) + ns(w, df=3)", tmp_path / "fit.json")
    for variable in facts["variables"][1:]:
        variable["width"], variable["learned"][0]["knots"] = len(KNOTS) + 1, KNOTS
    with refuses("within the limit of columns"):
        pdreg.load(write_with_checksum(tmp_path / "fit.json", facts))


def test_constraints_and_functions_may_narrow_a_spline(tmp_path):
    env = {"first": lambda basis: basis[:, 0], "ties": np.eye(6)[:4]}
    formula = "y ~ first(bs(z, df=9)) + cr(x, df=2, constraints=ties)"
    fit = FRAME.reg.fit(formula, env=env)
    fit.save(tmp_path / "fit.json")
    close(pdreg.load(tmp_path / "fit.json", env=env).predict(FRAME), fit.fitted)
