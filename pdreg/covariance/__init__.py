"""The covariance of the coefficients, with one class for each way of estimating it.

A robust covariance is a sandwich, `B M B`, of the bread `B = inv(X'WX)` and a meat `M` of summed
scores. In whitened coordinates the bread is the identity, so an estimator has only to find its
meat. `estimator.py` says what else it declares, and `choice.py` lists them by name.
"""

from pdreg.covariance.absorbed import widened
from pdreg.covariance.autocorrelated import Autocorrelated
from pdreg.covariance.choice import CovarianceOptions, CovType, choose_estimator
from pdreg.covariance.clustered import Clustered
from pdreg.covariance.estimator import Classical, Estimator
from pdreg.covariance.matrix import Covariance, Wald
from pdreg.covariance.two_way import TwoWay
from pdreg.covariance.visible import visibility

__all__ = [
    "Autocorrelated",
    "Classical",
    "Clustered",
    "CovType",
    "Covariance",
    "CovarianceOptions",
    "Estimator",
    "TwoWay",
    "Wald",
    "choose_estimator",
    "visibility",
    "widened",
]
