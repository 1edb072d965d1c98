"""The package as it is imported."""

import subprocess
import sys


def test_import_is_light():
    heavy = "{'matplotlib', 'dask', 'scipy.stats', 'sklearn', 'tqdm'}"
    script = f"import sys, pdreg; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_signatures_can_be_read_without_matplotlib():
    script = """
import inspect, sys
sys.modules["matplotlib"] = None
import pdreg
for name in pdreg.__all__:
    for _, function in inspect.getmembers(getattr(pdreg, name), inspect.isfunction):
        str(inspect.signature(function))
assert str(inspect.signature(pdreg.CrossValidation.plot)).endswith("-> Axes")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
