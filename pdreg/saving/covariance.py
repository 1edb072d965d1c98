"""A fit's options, and the covariance of its coefficients in the decomposition's coordinates."""

from dataclasses import replace
from typing import get_args

from pdreg.covariance import (
    Autocorrelated,
    Clustered,
    Covariance,
    CovarianceOptions,
    CovType,
    TwoWay,
    choose_estimator,
)
from pdreg.covariance.pooled import PooledSatterthwaite
from pdreg.covariance.satterthwaite import Satterthwaite
from pdreg.linalg import as_sparse
from pdreg.model import ONE_COLUMN_OPTIONS, Options
from pdreg.options import Missing
from pdreg.saving.fields import Facts, Fields, marked, sparse, spelled


def options_facts(options: Options) -> Facts:
    asked, estimator = options.asked, options.estimator
    counts = [estimator.count] if isinstance(estimator, Clustered | Autocorrelated) else []
    if isinstance(estimator, TwoWay):
        counts.append(estimator.second_count)
    return {
        **{option: getattr(options, option) for option in ONE_COLUMN_OPTIONS},
        "missing": options.missing,
        "cov_type": asked.cov_type,
        "cluster": list(asked.clusters),
        "lags": estimator.given_lags if isinstance(estimator, Autocorrelated) else None,
        "counts": [int(count) for count in counts],
    }


def read_options(fields: Fields) -> Options:
    columns = {option: fields.text_or_none(option) for option in ONE_COLUMN_OPTIONS}
    asked = CovarianceOptions(
        cov_type=fields.choice("cov_type", (None, *get_args(CovType))),
        clusters=fields.texts("cluster"),
        time=columns["time"],
        lags=fields.count("lags") if fields.has("lags") else None,
    )
    estimator = choose_estimator(asked)
    if isinstance(estimator, TwoWay):
        first, second = fields.counts("counts", 2).tolist()
        estimator = replace(estimator, count=first, second_count=second)
    elif isinstance(estimator, Clustered | Autocorrelated):
        estimator = replace(estimator, count=int(fields.counts("counts", 1)[0]))
    return Options(estimator, fields.choice("missing", get_args(Missing)), asked=asked, **columns)


def covariance_facts(covariance: Covariance) -> Facts:
    covariance, robust = covariance.written_out(), None
    if covariance.root is not None:
        robust = {
            "root": sparse(as_sparse(covariance.root)),
            "rounding": spelled(covariance.noise),
            "visible": None
            if covariance.visible is None
            else sparse(as_sparse(covariance.visible)),
            "most_constraints": spelled(covariance.most_constraints),
            "regular": bool(covariance.is_regular),
            "repaired": covariance.is_repaired,
            "satterthwaite": covariance.satterthwaite and _df_facts(covariance.satterthwaite),
        }
    return {
        "sigma": spelled(covariance.sigma),
        "df": spelled(covariance.df),
        "n_clusters": int(covariance.n_clusters),
        "notes": list(covariance.notes),
        "robust": robust,
    }


def read_covariance(fields: Fields, rank: int) -> Covariance:
    sigma, df = (fields.size(name, finite=False) for name in ("sigma", "df"))
    covariance = Covariance(
        sigma, df, notes=fields.texts("notes"), n_clusters=fields.count("n_clusters")
    )
    if not fields.has("robust"):
        return covariance
    part = fields.part("robust")
    visible = part.sparse("visible", rank, None).toarray() if part.has("visible") else None
    size = rank if visible is None else visible.shape[1]
    part.require(size <= rank, "visible", "as narrow as the rank")
    root = part.sparse("root", None, size).toarray()
    part.require(size <= len(root), "root", "as tall as it is wide")
    return replace(
        covariance,
        root=root,
        noise=part.floats("rounding", size),
        visible=visible,
        most_constraints=part.size("most_constraints", finite=False),
        is_regular=part.flag("regular"),
        is_repaired=part.flag("repaired"),
        satterthwaite=_read_df(part.part("satterthwaite"), size)
        if part.has("satterthwaite")
        else None,
    )


def _df_facts(own: Satterthwaite | PooledSatterthwaite) -> Facts:
    """In the smaller of two forms, so that many clusters take no more room than a few."""
    if isinstance(own, Satterthwaite):
        if own.variances.size + own.loadings.size <= own.variances.shape[-1] ** 4:
            return {
                "form": "by cluster",
                "variances": spelled(own.variances),
                "loadings": spelled(own.loadings),
                "core": spelled(own.core),
                "dominant": marked(own.is_dominant),
            }
        own = PooledSatterthwaite.of(own)
    return {"form": "pooled", "variance": spelled(own.variance), "products": spelled(own.form)}


def _read_df(fields: Fields, size: int) -> Satterthwaite | PooledSatterthwaite:
    if fields.choice("form", ("by cluster", "pooled")) == "pooled":
        variance = fields.floats("variance", size, size)
        return PooledSatterthwaite(variance, fields.floats("products", size**2, size**2))
    variances = fields.floats("variances", None, size, size)
    clusters, height = len(variances), len(fields.items("core"))
    return Satterthwaite(
        variances,
        fields.floats("loadings", clusters, height, size),
        fields.floats("core", height, height),
        fields.marks("dominant", clusters),
    )
