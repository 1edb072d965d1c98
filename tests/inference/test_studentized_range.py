import math

import numpy as np
import pytest
from scipy import stats

from pdreg.inference.studentized_range import quantile, upper_tail
from tests.support import close

DEGREES = [1, 2.5, 12, 150, 5_000]


@pytest.mark.parametrize("df", DEGREES)
@pytest.mark.parametrize("means", [3, 20, 400])
def test_against_scipy(means, df):
    q = np.array([0.3, 3.0, 5.5, 8.0])
    close(upper_tail(q, means, df), stats.studentized_range.sf(q, means, df), 1e-8, 1e-10)
    close(stats.studentized_range.cdf(quantile(0.9, means, df), means, df), 0.9, 1e-8)


@pytest.mark.parametrize("df", [*DEGREES, 1e8])
def test_two_means_give_students_t_far_into_the_tail(df):
    q = np.geomspace(1e-3, 40, 3_000)
    close(upper_tail(q, 2, df), 2 * stats.t.sf(q / math.sqrt(2), df), 1e-10, 0)


def test_far_in_the_tail_only_one_pair_differs_so_much():
    q = np.array([25.0, 40.0])
    close(upper_tail(q, 10, 1e6), 45 * 2 * stats.t.sf(q / math.sqrt(2), 1e6), 1e-10, 0)


def test_the_ends():
    with np.errstate(all="ignore"):
        close(upper_tail(np.array([0, 1e200, np.inf]), 5, 10), [1, 0, 0], 1e-12, 0)
