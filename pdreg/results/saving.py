"""`save`, which every kind of single fit has. `loading.py` is its inverse."""

from pdreg.errors import quiet
from pdreg.results.base import Result
from pdreg.saving import whole
from pdreg.saving.fields import Facts
from pdreg.saving.file import FilePath

NEEDS_ROWS = (
    "This needs the fitted rows, which a loaded result lacks. Fit again on the data first; a "
    "Fit does that with update(data=...)."
)
NEEDS_PROCEDURE = (
    "This loaded result cannot be repeated on other rows: its file could not hold its folds or all "
    "its candidates, or load() was not given their functions in env=. Fit it again first."
)


class Saving(Result):
    @quiet
    def save(self, path: FilePath) -> None:
        """Write the fit as JSON, without its rows, for `pdreg.load` in this or any later release.

        Parameters
        ----------
        path
            The file. One that is there is replaced whole, or not at all.
        """
        whole.save(path, self._facts)

    def _facts(self) -> Facts:
        raise NotImplementedError
