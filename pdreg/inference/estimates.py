"""What every summary shows: standard errors, the overall F test and the statistics of fit.

Each function serves one fit, or a stack of groups along a leading axis.
"""

import numpy as np

from pdreg.arrays import Floats, Numbers, as_column
from pdreg.covariance import Covariance, Wald
from pdreg.errors import quiet
from pdreg.inference.distributions import f_pvalue
from pdreg.linalg import Solution, SumsOfSquares, coefficient_vectors

_FROM_SUMS = (
    *("df_model", "df_resid", "rss", "ess", "tss", "r2", "adj_r2", "sigma", "rmse"),
    *("loglik", "aic", "bic"),
)


def standard_errors(solution: Solution, covariance: Covariance) -> Floats:
    """Of the coefficients: shape (..., columns)."""
    errors: Floats
    if covariance.is_classical:
        errors = solution.unit_errors() * as_column(covariance.sigma)
    else:
        errors = covariance.standard_errors(coefficient_vectors(solution))
    if solution.rank < len(solution.is_aliased):
        errors[..., solution.is_aliased] = np.nan
    return errors


def coefficient_df(solution: Solution, covariance: Covariance) -> Numbers:
    """The degrees of freedom of their t tests: what broadcasts to (..., columns)."""
    if covariance.satterthwaite is None:  # whitening every coefficient would be wasted
        return as_column(covariance.df)
    return covariance.degrees_of_freedom(coefficient_vectors(solution))


def overall_test(solution: Solution, covariance: Covariance) -> Wald:
    """Of the hypothesis that every slope is 0: along all the design but the constant."""
    if covariance.is_classical:
        return Wald(solution.sums.f_value, covariance.df)
    return _robust_overall_test(solution, covariance)


@quiet
def _robust_overall_test(solution: Solution, covariance: Covariance) -> Wald:
    sums = solution.sums
    if not covariance.can_test(int(sums.df_slopes)):
        return Wald(np.nan * sums.nobs, covariance.df)
    constants = solution.rank - int(sums.df_slopes)  # none, if absorbed effects have taken it
    return covariance.wald_beside(solution.constant[..., None][..., :constants], solution.effects())


def glance_columns(
    sums: SumsOfSquares,
    n_dropped: Numbers,
    f_value: Numbers,
    df_tests: Numbers,
    n_clusters: Numbers,
) -> dict[str, Numbers]:
    return {
        "nobs": sums.nobs,
        "n_dropped": n_dropped,
        **{name: getattr(sums, name) for name in _FROM_SUMS},
        "f_value": f_value,
        "f_pvalue": f_pvalue(f_value, sums.df_slopes, df_tests),
        "within_r2": sums.within_r2,
        "n_clusters": n_clusters,
        "aicc": sums.aicc,
    }
