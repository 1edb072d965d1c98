"""The attributes by which the maketables library reads a fit, to write Word and Typst tables.

maketables looks for them by name, so neither library imports the other.
"""

import pandas as pd

from pdreg.display.table.content import cluster_columns, kind_of_errors
from pdreg.formula.parse import absorbed_name
from pdreg.results.statistics import FitStatistics

# Our names, and theirs. Other statistics have the same name in both.
_COLUMNS = {"estimate": "b", "std_error": "se", "t_value": "t", "p_value": "p"}
_OUR_STATS = {"N": "nobs", "r2_within": "within_r2", "ll": "loglik", "fvalue": "f_value"}


class MaketablesPlugin(FitStatistics):
    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        table = self.tidy()[list(_COLUMNS)].rename(columns=_COLUMNS)
        for percent in (95, 90):
            table[[f"ci{percent}l", f"ci{percent}u"]] = self.conf_int(percent / 100).to_numpy()
        return table.rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> float | str | None:
        """None for a statistic that this fit lacks."""
        if key == "se_type":
            estimator = self._model.options.estimator
            kind, clusters = kind_of_errors(estimator), cluster_columns(estimator)
            return f"{kind} by {' and '.join(clusters)}" if clusters else kind
        name = _OUR_STATS.get(key, key)
        if name not in self._scalars() or (name == "n_clusters" and not self.n_clusters):
            return None
        value: float = getattr(self, name)
        return value

    @property
    def __maketables_depvar__(self) -> str:
        return self._model.design.formula.response_name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(map(absorbed_name, self._model.design.formula.absorbed)) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, str | None]:
        estimator = self._model.options.estimator
        clusters = "+".join(cluster_columns(estimator))
        return {"vcov_type": estimator.name, "clustervar": clusters or None}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        within = ["r2_within"] if self._model.design.formula.absorbed else []
        return ["N", "r2", *within, "se_type"]
