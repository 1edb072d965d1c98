"""The record of a penalised fit. Like a `Model`, it holds no rows: a `Sample` beside it does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pdreg.arrays import Floats
from pdreg.formula.design import Design
from pdreg.formula.response_scale import Smearing
from pdreg.linalg import PenalizedSolution
from pdreg.model import Options


class Path(NamedTuple):
    """The fit at each penalty, from the largest to the smallest. Shapes are (penalties,)."""

    penalties: Floats
    df: Floats
    r2: Floats
    cv_mse: Floats
    cv_mse_se: Floats
    coef: Floats  # (penalties, columns), in the data's units


class Choice(NamedTuple):
    """How the penalty was chosen."""

    place: int  # on the path
    l1_ratio: float  # 0 for ridge
    one_se: bool
    folds: str  # described; empty if none were scored
    is_default_path: bool


@dataclass(slots=True)
class PenalizedModel:
    design: Design  # coded by `code_every_level`
    options: Options
    solution: PenalizedSolution  # at the chosen penalty
    path: Path
    choice: Choice
    n_dropped: int
    gaps: Mapping[str, int]  # how many rows lacked each column
    smearing: Smearing | None = None  # as a `Model`'s

    @property
    def penalty(self) -> float:
        return float(self.path.penalties[self.choice.place])

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.choice.l1_ratio, "elastic net")
