"""One description of what a result shows, rendered as text or as HTML."""

import html
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

lazy from tabulate import tabulate
lazy from wcwidth import width, wrap

from pdreg.display.formats import printable

WIDTH = 80
MOST_ROWS = 40
_LAST_ROWS = 10  # of a longer table, shown after the gap
_STYLE = (
    # Colours are the page's own, or translucent grey, so that any theme suits them.
    "<style>.pdreg{line-height:1.45;max-width:56em;overflow-x:auto}"
    ".pdreg p{margin:.2em 0!important;text-align:left}"
    ".pdreg .pdreg-answer{font-size:1.12em}"
    ".pdreg .pdreg-note{border-left:3px solid rgba(230,145,20,.85);padding-left:.6em}"
    ".pdreg .pdreg-caption{margin-top:.9em!important;font-weight:600}"
    ".pdreg table{border-collapse:collapse;margin:.2em 0 .6em!important;table-layout:auto;"
    "font-variant-numeric:tabular-nums}"
    ".pdreg th,.pdreg td{padding:.2em .7em;border:0}"
    ".pdreg thead th{border-bottom:1px solid rgba(128,128,128,.7)}"
    ".pdreg th:first-child,.pdreg td:first-child{text-align:left}</style>"
)


def in_ascii(text: str) -> str:
    """Our own words, which must print in any encoding."""
    return text.replace("R²", "R2")


def styled(body: str) -> str:
    # The last two classes keep MathJax from reading a $ in a name as mathematics.
    return f'<div class="pdreg tex2jax_ignore mathjax_ignore">{_STYLE}{body}</div>'


class Cells(Protocol):
    """A list, an array or an index."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> object: ...


class TextColumn(NamedTuple):
    heading: str
    cells: Cells
    show: Callable[[Any], str]


@dataclass(frozen=True)
class TextTable:
    caption: str
    headings: list[str]
    rows: list[list[str]]
    # Text that is too wide loses its last `optional` columns, and then the column `wraps` wraps.
    optional: int = 0
    wraps: int = 0

    @classmethod
    def of(
        cls, caption: str, columns: Sequence[TextColumn], rest: str = "", **layout: int
    ) -> TextTable:
        """A table of at most `MOST_ROWS` rows. `rest` says where to find those left out."""
        headings, total = [column.heading for column in columns], len(columns[0].cells)

        def shown(rows: range) -> list[list[str]]:
            return [[column.show(column.cells[row]) for column in columns] for row in rows]

        if total <= MOST_ROWS:
            return cls(caption, headings, shown(range(total)), **layout)
        first = shown(range(MOST_ROWS - _LAST_ROWS - 1))
        last = shown(range(total - _LAST_ROWS, total))
        caption = f"{caption} ({MOST_ROWS - 1} of {total:,}; {rest} has them all)"
        return cls(caption, headings, [*first, ["..."] * len(columns), *last], **layout)

    def narrowed(self) -> TextTable:
        """The table within `WIDTH`. tabulate pads headings by 2, and columns by 2 more."""
        columns = zip(self.headings, zip(*self.rows, strict=True), strict=True)
        sizes = [max(width(heading) + 2, *map(width, cells)) for heading, cells in columns]
        excess = sum(sizes) + 2 * (len(sizes) - 1) - WIDTH
        if excess <= 0:
            return self
        if self.optional:
            rows = [row[: -self.optional] for row in self.rows]
            return TextTable(self.caption, self.headings[: -self.optional], rows).narrowed()
        rows = [list(row) for row in self.rows]
        for row in rows:
            row[self.wraps] = "\n".join(wrap(row[self.wraps], max(sizes[self.wraps] - excess, 6)))
        return replace(self, rows=rows)

    def render(self, style: str) -> str:
        align = ["left" if at in (0, self.wraps) else "right" for at in range(len(self.headings))]
        return str(tabulate(self.rows, self.headings, style, disable_numparse=True, colalign=align))


@dataclass(frozen=True)
class Report:
    title: str
    answer: str
    details: Sequence[str] = ()
    notes: Sequence[str] = ()  # what a reader must know before trusting the numbers
    tables: Sequence[TextTable] = field(default_factory=tuple)

    def text(self) -> str:
        def filled(lines: Iterable[str], prefix: str = "") -> list[str]:
            indent = " " * len(prefix)
            return [
                textwrap.fill(
                    in_ascii(printable(line)),
                    WIDTH,
                    initial_indent=prefix,
                    subsequent_indent=indent,
                )
                for line in lines
            ]

        head = filled([self._short_title, self.answer, *self.details])
        paragraphs = [[*head, *filled(self.notes, "Note: ")]]
        for table in self.tables:
            if table.rows:
                plain = replace(table, headings=list(map(in_ascii, table.headings)))
                paragraphs.append([*filled([table.caption]), plain.narrowed().render("simple")])
        return "\n\n".join("\n".join(lines) for lines in paragraphs)

    def html(self) -> str:
        def paragraphs(lines: Iterable[str], kind: str) -> list[str]:
            return [f'<p class="pdreg-{kind}">{html.escape(printable(line))}</p>' for line in lines]

        parts = [
            f"<p><strong>{html.escape(printable(self._short_title))}</strong></p>",
            *paragraphs([self.answer], "answer"),
            *paragraphs(self.details, "detail"),
            *paragraphs(self.notes, "note"),
        ]
        for table in (table for table in self.tables if table.rows):
            parts += [*paragraphs([table.caption], "caption"), table.render("html")]
        return styled("".join(parts))

    @property
    def _short_title(self) -> str:
        return self.title if len(self.title) <= 6 * WIDTH else f"{self.title[: 6 * WIDTH - 20]} ..."
