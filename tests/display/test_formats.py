"""Numbers as text."""

import numpy as np
import pytest

from pdreg.display.formats import decimals, decimals_below_one, number


def test_numbers():
    values = [0, 1234567.8, 12.3456, 0.00123456, 9.99999, -1.5e-9, np.nan]
    assert list(map(number, values)) == [
        "0",
        "1,234,568",
        "12.35",
        "0.001235",
        "10.00",
        "-1.500e-09",
        "NaN",
    ]


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (-1234.5678, 3, "-1,234.568"),
        (-0.0, 2, "0.00"),
        (0.0006, 3, "0.001"),
        (-0.00043, 3, "-0.00043"),
        (0.0000999, 3, "0.00010"),
        (0.5, 0, "0.50"),
        (4.26e-17, 3, "4.3e-17"),
        (float("nan"), 3, "NaN"),
    ],
)
def test_decimals(value, digits, text):
    assert decimals(digits)(value) == text


def test_an_r2_gets_decimals_where_it_would_show_as_one():
    shown = map(decimals_below_one(2), [0.5, 0.9996, 1 - 1e-12, 1.0, float("nan")])
    assert list(shown) == ["0.50", "0.9996", ">0.999999", "1.00", "NaN"]
