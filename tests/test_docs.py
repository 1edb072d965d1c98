"""The manual's code runs and prints what it shows; so do the examples.

`python -m tests.test_docs` writes the current output into the pages.
"""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import pdreg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"(```python\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


def with_current_output(page):
    namespace = {"__name__": "__docs__"}

    def run(match):
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            exec(match[2], namespace)
        plt.close("all")
        lines = "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines())
        return match[1] + f"\n```text\n{lines}```\n" * bool(lines)

    with pd.option_context("display.width", 100, "display.max_columns", 20):
        return SNIPPET.sub(run, page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    assert with_current_output(page) == page.read_text("utf-8")


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: pdreg\.(\w+)\n", (ROOT / "docs/reference.md").read_text("utf-8"))
    assert sorted(listed) == sorted(pdreg.__all__)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path):
    assert subprocess.run(
        [sys.executable, script], cwd=tmp_path, stdout=subprocess.PIPE, check=True
    ).stdout


def test_notebook(tmp_path):
    executed = tmp_path / "cars.ipynb"
    command = ["jupyter", "execute", ROOT / "examples/cars.ipynb", "--output", executed]
    subprocess.run([Path(sys.executable).with_name(command[0]), *command[1:]], check=True)
    text = executed.read_text("utf-8")
    assert text.count('"text/html"') == 6
    assert '"stderr"' not in text


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for path in PAGES:
        path.write_text(with_current_output(path), "utf-8")
