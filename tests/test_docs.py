"""The manual's code runs, and prints and draws what the pages show; the examples run too.

`python -m tests.test_docs [page ...]` writes the current output and pictures into the manual.
"""

import contextlib
import inspect
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import get_args

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from PIL import Image

import pdreg

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SNIPPET = re.compile(
    r"(?P<fenced>```python\n(?P<code>.*?)```\n)"
    r"(\n```text\n.*?```\n)?"
    r"(?P<link>\n!\[[^\n]*\]\((?P<picture>plots/[\w.-]+)\)\n)?",
    re.DOTALL,
)


def save_picture(path):
    """The open figure, in 256 colours, which take a third of the bytes."""
    plt.savefig(stream := io.BytesIO(), dpi=100)
    path.parent.mkdir(exist_ok=True)
    picture = Image.open(stream).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def with_current_output(page, folder):
    """The page's text with what its snippets print now. Their pictures are drawn into `folder`."""
    namespace = {"__name__": "__docs__"}

    def run(match):
        plt.close("all")
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            exec(match["code"], namespace)
        n_pictures = 1 if match["picture"] else 0
        assert len(plt.get_fignums()) == n_pictures, f"Show just what this draws:\n{match['code']}"
        if match["picture"]:
            save_picture(folder / match["picture"])
            plt.close("all")
        lines = "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines())
        output = f"\n```text\n{lines}```\n" if lines else ""
        return match["fenced"] + output + (match["link"] or "")

    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        pd.option_context("display.width", 100, "display.max_columns", 20),
        plt.rc_context({"figure.figsize": (6.4, 4.2)}),
    ):
        return SNIPPET.sub(run, page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    assert with_current_output(page, tmp_path) == page.read_text("utf-8")


def test_each_picture_has_one_snippet():
    snippets = [match for page in PAGES for match in SNIPPET.finditer(page.read_text("utf-8"))]
    drawn = [DOCS / match["picture"] for match in snippets if match["picture"]]
    assert sorted(drawn) == sorted(DOCS.glob("plots/*"))


def kinds_of_plot(result):
    """What the `plot` of a class of results can draw: `[None]` if it takes no kind."""
    kind = inspect.signature(result.plot).parameters.get("kind")
    if kind is None:
        return [None]
    return getattr(result, "_PLOTS", None) or get_args(kind.annotation) or [kind.default]


def test_every_kind_of_plot_has_a_picture(monkeypatch, tmp_path):
    public = [getattr(pdreg, name) for name in pdreg.__all__]
    plots = {result: result.plot for result in public if hasattr(result, "plot")}
    undrawn = {(plot, kind) for result, plot in plots.items() for kind in kinds_of_plot(result)}
    assert len(undrawn) >= 19

    def recording(self, *args, **options):
        plot = plots[type(self)]
        call = inspect.signature(plot).bind(self, *args, **options)
        call.apply_defaults()
        undrawn.discard((plot, call.arguments.get("kind")))
        return plot(self, *args, **options)

    for result in plots:
        monkeypatch.setattr(result, "plot", recording)
    with_current_output(DOCS / "plots.md", tmp_path)
    assert not undrawn


def test_the_site_and_the_readme_list_every_page_in_one_order():
    in_site = re.findall(r'"([\w-]+\.md)"', (ROOT / ".zensical.toml").read_text("utf-8"))
    contents = (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]
    assert sorted(in_site) == sorted(page.name for page in DOCS.glob("*.md"))
    assert re.findall(r"\(docs/(.+?)\)", contents) == in_site


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: pdreg\.(\w+)\n", (DOCS / "reference.md").read_text("utf-8"))
    assert sorted(listed) == sorted(pdreg.__all__)


def test_the_changelog_has_this_version():
    assert f"\n## {pdreg.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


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
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        path.write_text(with_current_output(path, DOCS.resolve()), "utf-8")
