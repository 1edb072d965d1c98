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
from pdreg.covariance.bordered import Blind, BorderedCovariance
from pdreg.covariance.pooled import PooledSatterthwaite
from pdreg.covariance.rooted import RootedSatterthwaite
from pdreg.covariance.satterthwaite import Satterthwaite
from pdreg.linalg import BorderedProducts, LevelMatrix, Whitening, as_sparse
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
    robust = by_level = None
    if isinstance(covariance, BorderedCovariance):
        by_level = _by_level_facts(covariance)
    elif not covariance.is_classical:
        robust = _robust_facts(covariance.written_out())
    return {
        "sigma": spelled(covariance.sigma),
        "df": spelled(covariance.df),
        "n_clusters": int(covariance.n_clusters),
        "notes": list(covariance.notes),
        "robust": robust,
        "robust_by_level": by_level,
    }


def read_covariance(fields: Fields, whitening: Whitening) -> Covariance:
    sigma, df = (fields.size(name, finite=False) for name in ("sigma", "df"))
    covariance = Covariance(sigma, df)
    if fields.has("robust"):
        covariance = _read_robust(fields.part("robust"), covariance, whitening.size)
    elif fields.all().get("robust_by_level") is not None:  # version 1 has no such field
        covariance = _read_by_level(fields.part("robust_by_level"), covariance, whitening)
    return replace(covariance, notes=fields.texts("notes"), n_clusters=fields.count("n_clusters"))


def _robust_facts(covariance: Covariance) -> Facts:
    assert covariance.root is not None
    return {
        "root": sparse(as_sparse(covariance.root)),
        "rounding": spelled(covariance.noise),
        "visible": None if covariance.visible is None else sparse(as_sparse(covariance.visible)),
        "most_constraints": spelled(covariance.most_constraints),
        "regular": bool(covariance.is_regular),
        "repaired": covariance.is_repaired,
        "satterthwaite": covariance.satterthwaite and _df_facts(covariance.satterthwaite),
    }


def _read_robust(fields: Fields, classical: Covariance, rank: int) -> Covariance:
    visible = fields.sparse("visible", rank, None).toarray() if fields.has("visible") else None
    size = rank if visible is None else visible.shape[1]
    fields.require(size <= rank, "visible", "as narrow as the rank")
    root = fields.sparse("root", None, size).toarray()
    fields.require(size <= len(root), "root", "as tall as it is wide")
    own_df = _read_df(fields.part("satterthwaite"), size) if fields.has("satterthwaite") else None
    return replace(
        classical,
        root=root,
        noise=fields.floats("rounding", size),
        visible=visible,
        most_constraints=fields.size("most_constraints", finite=False),
        is_regular=fields.flag("regular"),
        is_repaired=fields.flag("repaired"),
        satterthwaite=own_df,
    )


def _by_level_facts(covariance: BorderedCovariance) -> Facts:
    """With the meat among the levels, and not the scores that make it, which may be rows'."""
    meat = covariance.meat
    return {
        "levels": sparse(meat.levels.upper_triangle()),
        "mixed": sparse(as_sparse(meat.mixed)),
        "corner": sparse(as_sparse(meat.corner)),
        "corner_sizes": spelled(meat.corner_sizes),
        "large_scores": sparse(as_sparse(covariance.large_scores)),
        "blind_levels": marked(covariance.blind.is_level),
        "blind": sparse(as_sparse(covariance.blind.others)),
        "most_constraints": spelled(covariance.most_constraints),
    }


def _read_by_level(fields: Fields, classical: Covariance, whitening: Whitening) -> Covariance:
    upper, rank = fields.sparse("levels", None, None), whitening.size
    count = upper.shape[0]
    fields.require(0 < count == upper.shape[1] <= rank, "levels", "a square within the rank")
    meat = BorderedProducts(
        LevelMatrix.of_upper_triangle(upper),
        fields.sparse("mixed", count, rank - count).toarray(),
        fields.sparse("corner", rank - count, rank - count).toarray(),
        fields.floats("corner_sizes", rank - count),
    )
    blind = Blind(fields.marks("blind_levels", count), fields.sparse("blind", rank, None).toarray())
    fields.require(blind.size <= rank, "blind", "as narrow as the rank")
    large_scores = fields.sparse("large_scores", None, rank).toarray()
    covariance = BorderedCovariance.of(
        classical.sigma,
        classical.df,
        meat,
        blind,
        large_scores if len(large_scores) else None,
        fields.size("most_constraints", finite=False),
    )
    factor = whitening.large_factor  # how many levels make one is no part of the format
    return covariance if factor and factor.n_levels == count else covariance.written_out()


def _df_facts(own: Satterthwaite | RootedSatterthwaite | PooledSatterthwaite) -> Facts:
    """In the smaller of two forms, so that many clusters take no more room than a few."""
    if isinstance(own, RootedSatterthwaite):
        own = own.written_out()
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
