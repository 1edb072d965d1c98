"""The one place where large frames are read on the hope that no value is missing.

Searching each column for gaps takes half as long as the fit. But a gap cannot hide: it makes every
sum that it enters NaN. So the work is tried without the search, and kept only if its own sums prove
that the search would have found nothing. Otherwise it is done again, as on any small frame.
"""

from collections.abc import Callable, Iterable

from pdreg.errors import PdregError
from pdreg.fast_paths import FastPath
from pdreg.formula.design import Design
from pdreg.formula.variable import Variable
from pdreg.rows import Source

# By rows. On fewer, the columns stay in cache between the search and the sums.
ASSUME_COMPLETE = FastPath("assume complete", least=20_001)


def assuming_complete[T](
    source: Source,
    variables: Iterable[Variable],
    work: Callable[[Source], T],
    proves_complete: Callable[[T], bool],
) -> T:
    """`work(source)`. It must have no effect but its result, and drop rows that have gaps."""
    if (
        not source.partitioned
        and ASSUME_COMPLETE.pays_at(source.first(len))
        # The user's code must run once, and a transform must not learn from rows that will go.
        and all(variable.is_transparent and not variable.learns for variable in variables)
    ):
        try:
            if proves_complete(result := work(source.assuming_complete())):
                return result
        except PdregError:
            pass  # it may be about a row with a gap; if not, it is raised again below
    return work(source)


def every_term_has_columns(design: Design) -> bool:
    """A term without any, as beside a factor of one level, enters no sum and proves nothing."""
    return all(len(at) for at in design.coding.term_columns)
