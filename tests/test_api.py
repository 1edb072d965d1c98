"""The package as it is imported."""

import subprocess
import sys


def test_import_is_light():
    heavy = "{'matplotlib', 'dask', 'scipy.stats', 'sklearn', 'tqdm'}"
    script = f"import sys, pdreg; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
