"""Draw the pictures of docs/plots.md, each by the snippet above it.

Run `python -m tests.display.plots.pictures`.
"""

import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

PAGE = Path(__file__).parents[3] / "docs/plots.md"
SNIPPET_AND_PICTURE = re.compile(r"```python\n([^`]*)```\n\n!\[.*\]\((.*)\)")


def draw(folder):
    namespace = {}
    for code, name in SNIPPET_AND_PICTURE.findall(PAGE.read_text("utf-8")):
        with plt.rc_context({"figure.figsize": (6.4, 4.2)}):
            exec(code, namespace)
        plt.savefig(stream := io.BytesIO(), dpi=100)
        plt.close("all")
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        picture = Image.open(stream).convert("RGB")
        picture.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    draw(PAGE.parent)
