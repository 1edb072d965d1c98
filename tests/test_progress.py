"""The progress bar."""

import io
import sys

import pytest

from pdreg import progress
from tests.support import close


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
def test_progress_shows_for_long_work_in_a_terminal(data, monkeypatch, stream, delay, shown):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    chosen = data.reg.select("y ~ x + z")
    monkeypatch.setattr(sys, "stderr", stream())
    chosen.bootstrap(3)
    assert ("Bootstrapping" in sys.stderr.getvalue()) == shown == bool(sys.stderr.getvalue())
    assert "Searching" not in sys.stderr.getvalue()


def test_an_interrupt_leaves_nothing_behind(data, monkeypatch):
    fit = data.reg.fit("y ~ x")
    expected = fit.bootstrap(5).coef

    def interrupt(self, steps=1):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "advance", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit.bootstrap(5)
    assert progress._outermost.get() is None
    close(fit.bootstrap(5).coef, expected)
