"""Time pdreg beside its peers in one run, check that they agree, and print the ratios.

python -m tests.benchmarks             # everything but the Dask run
python -m tests.benchmarks HC3 groups  # the jobs whose names hold one of these words
python -m tests.benchmarks --dask      # 100,000,000 rows of Parquet: 9 GB of temporary files
"""

import argparse
import warnings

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
parser.add_argument("--dask", action="store_true")

if __name__ == "__main__":
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(hardware(), end="\n\n")
    jobs = (
        scale.DASK_JOBS
        if arguments.dask
        else [
            *fits.JOBS,
            *after.JOBS,
            *aliased.JOBS,
            *many_levels.JOBS,
            *groups.JOBS,
            *dependent.JOBS,
            *panels.JOBS,
            *interpreting.JOBS,
            *many_terms.JOBS,
            *choosing.JOBS,
            *searching.JOBS,
            *penalized.JOBS,
            *saved.JOBS,
            *scales.JOBS,
            *scale.JOBS,
        ]
    )
    report([job for job in jobs if any(word in job.name for word in arguments.words or [""])])
