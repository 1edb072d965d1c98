"""A grid as plain text, HTML, Markdown or LaTeX. In each, a name stays text and is never markup."""

import functools
import html
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

lazy from pylatexenc import latexencode
lazy from tabulate import DataRow, TableFormat, tabulate
lazy from wcwidth import width

from pdreg.display.report import WIDTH, in_ascii, styled
from pdreg.display.table.content import Cell, Grid, Row

_PAD = "\ue000"  # for a space that tabulate must not strip. It is not printable, so in no name
_GAP = "  "  # between columns
_NARROWEST_NOTE = 40  # characters

# Entities are for what only some dialects let a backslash escape.
_MARKDOWN_ENTITIES = re.compile(r"[&~^$@]|<(?! )")
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]{}|]|(?<![^\W_])_|_(?![^\W_])")  # not the _ inside a word

# What LaTeX accepts, but prints as another sign.
_LATEX_LOOKALIKES = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "²": r"$^2$",
}
_LATEX_LIGATURES = re.compile(r"([-,])(?=\1)")


def as_text(grid: Grid) -> str:
    """Fits that would pass the width go on below, so that no line is cut or folded."""
    stats = [row._replace(label=in_ascii(row.label)) for row in grid.stats]
    grid = grid._replace(stats=stats)
    lines = []
    for fits in _panels(_aligned_rows(grid)):
        panel = grid.only(fits)
        top, *body = _laid_out(_aligned_rows(panel)).split("\n")
        rule = "-" * _width(top)
        lines += ["", top, *_ruled(panel, body, rule), rule]
    lines += _wrapped(grid.notes, WIDTH)
    return "\n".join(line.replace(_PAD, " ").rstrip() for line in lines[1:])


def _aligned_rows(grid: Grid) -> list[list[str]]:
    """With room after each cell for stars or a bracket, so that the last digits line up."""
    room = max(1, *(cell.stars for row in grid.rows for cell in row.cells))

    def aligned(cell: Cell) -> str:
        hanging = 1 if cell.is_number and cell.text.endswith(")") else cell.stars
        return cell.starred + _PAD * (room - hanging)

    header, *rows = _written(grid, str, aligned)
    return [["", *(heading + _PAD * room for heading in header[1:])], *rows]


def _panels(rows: Sequence[Sequence[str]]) -> Iterator[slice]:
    """As many fits at a time as have room beside the labels, and at least one."""
    labels, *sizes = (max(map(_width, column)) for column in zip(*rows, strict=True))
    start, used = 0, labels
    for place, size in enumerate(sizes):
        if place > start and used + len(_GAP) + size > WIDTH:
            yield slice(start, place)
            start, used = place, labels
        used += len(_GAP) + size
    yield slice(start, None)


def as_html(grid: Grid) -> str:
    def line(row: Row, style: str) -> str:
        label = f'<th scope="row" style="font-weight:400">{html.escape(row.label)}</th>'
        cells = "".join(
            f'<td style="text-align:center">{html.escape(cell.starred)}</td>' for cell in row.cells
        )
        return f'<tr style="background:none{style}">{label}{cells}</tr>'

    headings = "".join(
        f'<th scope="col" style="text-align:center">{html.escape(heading)}</th>'
        for heading in grid.headings
    )
    lines = ['<table style="white-space:nowrap">', f"<thead><tr><th></th>{headings}</tr></thead>"]
    for *rows, last in grid.sections:
        ruled = line(last, ";border-bottom:1px solid rgba(128,128,128,.7)")
        lines += ["<tbody>", *(line(row, "") for row in rows), ruled, "</tbody>"]
    lines += ["</table>", f"<p>{html.escape(' '.join(grid.notes))}</p>"]
    return styled("\n".join(lines))


def as_markdown(grid: Grid) -> str:
    header, *rows = _written(grid, _markdown, lambda cell: _markdown(cell.starred))
    align = ["left", *["center"] * len(grid.headings)]
    table = tabulate(rows, header, "pipe", disable_numparse=True, colalign=align)
    # "Notes" keeps the paragraph from starting as a list or a heading does.
    return f"{table}\n\nNotes: {_markdown(' '.join(grid.notes))}" if grid.notes else table


def _markdown(text: str) -> str:
    text = _MARKDOWN_MARKS.sub(r"\\\g<0>", text)
    return _MARKDOWN_ENTITIES.sub(lambda match: f"&#{ord(match[0])};", text)


def as_latex(grid: Grid, caption: str | None, label: str | None) -> str:
    top, *lines = _laid_out(_written(grid, _latex, _latex_cell), " & ", r" \\").split("\n")
    # A note that is wider than the table would stretch its last column.
    texts = _written(grid, str, lambda cell: cell.starred)
    width = max(_NARROWEST_NOTE, _width(_laid_out(texts).partition("\n")[0]))
    notes = _wrapped(grid.notes, width)
    across = rf"\multicolumn{{{len(grid.headings) + 1}}}{{l}}"
    tabular = [
        rf"\begin{{tabular}}{{l{'c' * len(grid.headings)}}}",
        r"\toprule",
        top,
        *_ruled(grid, lines, r"\midrule"),
        r"\bottomrule",
        *(rf"{across}{{\footnotesize {_latex(note)}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    if caption is None:
        return "\n".join(tabular)
    head = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_latex(caption)}}}"]
    if label is not None:
        head.append(rf"\label{{{label}}}")
    return "\n".join([*head, *tabular, r"\end{table}"])


def _latex_cell(cell: Cell) -> str:
    text = _latex(cell.text)
    if cell.is_number:
        text = re.sub(r"e([-+])0*(\d+)", r"$\\times 10^{\1\2}$", text).replace("{+", "{")
        text = re.sub("^-", "$-$", text)
    return f"{text}$^{{{'*' * cell.stars}}}$" if cell.stars else text


def _latex(text: str) -> str:
    text = _latex_encoder()(_LATEX_LIGATURES.sub(rf"\1{_PAD}", text)).replace(_PAD, "{}")
    # After the `\\` or the rule that ends a row, LaTeX would read these as its options.
    return f"{{}}{text}" if text.lstrip().startswith(("[", "*")) else text


@functools.cache
def _latex_encoder() -> Callable[[str], str]:
    """Commands for special signs, Greek and mathematics. Other letters are left to the fonts."""
    commands = {
        code: command
        for code, command in latexencode.get_builtin_uni2latex_dict().items()
        if chr(code).isascii() or command.startswith(r"\ensuremath")
    }
    commands |= {ord(sign): command for sign, command in _LATEX_LOOKALIKES.items()}
    rule = latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, commands)
    encoder = latexencode.UnicodeToLatexEncoder(conversion_rules=[rule], unknown_char_warning=False)
    encode: Callable[[str], str] = encoder.unicode_to_latex
    return encode


def _written(
    grid: Grid, of_name: Callable[[str], str], of_cell: Callable[[Cell], str]
) -> list[list[str]]:
    """The headings, and then each row."""
    rows = [[of_name(row.label), *map(of_cell, row.cells)] for row in grid.rows]
    return [["", *map(of_name, grid.headings)], *rows]


def _laid_out(rows: Sequence[Sequence[str]], between: str = _GAP, end: str = "") -> str:
    """A line for each row, and no rules."""
    row = DataRow("", between, end)
    layout = TableFormat(None, None, None, None, row, row, 0, None)
    align = ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(rows, (), layout, disable_numparse=True, colalign=align)


def _ruled(grid: Grid, lines: Sequence[str], rule: str) -> list[str]:
    """The lines of the grid's rows, with a rule between its sections."""
    rest = iter(lines)
    return [line for rows in grid.sections for line in (rule, *islice(rest, len(rows)))][1:]


def _wrapped(notes: Sequence[str], width: int) -> list[str]:
    """The notes as lines, of which none ends inside `** p < 0.05`."""
    text = " ".join(notes).replace("* p < ", f"*{_PAD}p{_PAD}<{_PAD}")
    return [line.replace(_PAD, " ") for line in textwrap.wrap(text, width, break_on_hyphens=False)]


def _width(text: str) -> int:
    return width(text)
