"""Time pdreg beside its peers in one run, check that they agree, and print the ratios.

python -m tests.benchmarks             # everything but the Dask run
python -m tests.benchmarks --page      # the jobs in the table of docs/performance.md
python -m tests.benchmarks HC3 groups  # the jobs whose names hold one of these words
python -m tests.benchmarks --dask      # 100,000,000 rows of Parquet: 9 GB of temporary files
"""

import argparse
import warnings
from pathlib import Path

from tests.benchmarks import (
    after,
    aliased,
    choosing,
    dependent,
    fits,
    groups,
    interpreting,
    many_levels,
    many_terms,
    panels,
    penalized,
    saved,
    scale,
    scales,
    searching,
)
from tests.benchmarks.harness import hardware, report

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("words", nargs="*")
parser.add_argument("--page", action="store_true")
parser.add_argument("--dask", action="store_true")

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
MODULES = [
    *(fits, after, aliased, many_levels, groups, dependent, panels, interpreting, many_terms),
    *(choosing, searching, penalized, saved, scales, scale),
]


def on_the_page(jobs):
    by_name = {job.name: job for job in jobs}
    rows = [line for line in PAGE.read_text("utf-8").splitlines() if line.startswith("| ")]
    return [by_name[name] for row in rows if (name := row.split("|")[1].strip()) in by_name]


if __name__ == "__main__":
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(hardware(), end="\n\n")
    jobs = scale.DASK_JOBS if arguments.dask else [job for own in MODULES for job in own.JOBS]
    if arguments.page:
        jobs = on_the_page(jobs)
    report([job for job in jobs if any(word in job.name for word in arguments.words or [""])])
