"""From the options of a fit to its covariance estimator."""

from typing import Literal, NamedTuple

from pdreg.covariance.clustered import Clustered
from pdreg.covariance.estimator import Estimator
from pdreg.covariance.heteroskedastic import Heteroskedastic
from pdreg.errors import PdregError
from pdreg.options import check_choice

CovType = Literal["classical", "HC0", "HC1", "HC2", "HC3"]
ESTIMATORS = {
    "classical": Estimator("classical"),
    "HC0": Heteroskedastic("HC0"),
    "HC1": Heteroskedastic("HC1"),
    "HC2": Heteroskedastic("HC2"),
    "HC3": Heteroskedastic("HC3"),
}


class CovarianceOptions(NamedTuple):
    cov_type: object = None
    clusters: tuple[str, ...] = ()  # a column for each way of clustering
    time: str | None = None  # its column
    lags: object = None


def choose_estimator(options: CovarianceOptions) -> Estimator:
    cov_type, clusters = options.cov_type, options.clusters
    if cov_type is None:
        return Clustered("CR1", *clusters) if clusters else ESTIMATORS["classical"]
    if isinstance(cov_type, str) and cov_type.lower() in ("cluster", "cr1"):
        raise PdregError(
            "For clustered errors, name the clusters with cluster=, without cov_type=."
        )
    name = check_choice("cov_type", cov_type, list(ESTIMATORS))
    if clusters:
        raise PdregError("cluster= sets the covariance itself (CR1). Leave cov_type= out.")
    return ESTIMATORS[name]
