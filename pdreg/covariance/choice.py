"""From the options of a fit to its covariance estimator."""

from typing import Literal, NamedTuple, get_args

from pdreg.covariance.autocorrelated import Autocorrelated
from pdreg.covariance.bias_reduced import BiasReduced
from pdreg.covariance.estimator import Classical, Estimator
from pdreg.covariance.heteroskedastic import Heteroskedastic
from pdreg.covariance.jackknife import Jackknife
from pdreg.covariance.one_way import OneWay
from pdreg.covariance.two_way import TwoWay
from pdreg.errors import PdregError
from pdreg.options import check_choice, check_count

CovType = Literal["classical", "HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "HAC"]
ESTIMATORS: dict[str, Estimator] = {
    "classical": Classical(),
    "HC0": Heteroskedastic("HC0"),
    "HC1": Heteroskedastic("HC1"),
    "HC2": Heteroskedastic("HC2"),
    "HC3": Heteroskedastic("HC3"),
}
FOR_ONE_CLUSTERING = {"CR2": BiasReduced, "CR3": Jackknife}


class CovarianceOptions(NamedTuple):
    cov_type: object = None
    clusters: tuple[str, ...] = ()  # a column for each way of clustering
    time: str | None = None  # its column
    lags: object = None


def choose_estimator(options: CovarianceOptions) -> Estimator:
    cov_type, clusters, time, lags = options
    if isinstance(cov_type, str) and cov_type.lower() in ("cluster", "cr1"):
        raise PdregError(
            "For clustered errors, name the clusters with cluster=, without cov_type=."
        )
    name = None if cov_type is None else check_choice("cov_type", cov_type, get_args(CovType))
    if lags is not None and name != "HAC":
        raise PdregError(
            "lags= belongs to cov_type='HAC'. Add that, or write lag(x) for a lagged predictor."
        )
    if clusters:
        return _clustered(name, clusters)
    if name in FOR_ONE_CLUSTERING:
        raise PdregError(f"cov_type={name!r} needs clusters. Name them with cluster=.")
    if name == "HAC":
        return Autocorrelated("HAC", time, None if lags is None else check_count("lags", lags, 0))
    return ESTIMATORS[name or "classical"]


def _clustered(name: str | None, clusters: tuple[str, ...]) -> Estimator:
    if name is not None and name not in FOR_ONE_CLUSTERING:
        raise PdregError(
            "cluster= sets the covariance itself (CR1). Leave cov_type= out, or use 'CR2' or 'CR3'."
        )
    first, *others = clusters
    if not others:
        return OneWay("CR1", first) if name is None else FOR_ONE_CLUSTERING[name](name, first)
    if len(others) > 1:
        raise PdregError(f"cluster= takes one or two ways of clustering, not {len(clusters)}.")
    if name is not None:
        raise PdregError(
            f"cov_type={name!r} is not defined for two-way clusters. Leave it out, or cluster by "
            "one column."
        )
    return TwoWay("CR1", first, second_column=others[0])
