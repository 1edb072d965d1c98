"""Each way to `A A'`, whichever this processor would take."""

import numpy as np
import pytest

from pdreg.linalg.products import by_vector, in_pieces, row_products


@pytest.mark.parametrize("way", [row_products, by_vector, in_pieces])
@pytest.mark.parametrize("height", [2, 8, 9, 10, 17, 64])
@pytest.mark.parametrize("rows", [0, 5, 512, 7_001])
def test_whole_numbers_give_the_exact_products(way, height, rows):
    whole = np.random.default_rng(0).integers(-999, 999, (height, rows))
    assert np.array_equal(way(whole.astype(float)), whole @ whole.T)
    assert np.array_equal(way(np.asfortranarray(whole, float)), whole @ whole.T)


@pytest.mark.parametrize("way", [by_vector, in_pieces])
@pytest.mark.parametrize("place", [(0, 3), (5, 600), (11, 1_099)])
def test_a_gap_shows_on_the_diagonal(way, place):
    matrix = np.zeros((12, 1_100))
    matrix[place] = np.nan
    assert np.flatnonzero(np.isnan(way(matrix).diagonal())).tolist() == [place[0]]
