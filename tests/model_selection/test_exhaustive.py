"""The exact search: its budget, what it says of itself, and designs that once misled it."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import pdreg
from pdreg.model_selection import tolerances
from tests.support import close, forcing, r_data, random_frame, refitted

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


def tangled(seed=0, rows=60, terms=12):
    """So correlated, with effects of both signs, that stepwise searches go astray."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(rows, terms)) @ rng.normal(size=(terms, terms))
    response = columns[:, :4] @ [1, -1, 1, -1] + rng.normal(0, 4, rows)
    return pd.DataFrame(columns).add_prefix("x").assign(y=response)


def fit_of(frame, terms, start="y ~ 1", **options):
    return frame.reg.fit(" + ".join([start, *terms]), **options)


def with_large_factors():
    """Of 130 and 150 levels, many of them with one row; and one with a level for each row."""
    frame, rng = random_frame(260), np.random.default_rng(0)
    code, pair = rng.permutation([*range(130), *rng.integers(130, size=130)]), frame.index % 150
    return frame.assign(
        g=pd.Categorical(code),
        pair=pd.Categorical(pair),
        id=pd.Categorical(frame.index),
        nest=pd.Categorical(code % 3),
        per_level=code**2,
        y=frame.y + code % 7 * 3 + pair % 5,
    )


def test_a_search_says_whether_it_is_exact(data):
    for method, is_exact in {"auto": True, "best": True, "forward": False}.items():
        for criterion in ("bic", "cv"):
            chosen = data.reg.select("y ~ x + z + v + g", method=method, criterion=criterion)
            assert chosen.exact is chosen.exact_path is is_exact
            for text in (str(chosen), chosen._repr_html_()):
                assert ("exact best subsets" if is_exact else "(not exact)") in text
                assert "budget" not in text


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_without_a_budget_it_is_no_worse_than_stepwise(monkeypatch, tmp_path, criterion):
    monkeypatch.setattr(tolerances, "BUDGET", 0)
    frame = tangled(terms=24)
    found = {
        method: frame.reg.select("y ~ .", method=method, criterion=criterion)
        for method in ("auto", "best", "forward", "backward")
    }
    rss = pd.DataFrame({method: own.path.rss for method, own in found.items()})
    assert (rss.auto <= rss[["forward", "backward"]].min(axis=1) * (1 + 1e-10)).all()
    assert (rss.best < rss.auto * 0.999).any()
    assert found["best"].exact
    assert found["best"].exact_path

    chosen = found["auto"]
    chosen.save(tmp_path / "chosen.json")
    loaded = pdreg.load(tmp_path / "chosen.json")
    for own in (chosen, loaded, frame.reg.compare({"it": loaded}).fits["it"]):
        assert (own.exact, own.exact_path, own.terms) == (False, False, chosen.terms)
        for text in (" ".join(str(own).split()), own._repr_html_()):
            assert "(not exact)" in text
            assert "A better model may exist" in text
    cv, search = chosen.cv(3), partial(pdreg.select, formula="y ~ .", criterion=criterion)
    close(cv.predictions, refitted(frame, cv.fold_ids, search))


def test_a_choice_can_be_exact_when_its_path_is_not(monkeypatch, tmp_path):
    monkeypatch.setattr(tolerances, "BUDGET", tolerances.BUDGET / 20)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 30))).add_prefix("x")
    chosen = frame.assign(y=frame.sum(axis=1) + rng.normal(size=500)).reg.select("y ~ .")
    chosen.save(tmp_path / "chosen.json")
    for own in (chosen, pdreg.load(tmp_path / "chosen.json")):
        assert (own.df_model, own.exact, own.exact_path) == (30, True, False)
        assert "other sizes may have better models" in " ".join(str(own).split())


def test_a_choice_by_cv_is_exact_only_if_every_fold_is(monkeypatch):
    frame, seen = tangled(terms=20), set()
    for budget in np.geomspace(1e6, 1e8, 15):
        monkeypatch.setattr(tolerances, "BUDGET", budget)
        chosen = frame.reg.select("y ~ .", criterion="cv", k=3)
        folds = frame.reg.fit("y ~ x0").cv(3).fold_ids
        inner = [frame[folds != fold].reg.select("y ~ .", criterion="cv", k=2) for fold in range(3)]
        assert chosen.exact == all(own.exact_path for own in (chosen, *inner))
        seen.add((chosen.exact, chosen.exact_path))
        if chosen.exact:
            break
    assert seen == {(False, False), (False, True), (True, True)}


@pytest.mark.parametrize("criterion", ["bic", "aic", "aicc", "adj_r2"])
@pytest.mark.parametrize("seed", range(3))
def test_a_fold_finds_the_choice_without_the_whole_path(criterion, seed):
    frame = tangled(seed, rows=24)

    def best_of_path(rows):
        path = rows.reg.select("y ~ .", method="best", criterion="cv", k=2).path
        size = path.adj_r2.idxmax() if criterion == "adj_r2" else path[criterion].idxmin()
        return fit_of(rows, path.terms[size])

    cv = frame.reg.select("y ~ .", criterion=criterion, max_df=100).cv(3)
    close(cv.predictions, refitted(frame, cv.fold_ids, best_of_path))


@pytest.mark.parametrize(
    ("right", "keep"),
    [
        ("1 + x + g + h + z", []),
        ("1 + x + nest + g + per_level + h", []),  # aliased by the large factor, before and after
        ("1 + x + nest + g + h", ["g"]),
        ("0 + g + x + h + z", []),
    ],
)
@pytest.mark.parametrize("as_branches", [True, False])
def test_a_factor_of_many_levels_against_brute_force(right, keep, as_branches):
    frame = random_frame(90, levels=30)
    code = frame.g.str[1:].astype(int)
    frame = frame.assign(nest=(code % 3).astype(str), per_level=code**2, y=frame.y + code % 7)
    constant, *terms = right.split(" + ")
    subsets = (own for size in range(len(terms) + 1) for own in combinations(terms, size))
    fits = [
        fit_of(frame, own, f"y ~ {constant}", weights="w")
        for own in subsets
        if set(keep) <= set(own) and (own or constant == "1")
    ]
    for method in ("auto", "forward", "backward"):
        with forcing(as_branches, "a branch for a large factor"):
            chosen = frame.reg.select(f"y ~ {right}", keep=keep, weights="w", method=method)
        for size, row in chosen.path.iterrows():
            fit = fit_of(frame, row.terms, f"y ~ {constant}", weights="w")
            close([size, row.rss], [fit.df_model, fit.rss])
            if method == "auto" and constant == "1":
                close(row.rss, min(own.rss for own in fits if own.df_model == size))
        if method == "auto":
            close(chosen.bic, min(own.bic for own in fits))


@pytest.mark.parametrize("keep", [[], ["g"]])
def test_several_large_factors_against_brute_force(keep):
    frame, terms = with_large_factors(), ["x", "nest", "g", "id", "pair"]
    subsets = (own for size in range(len(terms) + 1) for own in combinations(terms, size))
    fits = [fit_of(frame, own) for own in subsets if set(keep) <= set(own)]
    best = pd.Series([fit.rss for fit in fits]).groupby([fit.df_model for fit in fits]).min()
    search = partial(frame.reg.select, f"y ~ {' + '.join(terms)}", keep=keep)
    assert search().exact_path
    close(search().path.rss, best[best.index < len(frame) - 1])
    for method in ("forward", "backward"):
        with forcing(False, "a branch for a large factor"):
            expected = search(method=method).path
        assert search(method=method).path.terms.to_dict() == expected.terms.to_dict()


@pytest.mark.parametrize("options", [{"criterion": "aic"}, {"criterion": "cv", "k": 2}])
def test_folds_repeat_a_search_among_large_factors(options):
    frame = with_large_factors()
    search = partial(pdreg.select, formula="y ~ x + g + z + pair", **options)
    cv = search(frame).cv(2)
    with forcing(False, "a branch for a large factor"):
        close(cv.predictions, refitted(frame, cv.fold_ids, search), 1e-7)


@pytest.mark.parametrize("method", ["auto", "forward", "backward"])
def test_aliased_columns_beside_nearly_aliased_ones(method):
    # The differences of logarithms are exact, and that of the shares only to seven digits.
    votes = r_data("wooldridge", "vote2").dropna()
    chosen = votes.reg.select("district ~ .", method=method)
    for size, row in chosen.path.iterrows():
        fit = fit_of(votes, row.terms, "district ~ 1")
        close([size, row.rss], [fit.df_model, fit.rss], rtol=1e-7)


def test_baseball_is_searched_whole():
    players = r_data("vcd", "Baseball").drop(columns=["name1", "name2"])
    chosen = players.reg.select("sal87 ~ .")
    assert (chosen.exact, chosen.exact_path) == (True, True)
    assert chosen.terms == ["atbat86", "hits86", "walks86", "rbi", "div86", "outs86"]  # as Hitters
