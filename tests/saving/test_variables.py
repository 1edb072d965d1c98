"""What a saved formula may use, at `save` and in a file that was edited."""

import enum
import os

import numpy as np
import patsy
import pytest

import pdreg
from pdreg.formula.registry import BUILT_IN
from pdreg.formula.trusted import FUNCTIONS
from tests.saving.support import facts_in, frame_of, write_with_checksum

FRAME = frame_of()


def bend(x, knee=4):
    return np.maximum(x - knee, 0)


def test_every_function_of_ours_can_be_saved():
    assert set(BUILT_IN) - set(FUNCTIONS) == {"Q", "np", "pd"}


def test_a_function_of_ones_own_comes_from_env_and_never_from_the_caller(tmp_path):
    fit = FRAME.reg.fit("y ~ center(bend(x, knee=3))")
    fit.save(tmp_path / "fit.json")
    with pytest.raises(pdreg.PdregError, match=r"uses 'bend'.*env=\{'bend'"):
        pdreg.load(tmp_path / "fit.json")
    loaded = pdreg.load(tmp_path / "fit.json", env={"bend": bend})
    assert np.allclose(loaded.predict(FRAME), fit.fitted)


def test_ours_and_the_users_log_are_never_swapped(tmp_path):
    FRAME.reg.fit("y ~ log(x)", env={"log": bend}).save(tmp_path / "own.json")
    with pytest.raises(pdreg.PdregError, match="uses 'log'"):
        pdreg.load(tmp_path / "own.json")
    fit = FRAME.reg.fit("y ~ log(x + k)", env={"k": 2})
    fit.save(tmp_path / "ours.json")
    loaded = pdreg.load(tmp_path / "ours.json", env={"log": bend, "k": 5})
    assert np.allclose(loaded.predict(FRAME), fit.fitted)


@pytest.mark.parametrize(
    "term",
    [
        "x.apply(lambda v: v * v)",
        "I([v * v for v in x])",
        "np.sinc(x)",
        "numpy.log(x)",
        "bs(x, knots=np.linspace(3, 6, 2))",
        "I(x * len('abc'))",
        "g.str.contains('(a+)+$')",
    ],
)
@pytest.mark.filterwarnings("ignore:This pattern")
def test_what_could_not_be_loaded_is_refused_at_save(term, tmp_path):
    fit = FRAME.reg.fit(f"y ~ {term}", env={"numpy": np})
    with pytest.raises(pdreg.PdregError, match=r"cannot be saved.*Compute it as a column.*env="):
        fit.save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())


def test_other_refusals_at_save(tmp_path):
    colour = enum.Enum("Colour", "a b c")
    frame = FRAME.assign(colour=FRAME.g.map(colour.__getitem__))
    env = {"own": patsy.stateful_transform(patsy.state.Center), "all_z": FRAME.z}
    for term, message in [
        ("C(colour)", r"in C\(colour\), .* type Colour.*astype\(str\)"),
        ("own(x)", "stateful transform of your own"),
        ("n.map(all_z)", "holds the data's rows"),
        ("I(x - x.mean())", "other rows"),
    ]:
        with pytest.raises(pdreg.PdregError, match=message):
            frame.reg.fit(f"y ~ {term}", env=env).save(tmp_path / "fit.json")


@pytest.mark.parametrize(
    "expression",
    [
        "I(x + open('made', 'w').write('1'))",
        "I(x + __import__('os').getpid())",
        "I(x + eval('1'))",
        "x.to_csv('made')",
        "x.pipe(np.save)",
        "x.map(np.load)",
        "np.save('made', x)",
        "np.log(x, x)",
        "np.log(x, out=x)",
        "np.log(*[x, x])",
        "pd.read_pickle(g)",
        "pd.eval(g)",
        "x.__class__",
        "x.values.tofile('made')",
        "np.log.__call__(x)",
        "I(x + np.f2py)",
        "I(f'{x}')",
        "I((lambda: x)())",
        "I(x + 9**9**9)",
        "I(x + abs(9)**abs(9**9))",
        "I(x + (1 << 10**10))",
        "I(g * 10**9)",
        "I(x.map({1: [0], 2: [0]}) * 10**9)",
        "I(x.replace({1: [0]}) * 10**9)",
        "I(g + g)",
        pytest.param(f"np.where(x > 0, '{'a' * 2000}', g)", id="long text"),
        "I(x.astype(str) * 10**9)",
        "I(np.where(x > 0, 'a', 'b') * 10**9)",
        "I(np.where(x > 0, 10**30, 2) ** 10**9)",
        "I('%999999999d' % x)",
        "C(g, levels=[0] * 10**10)",
        "x.astype('U999999999')",
        "g.str.repeat(10**9)",
        "round(x, -10**9)",
        "pd.cut(x, 10**9)",
        "x.fillna(0, inplace=True)",
        "I(x.values[:, None] * x)",
        "I(poly(x, 1) * x)",
        "cr(poly(x, 9999), df=9999)",
        "I(x > pd.Timestamp('2020', tz='dateutil/../made'))",
    ],
)
def test_an_edited_formula_is_refused_unrun(expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "fit.json"
    FRAME.reg.fit("y ~ I(x * (g == 'a'))").save(path)
    facts = facts_in(path)
    facts["variables"][1]["expression"] = expression
    with pytest.raises(pdreg.PdregError, match="which is not allowed"):
        pdreg.load(write_with_checksum(path, facts))
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_cannot_name_a_builtin_as_the_callers(tmp_path):
    path = tmp_path / "fit.json"
    FRAME.reg.fit("y ~ bend(x)").save(path)
    facts = facts_in(path)
    facts["variables"][1] |= {"expression": "print(x)", "env": ["print"]}
    with pytest.raises(pdreg.PdregError, match="uses 'print'"):
        pdreg.load(write_with_checksum(path, facts), env={"bend": bend})


def test_an_edited_degree_stays_within_the_limit(tmp_path):
    path = tmp_path / "fit.json"
    FRAME.reg.fit("y ~ poly(x, k, raw=True)", env={"k": 2}).save(path)
    facts = facts_in(path)
    facts["variables"][1]["parameters"]["k"] = 10**10
    with pytest.raises(pdreg.PdregError, match="past the limit"):
        pdreg.load(write_with_checksum(path, facts)).predict(FRAME)


def test_an_edited_fill_cannot_make_text_to_repeat(tmp_path):
    path = tmp_path / "fit.json"
    FRAME.reg.fit("y ~ I(impute(gappy) * 10**9)").save(path)
    facts = facts_in(path)
    facts["variables"][1]["learned"][0]["label"] = "a"
    with pytest.raises(pdreg.PdregError, match="which is not allowed"):
        pdreg.load(write_with_checksum(path, facts))


@pytest.mark.parametrize(
    "term",
    [
        "I(x - at[0])",
        "I((day - pd.Timestamp('2020-01-01')).dt.days / 365.25)",
        "I(day + pd.Timedelta(days=3) > '2021-01-01')",
        "np.clip(x, 2, 8) + x.clip(upper=7).round(1) + abs(z)",
        "np.interp(x, [0, 5, 10], np.array([0, 1, 0]))",
        "C(np.digitize(x, at))",
        "x.where(x.between(2, 8) & ~gappy.isna(), 0)",
        "rare.str[0] + h.str.contains('u|w')",
        "g.replace({'a': 'b'}) + n.astype(str) + I((z > 0).astype(int))",
        "C(g, Treatment(reference='b'), levels=['c', 'b', 'a'])",
        "pd.Categorical(g, categories=['c', 'b', 'a'])",
        "I(Q('x') ^ 2 % 3) + I(impute(gappy, 'mean') * x)",
    ],
)
def test_everyday_expressions_load(term, tmp_path):
    fit = FRAME.reg.fit(f"y ~ {term}", env={"at": [3, 6]})
    fit.save(tmp_path / "fit.json")
    assert np.allclose(pdreg.load(tmp_path / "fit.json").predict(FRAME), fit.fitted)


def test_a_computed_integer_cannot_grow_without_end(tmp_path):
    path = tmp_path / "fit.json"
    FRAME.reg.fit("y ~ I(x + 1)").save(path)
    facts = facts_in(path)
    text = "I(x + np.power(round(1e+300), 1000000))"
    facts["variables"][1]["expression"] = facts["names"][1] = text
    with pytest.raises(pdreg.PdregError, match="Overflow"):
        pdreg.load(write_with_checksum(path, facts)).predict(FRAME)


@pytest.mark.parametrize(
    ("term", "edit"),
    [
        ("bs(x, df=4)", lambda own: own["learned"][0].update(degree=9_900)),
        ("ns(x, df=3)", lambda own: own["learned"][0].update(knots=np.r_[2:8:9000j].tolist())),
        ("cr(x, df=3)", lambda own: own["learned"][0].update(knots=np.r_[2:8:9000j].tolist())),
        ("cr(x, df=3)", lambda own: own["learned"][0].update(constraints=[[]] * 9_000)),
        ("cr(x, df=3)", lambda own: own["learned"][0].update(constraints=[[1] * 9_000])),
        ("ns(x, df=3)", lambda own: own.update(width=9_000)),
        ("C(g, Poly)", lambda own: own.update(levels=[*range(9_000)], counts=[1] * 9_000)),
    ],
)
def test_nothing_is_made_wider_than_the_coefficients(term, edit, tmp_path):
    path = tmp_path / "fit.json"
    FRAME.reg.fit(f"y ~ 0 + {term}").save(path)
    facts = facts_in(path)
    edit(facts["variables"][1])
    with pytest.raises(pdreg.PdregError, match=r"\.(knots|constraints|width|levels) is not"):
        pdreg.load(write_with_checksum(path, facts))


@pytest.mark.parametrize(("place", "edit"), [(0, "log(.) ~ ."), (1, ". ~ . + x")])
def test_an_update_never_gives_a_files_text_the_callers_names(place, edit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "fit.json"
    FRAME.assign(os=FRAME.w).reg.fit("I(y + os) ~ I(z + os)").save(path)
    facts = facts_in(path)
    kept = "yz"[place]
    text = f"{kept} + log(os.replace('fit.json', 'moved').isna() + {kept})"
    facts["variables"][place]["expression"] = text
    facts["variables"][1 - place] |= {"expression": "yz"[1 - place], "columns": ["yz"[1 - place]]}
    facts["names"][1] = facts["variables"][1]["expression"]
    loaded = pdreg.load(write_with_checksum(path, facts))
    with pytest.raises(pdreg.PdregError, match="'os'"):
        loaded.update(edit, data=FRAME, env={"os": os})
    assert list(tmp_path.iterdir()) == [path]


def test_a_dot_keeps_the_values_of_its_names():
    fit = FRAME.reg.fit("I(y + k) ~ bend(x)", env={"k": 5, "bend": bend})
    updated = fit.update("log(.) ~ . + I(z * m)", env={"k": 99, "m": 2})
    assert np.allclose(updated.coef, FRAME.reg.fit("log(y + 5) ~ bend(x) + I(z * 2)").coef)
