"""What a user must know about a penalised fit before trusting it."""

from pdreg.errors import counted
from pdreg.penalized.model import PenalizedModel


def penalized_warnings(model: PenalizedModel) -> list[str]:
    sums, sentences = model.solution.sums, []
    if sums.spread_norm == 0:
        name = model.design.formula.response_name
        sentences.append(f"{name} is constant, so every slope is 0 and R² is undefined.")
    if model.n_dropped > sums.nobs and model.gaps:
        sentences.append(
            f"Only {counted(int(sums.nobs), 'row')} could be used. Fill in the missing values, "
            "as with impute(x), or leave their columns out."
        )
    return sentences
