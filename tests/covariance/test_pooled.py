import numpy as np
import pytest

from pdreg.covariance.pooled import PooledSatterthwaite
from tests.saving.support import frame_of


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("outlier", [1, 1e4])
def test_it_gives_the_degrees_of_freedom_of_the_clusters_one_by_one(weights, outlier):
    frame = frame_of(600)
    frame.loc[[0, 7], ["x", "z"]] *= np.array([[outlier, 1], [1, outlier]])
    fit = frame.reg.fit("y ~ x + z + h", cluster="firm", cov_type="CR2", weights=weights)
    by_cluster = fit._model.covariance.satterthwaite
    assert by_cluster.is_dominant.any() == (outlier > 1)
    pooled = PooledSatterthwaite.of(by_cluster)
    vectors = np.vstack(
        [fit._model.solution.whiten(), np.random.default_rng(0).normal(size=(5, 4))]
    )
    assert np.allclose(pooled.of_each(vectors), by_cluster.of_each(vectors), rtol=1e-8)
    directions = np.linalg.qr(vectors[-3:].T)[0]
    expected = by_cluster.of_all(directions)
    assert np.isclose(pooled.of_all(directions), expected, rtol=1e-8)
    assert np.isclose(pooled.along(directions).of_all(np.eye(3)), expected, rtol=1e-8)
