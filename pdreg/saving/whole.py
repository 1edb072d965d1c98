"""Writing and reading one file, with every failure turned into an error that gives the fix."""

from collections.abc import Callable

from pdreg.errors import PdregError
from pdreg.saving import file
from pdreg.saving.fields import Facts, FieldError, Fields
from pdreg.saving.values import UnsavableError
from pdreg.saving.variables import NeedsEnvError

_LONGEST_REASON = 300  # characters


def save(path: file.FilePath, facts_of: Callable[[], Facts]) -> None:
    target = file.checked_path(path)
    try:
        facts = facts_of()
    except UnsavableError as error:
        raise PdregError(
            f"This fit cannot be saved: {error}, which a file cannot hold. Give levels as text, "
            "numbers or times, as with .astype(str), and a contrast as a ContrastMatrix."
        ) from None
    file.write(target, facts)


def load[T](path: file.FilePath, read: Callable[[Fields], T]) -> T:
    source = file.checked_path(path)
    facts = file.read(source)
    try:
        return read(Fields(facts, "model"))
    except NeedsEnvError:
        raise
    except (FieldError, PdregError) as error:
        reason = str(error).partition("\n")[0]
    except Exception as error:  # a value that has the right type, and that pandas or patsy refuses
        reason = f"a value in it cannot be used ({type(error).__name__})"
    raise file.damaged(source, reason[:_LONGEST_REASON])
