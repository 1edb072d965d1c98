"""R's packages as peers. They are timed if `Rscript`, or the program in RSCRIPT, has them."""

import os
import shutil
import subprocess
from functools import cache

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


@cache
def has(package):
    command = [RSCRIPT, "-e", f"library({package})"]
    is_found = shutil.which(RSCRIPT) is not None
    return is_found and subprocess.run(command, capture_output=True).returncode == 0


def run(*arguments):
    """The numbers that it prints."""
    return [float(word) for word in subprocess.check_output([RSCRIPT, *arguments]).split()]
