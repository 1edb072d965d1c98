"""A progress bar for work that turns out to be long.

Loops nest: a search runs inside each fold. Only the outermost gets a bar, and a step of any
inner loop may be the one that finds the delay has passed and shows it.
"""

import sys
import time
from contextvars import ContextVar
from typing import NoReturn, Self

lazy from tqdm import tqdm

DELAY_SECONDS = 2.0

_outermost: ContextVar[Progress | None] = ContextVar("outermost", default=None)


class Progress:
    """The context of a loop of `total` steps. Leaving it, by Ctrl-C too, clears the bar."""

    def __init__(self, label: str, total: float) -> None:
        self._label = label
        self._total = total
        self._done = 0.0
        self._bar: tqdm[NoReturn] | None = None

    def __enter__(self) -> Self:
        self._shown = _outermost.get() or self
        self._token = _outermost.set(self._shown)
        self._due = time.monotonic() + DELAY_SECONDS
        return self

    def __exit__(self, *error: object) -> None:
        _outermost.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: float = 1) -> None:
        self._done += steps
        self._shown._draw()

    def reach(self, steps: float) -> None:
        self.advance(steps - self._done)

    def _draw(self) -> None:
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif time.monotonic() >= self._due:
            # A notebook is no terminal, but someone is watching; and it paints stderr as an error.
            in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
            self._bar = tqdm(
                desc=self._label,
                total=self._total,
                initial=self._done,
                leave=False,
                miniters=0,
                bar_format="{l_bar}{bar}| {remaining} left",
                file=sys.stdout if in_notebook else sys.stderr,
                disable=False if in_notebook else None,
            )
