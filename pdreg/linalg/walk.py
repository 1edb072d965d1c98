"""One pass over the rows, on all the cores.

The rows are cut into a few *runs*, each of which one thread walks in batches. The cuts depend only
on the size of the work, and results come back in order, so no answer depends on the threads.
"""

from collections.abc import Callable, Iterable
from functools import partial

from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, batches, build, usual_plan
from pdreg.linalg.layout import Plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.rows import Rows
from pdreg.threads import on_threads, with_one_blas_thread


def map_batches[T](
    rows: Rows,
    shifted: ShiftedLayout,
    compute: Callable[[Batch], T],
    plan: Plan | None = None,
    spare: int = 0,
) -> list[T]:
    """`compute` of each batch, in order. It may fill `batch.span` of an array that it shares."""
    runs = summarise_runs(rows, shifted, lambda run: list(map(compute, run)), plan, spare)
    return [result for run in runs for result in run]


def summarise_runs[T](
    rows: Rows,
    shifted: ShiftedLayout,
    summarise: Callable[[Iterable[Batch]], T],
    plan: Plan | None = None,
    spare: int = 0,
    summary_size: int = 0,
) -> list[T]:
    """One summary of each run's batches, in order; there is always at least one run.

    `spare` is how many numbers the caller makes for each row, and `summary_size` for each run.
    """
    count = len(rows)
    plan = plan or usual_plan(shifted, count)
    if not count:
        return [summarise(())]
    if shifted.shifts.ndim > 1 or count <= min(tuning.SHORTEST_BATCH, tuning.BATCH_ROWS):
        return [summarise([build(rows, shifted, plan)])]

    def walk(span: slice, run: Rows) -> T:
        return summarise(batches(run, shifted, plan, spare, span.start))

    return map_runs(rows, walk, len(plan.dense_at) + len(plan.coded), summary_size)


def map_runs[T](
    rows: Rows, compute: Callable[[slice, Rows], T], columns: int, summary_size: int = 0
) -> list[T]:
    """`compute` of each run and its place among the rows, in order. It reads so many columns."""
    count = len(rows)
    if not count or not tuning.MANAGED_PASS.pays_at(count):
        return [compute(slice(0, count), rows)]
    runs = list(rows.chunks(-(-count // _number_of_runs(count, columns, summary_size))))

    tasks = [partial(compute, span, run) for span, run in runs]
    if len(runs) > 1 or tuning.ONE_BLAS_THREAD.pays_at(columns):
        return with_one_blas_thread(partial(on_threads, tasks))
    return on_threads(tasks, 1)


def with_threads_for[T](numbers: float, work: Callable[[], T]) -> T:
    """Do work of many small steps, such as a search, on a design that has so many numbers."""
    if tuning.SMALL_STEPS.pays_at(numbers):
        return with_one_blas_thread(lambda _: work())
    return work()


def _number_of_runs(rows: int, columns: int, summary_size: int) -> int:
    """A power of two, which the usual numbers of cores divide evenly."""
    numbers = rows * columns
    if columns > tuning.WIDEST_THREADED or not tuning.THREADS.pays_at(numbers):
        return 1
    wanted = min(max(numbers // tuning.RUN_NUMBERS, 2), tuning.MOST_RUNS)
    affordable = max(numbers // (tuning.READ_PER_SUMMARY_NUMBER * summary_size + 1), 1)
    return 1 << (min(wanted, affordable).bit_length() - 1)
