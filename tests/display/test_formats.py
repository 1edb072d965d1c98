"""Numbers as text."""

import numpy as np

from pdreg.display.formats import number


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
