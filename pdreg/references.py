"""When one of a factor's dummies must give way, it is that of the reference which was stated.

In the event study `y ~ treated:C(period, Treatment(-1)) + C(unit)`, the formula lacks `treated`, so
every period gets a column. Those add up to `treated`, which the units' effects determine. The
solver would alias the last period, and every effect would be measured from that.

The formula cannot show this: in `y ~ x:C(g, Treatment("a"))` every slope is estimable. So the rows
decide. The reference loses its column if the design spans as much without it.
"""

from dataclasses import replace

from pdreg.formula.coding import Spare, code
from pdreg.formula.design import Design
from pdreg.linalg import Problem


def without_spare_references(design: Design, problem: Problem) -> tuple[Design, Problem]:
    """The design and its problem, less the stated references' columns that add nothing."""
    if not design.coding.spares:
        return design, problem
    solution = problem.solve()
    rank = solution.rank
    given_way: list[Spare] = []
    for spare in design.coding.spares:
        if not solution.is_aliased.any():
            break
        coding = code(design.formula, design.encoder, [*given_way, spare])
        narrower = replace(design, coding=coding)
        its_problem = problem.restricted_to(narrower.shifted_layout)
        its_solution = its_problem.solve()
        if its_solution.rank == rank:
            given_way.append(spare)
            design, problem, solution = narrower, its_problem, its_solution
    return design, problem
