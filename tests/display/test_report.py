"""Text prints in any encoding, and lines up in any script."""

import re

import pytest
from wcwidth import width

from tests.display.results import all_results, with_nasty_names
from tests.support import warns_once


def test_our_own_text_is_ascii(data):
    for result in all_results(with_nasty_names(data)):
        assert str(result).isascii()


def test_a_warning_is_ascii_and_html_is_not(df):
    assert "R²" in df.reg.fit("y ~ x")._repr_html_()
    with warns_once(r"^[ -~]*constant[ -~]*$"):
        df.assign(y=1.0).reg.fit("y ~ x")


@pytest.mark.parametrize("name", ["年齢", "年齢" * 12, "年齢" * 30])
def test_wide_characters_line_up(df, name):
    text = str(df.rename(columns={"x": name}).reg.fit(f"y ~ {name} + z"))
    lines = text.split("\n\n")[1].splitlines()[1:]
    with_numbers = [line for line in lines if re.search(r"\d$", line)]
    assert len(with_numbers) == 3
    assert {width(line) for line in with_numbers} == {width(lines[1])}
    assert width(lines[1]) <= 80


def test_the_summary_shows_what_to_type_in_coef(df):
    fit = df.reg.fit("y ~ I(x^2) + C(h,Sum):z")
    shown = [re.split(r"\s{2,}", line)[0] for line in str(fit).split("\n\n")[1].splitlines()[3:]]
    assert shown == fit.coef.index.tolist()
