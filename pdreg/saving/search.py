"""What a `Selection` adds to its fit: the path, and the procedure where a file can hold it.

A candidate that lost must not keep the winner from being saved or loaded. So without it the
procedure is left out, and only `compare` misses it.
"""

import pandas as pd

from pdreg.errors import PdregError
from pdreg.formula.design import Design
from pdreg.formula.environment import Environment
from pdreg.model_selection.selection import SearchOptions, SearchRecord
from pdreg.rows import Source
from pdreg.saving.design import design_facts, read_design
from pdreg.saving.fields import Facts, Fields, spelled
from pdreg.saving.folds import can_be_saved, folds_facts, read_folds
from pdreg.saving.variables import NeedsEnvError

_METHODS = ("best", "forward", "backward")
_CRITERIA = ("bic", "aic", "aicc", "adj_r2", "cv")
_SCORES = ("rss", "r2", "adj_r2", "aic", "bic", "cv_mse", "aicc")


def search_facts(search: SearchRecord, source: Source | None) -> Facts:
    path = search.path
    return {
        "search": {
            "method": search.method,
            "criterion": search.criterion,
            "exact": search.is_exact,
            "exact_path": search.is_path_exact,
            "offered": search.offered,
            "warnings": list(search.warnings),
            "path": {
                "df_model": path.index.tolist(),
                "terms": [list(terms) for terms in path["terms"]],
                **{name: spelled(path[name].to_numpy()) for name in _SCORES},
            },
        },
        "procedure": search.procedure and _procedure_facts(*search.procedure, source),
    }


def read_search(fields: Fields, env: Environment) -> SearchRecord:
    part = fields.part("search")
    return SearchRecord(
        method=part.choice("method", _METHODS),
        criterion=part.choice("criterion", _CRITERIA),
        path=_read_path(part.part("path")),
        is_exact=part.flag("exact"),
        is_path_exact=part.flag("exact_path"),
        warnings=list(part.texts("warnings")),
        offered=part.count("offered"),
        procedure=_read_procedure(fields.part("procedure"), env)
        if fields.has("procedure")
        else None,
    )


def _read_path(fields: Fields) -> pd.DataFrame:
    sizes = fields.counts("df_model", None)
    each = fields.by_place("terms", len(sizes))
    terms = [each.texts(str(place)) for place in range(len(sizes))]
    scores = {name: fields.floats(name, len(sizes), finite=False) for name in _SCORES}
    return pd.DataFrame({"terms": terms, **scores}, pd.Index(sizes, name="df_model"))


def _procedure_facts(design: Design, wanted: SearchOptions, source: Source | None) -> Facts | None:
    if wanted.folds is not None and not can_be_saved(wanted.folds):
        return None
    try:
        if source is not None:
            design.require_rowwise(source, "without its rows")
            design.check_holds_no_rows(source)
        candidates = design_facts(design)
    except PdregError:
        return None
    return {
        "candidates": candidates,
        "method": wanted.method,
        "criterion": wanted.criterion,
        "keep": wanted.keep,
        "max_df": wanted.max_df,
        "one_se": bool(wanted.one_se),
        "folds": wanted.folds and folds_facts(wanted.folds),
    }


def _read_procedure(fields: Fields, env: Environment) -> tuple[Design, SearchOptions] | None:
    criterion = fields.choice("criterion", _CRITERIA)
    wanted = SearchOptions(
        method=fields.choice("method", ("auto", *_METHODS)),
        criterion=criterion,
        keep=list(fields.texts("keep")),
        max_df=fields.count("max_df") if fields.has("max_df") else None,
        folds=read_folds(fields.part("folds")) if criterion == "cv" else None,
        one_se=fields.flag("one_se"),
    )
    try:
        return read_design(fields.part("candidates"), env), wanted
    except NeedsEnvError:
        return None
