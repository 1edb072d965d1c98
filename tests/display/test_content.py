"""Results as text and as HTML."""

import html

from tests.display.results import NASTY, all_results, with_nasty_names
from tests.support import random_frame


def test_text_fits_and_html_is_escaped(data):
    for result in all_results(with_nasty_names(data)):
        assert max(map(len, repr(result).splitlines())) <= 80
        assert "\x1b" not in repr(result)
        assert "<img" not in result._repr_html_()
        assert html.escape(NASTY) in result._repr_html_()


def test_a_summary_reads_like_a_textbook(penguins):
    fit = penguins.reg.fit("log(body_mass_g) ~ flipper_length_mm", cov_type="HC3")
    assert str(fit) == str(fit.summary())
    for phrase in [
        "Explains 74.3%",
        "2 rows dropped",
        "scale of log(body_mass_g)",
        "HC3",
        "<0.001",
        "Residual (RSS)",
    ]:
        assert phrase in str(fit)
        assert html.escape(phrase) in fit._repr_html_()


def test_500_coefficients():
    text = str(random_frame(2000, levels=500).reg.fit("y ~ g"))
    assert len(text.splitlines()) < 60
    assert "tidy() has them all" in text
