"""Stepwise searches, against a refit of every model that each step could take."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, forcing, random_frame, refitted

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


def wide_frame(rows=14, columns=25):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(3, 1, size=(rows, columns))).add_prefix("x")
    return frame.assign(
        g=np.resize(list("abc"), rows),
        h=np.resize(list("uv"), rows),
        w=rng.uniform(0.5, 2, rows),
        y=frame.x20 - 2 * frame.x3 + np.resize([0, 2, 5], rows) + rng.normal(0, 0.3, rows),
    )


def by_refits(frame, terms, steps, is_forward, absorbed="", **options):
    """The terms after each step, where none is aliased."""

    def aic(own):
        return frame.reg.fit(" + ".join(["y ~ 1", *own]) + absorbed, **options).aic

    path = [frozenset() if is_forward else frozenset(terms)]
    for _ in range(steps):
        moves = [term for term in terms if (term in path[-1]) != is_forward]
        path.append(min((path[-1] ^ {term} for term in moves), key=aic))
    return path


@pytest.mark.parametrize("from_rows", [True, False])
@pytest.mark.parametrize("absorbed", ["", " | h"])
def test_forward_on_more_columns_than_rows(from_rows, absorbed):
    frame, terms = wide_frame(), [*(f"x{i}" for i in range(25)), "g"]
    formula = f"y ~ {' + '.join(terms)}{absorbed}"
    with forcing(from_rows, "search the rows"):
        chosen = frame.reg.select(formula, weights="w", max_df=8)
    expected = by_refits(frame, terms, 5, True, absorbed, weights="w")
    assert list(map(set, chosen.path.terms))[:6] == expected
    close(chosen.rss, chosen.path.rss[chosen.df_model])


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_cv_of_a_search_on_few_rows(criterion):
    frame = wide_frame(24, 40)

    def search(rows):
        return rows.reg.select("y ~ .", weights="w", max_df=5, criterion=criterion)

    cv = search(frame).cv(3)
    close(cv.predictions, refitted(frame, cv.fold_ids, search))


def test_forward_takes_rounding_for_no_column():
    frame = wide_frame().drop(columns=["g", "h", "w"]).astype("float32")
    frame["total"] = frame.x20 + frame.x21
    chosen = frame.reg.select("y ~ .", method="forward", keep=["x20", "x21", "total"], max_df=4)
    assert chosen.path.index.tolist() == [2, 3, 4]


def test_forward_ends_at_a_fit_that_is_perfect_but_for_rounding():
    frame = wide_frame().drop(columns=["g", "h", "w"]) + 1e6
    assert frame.assign(y=frame.x7 / 3).reg.select("y ~ .", method="forward").terms == ["x7"]


@pytest.mark.parametrize("is_forward", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_steps_among_factors_and_collinear_columns(is_forward, seed):
    frame = random_frame(120, seed, levels=5)
    frame = frame.assign(near=frame.x + 1e-5 * frame.w, k=frame.c % 4, y=frame.y + frame.c % 4 / 3)
    terms = ["g", "x", "h", "near", "C(k)", "z", "poly(v, 3)"]
    method = "forward" if is_forward else "backward"
    path = frame.reg.select(f"y ~ {' + '.join(terms)}", method=method).path
    expected = by_refits(frame, terms, len(terms), is_forward)
    assert list(map(set, path.terms)) == sorted(expected, key=len)


def test_backward_first_drops_the_last_terms_that_add_nothing():
    frame, terms = wide_frame(), [f"x{i}" for i in range(25)]
    wide, square = (
        frame.reg.select(f"y ~ {' + '.join(own)}", method="backward").path
        for own in (terms, terms[:13])
    )
    assert wide.terms.tolist() == square.terms.tolist()
    close(wide.rss, square.rss, rtol=1e-6)


@pytest.mark.parametrize("right", ["x + z + v + w + h", "x + z + v + w + h | g", "."])
def test_nested_models_share_a_root(right):
    frame = wide_frame(24, 40) if right == "." else random_frame()
    scores = []
    for is_on in (True, False):
        with forcing(is_on, "nested models"):
            options = {"method": "forward", "criterion": "cv", "one_se": True, "max_df": 8}
            scores.append(frame.reg.select(f"y ~ {right}", **options).path.cv_mse)
    close(*scores)
