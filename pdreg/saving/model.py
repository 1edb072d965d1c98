"""The whole record of a least-squares fit."""

from collections.abc import Mapping

from pdreg.formula.environment import Environment
from pdreg.formula.response_scale import Smearing
from pdreg.model import Model
from pdreg.saving.covariance import covariance_facts, options_facts, read_covariance, read_options
from pdreg.saving.design import design_facts, read_design
from pdreg.saving.fields import Facts, Fields, spelled
from pdreg.saving.solution import read_solution, solution_facts


def model_facts(model: Model) -> Facts:
    # Only classical errors give intervals beside absorbed effects, and only those need the pairs.
    return {
        **design_facts(model.design),
        "options": options_facts(model.options),
        **dropped_facts(model.n_dropped, model.gaps),
        "smearing": smearing_facts(model.smearing),
        **solution_facts(model.solution, with_pairs=model.covariance.is_classical),
        "covariance": covariance_facts(model.covariance),
    }


def read_model(fields: Fields, env: Environment) -> Model:
    design = read_design(fields, env)
    solution = read_solution(fields, design.coding.layout)
    return Model(
        design,
        read_options(fields.part("options")),
        solution,
        read_covariance(fields.part("covariance"), solution.whitening),
        *read_dropped(fields),
        read_smearing(fields),
    )


def dropped_facts(n_dropped: int, gaps: Mapping[str, int]) -> Facts:
    by_name = [{"name": name, "rows": int(rows)} for name, rows in gaps.items()]
    return {"n_dropped": int(n_dropped), "gaps": by_name}


def read_dropped(fields: Fields) -> tuple[int, dict[str, int]]:
    gaps = {part.text("name"): part.count("rows") for part in fields.parts("gaps")}
    return fields.count("n_dropped"), gaps


def smearing_facts(smearing: Smearing | None) -> Facts | None:
    if smearing is None:
        return None
    shift, extra, column_mean = map(spelled, smearing)
    return {"shift": shift, "extra": extra, "column_mean": column_mean}


def read_smearing(fields: Fields) -> Smearing | None:
    if not fields.has("smearing"):
        return None
    part = fields.part("smearing")
    return Smearing(
        *(part.number(name, finite=False) for name in ("shift", "extra", "column_mean"))
    )
