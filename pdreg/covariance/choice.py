"""From the options of a fit to its covariance estimator."""

from typing import Literal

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


def choose_estimator(cov_type: object, cluster_column: str | None) -> Estimator:
    if cov_type is None:
        return (
            ESTIMATORS["classical"] if cluster_column is None else Clustered("CR1", cluster_column)
        )
    if isinstance(cov_type, str) and cov_type.lower() in ("cluster", "cr1"):
        raise PdregError(
            "For clustered errors, name the clusters with cluster=, without cov_type=."
        )
    name = check_choice("cov_type", cov_type, list(ESTIMATORS))
    if cluster_column is not None:
        raise PdregError("cluster= sets the covariance itself (CR1). Leave cov_type= out.")
    return ESTIMATORS[name]
