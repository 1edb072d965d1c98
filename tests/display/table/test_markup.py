"""Each format is read back by a parser, and must give the text of the cells."""

import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text
from wcwidth import width

import pdreg
from tests.support import random_frame

NAMES = [
    *("a_b _c_ 5% & #1", "$x$ {y} ~z~ ^w^", "a\\b \\\\ \\|", "a|b", "<b>x</b> < &amp; >"),
    *("[first](link)", "*star* **", "`code` @cite", "a--b,,c", "été β 東京", "1e-05", "007"),
]


class Cells(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.rows, self.tags, self._inside = [], set(), False
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._inside = True

    def handle_endtag(self, tag):
        self._inside = False

    def handle_data(self, data):
        if self._inside:
            self.rows[-1][-1] += data


def named(data, name):
    """With the name as a heading, a label, a response and a level, and in a note."""
    fit = data.assign(h=data.h.replace("b", f"b{name}")).reg.fit("y ~ x + h", weights="w")
    return pdreg.table({name: fit}, rename=dict.fromkeys("xyw", name))


@pytest.mark.parametrize("name", [*NAMES, "two\nlines\x1b[31m"])
def test_html_and_markdown_keep_names_as_text(data, name):
    table = named(data, name)
    frame = table.to_frame()
    assert frame.columns[0] == name.replace("\n", r"\n").replace("\x1b", r"\x1b")
    expected = [["", *frame.columns], *frame.reset_index().to_numpy().tolist()]
    markdown = MarkdownIt().enable(["table", "strikethrough"]).render(table.to_markdown())
    for text in (table.to_html(), markdown):
        parsed = Cells(text)
        assert parsed.rows == expected
        assert parsed.tags <= {"div", "style", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert table._repr_html_() == table.to_html()


@pytest.mark.parametrize("name", NAMES)
def test_latex_rows_keep_their_shape(data, name):
    table = named(data, name)
    lines = [line for line in table.to_latex().splitlines() if " & " in line]
    assert len(lines) == len(table.to_frame()) + 1
    for line in lines:
        bare = re.sub(r"\\.|\$(-|\^2|\^\{\*+\})\$", "", line)
        assert bare.count("&") == 1
        assert bare.count("{") == bare.count("}")
        assert not set(bare) & set("%#$_~^|`")
        assert not line.lstrip().startswith(("[", "*"))


@pytest.mark.parametrize("name", ["a_b 5% & #1", "$x$ {y} ~", "a\\b", "a--b", "[*] été β < 東京"])
def test_latex_reads_back(data, name):
    heading = named(data, name).to_latex().splitlines()[2].partition(" & ")[2].removesuffix(r"\\")
    assert LatexNodes2Text().latex_to_text(heading).strip() == name


def test_latex_has_commands_for_greek_and_for_powers_of_ten(data):
    fit = data.assign(x=data.x * -1e20, z=data.z * 1e-20).reg.fit("y ~ x + z")
    latex = pdreg.table(fit, rename={"x": "Δβ"}).to_latex()
    assert latex.isascii()
    assert re.search(r"\$-\$\d\.\d\$\\times 10\^\{-2\d\}\$", latex)
    assert re.search(r"\\times 10\^\{19\}", latex)


def test_nothing_is_truncated():
    data = random_frame(3_000, levels=60)
    fits = data.reg.fit("y ~ x + g", by=["h", "b"]).values()
    table = pdreg.table([*fits, *fits])
    text = repr(table)
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("Response") > 1
    expected = [cell for cell in table.to_frame().to_numpy().ravel() if "." in cell]
    for shown in (text, table.to_html(), table.to_markdown().replace("\\", "")):
        assert sorted(re.findall(r"\(?-?\d+\.\d{3,}\)?\**", shown)) == sorted(expected)


def test_text_lines_up_in_wide_scripts(data):
    text = repr(pdreg.table(data.reg.fit("y ~ x + v"), rename={"x": "東京の人口"}))
    points = re.findall(r"^(.*\d)\.\d{3}", text, re.MULTILINE)
    assert len(points) == 7
    assert len(set(map(width, points))) == 1
