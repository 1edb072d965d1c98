"""The file around the facts: strict JSON with a name, a version and a checksum, written whole."""

import hashlib
import json
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import NoReturn

from pdreg.errors import PdregError, brief
from pdreg.saving.fields import Facts

FilePath = str | os.PathLike[str]

FORMAT = "pdreg"
VERSION = 2
MAX_BYTES = 2**30  # parsing takes several times as much memory
_HEAD_BYTES = 1024  # a file names its format within these, so a foreign one is never read whole
_NAMES_FORMAT = re.compile(rb'\s*\{.*"format"\s*:\s*"pdreg"', re.DOTALL)
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # some editors add one


def checked_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise PdregError(f"path must name a file, such as 'model.json', and not be {brief(path)}.")
    return Path(os.fsdecode(path)).expanduser()


def checksum(facts: object) -> str:
    """Of the values and not the bytes, so that a change of spaces or line endings is no edit."""
    canonical = json.dumps(facts, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


def write(path: Path, facts: Facts) -> None:
    """A reader sees the old file or the new one, whatever happens meanwhile."""
    head = {"format": FORMAT, "version": VERSION, "checksum": checksum(facts)}
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in head.items()]
    parts = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in facts.items()]
    text = "{" + ", ".join(lines) + ', "model": {\n' + ",\n".join(parts) + "\n}}\n"
    if len(text) > MAX_BYTES:
        raise PdregError(
            f"The file would be past the limit of {MAX_BYTES:,} bytes. Use fewer coefficients, "
            "or absorb the largest factor, as in 'y ~ x | firm'."
        )
    target = path.resolve()  # so that a link stays a link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(path.parent)!r} to save in.")
    if target.exists() and not target.is_file():
        raise PdregError(f"{str(path)!r} is not a file. Give a file's name, such as 'model.json'.")
    draft = target.with_name(f".pdreg-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> object:
    """The facts, if the file is ours, whole and of a version that we know."""
    name = repr(str(path))
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).removeprefix(_BYTE_ORDER_MARK)
        if not _NAMES_FORMAT.match(head):
            raise _foreign(name)
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise PdregError(f"{name} is past the limit of {MAX_BYTES:,} bytes for a saved fit.")
        content = head + file.read()
    try:
        whole = json.loads(content.decode(), parse_constant=_refuse, object_pairs_hook=_as_dict)
        actual = checksum(whole.get("model"))
    except ValueError, RecursionError:
        raise damaged(path, "it is cut short, or is not strict JSON") from None
    if whole.get("format") != FORMAT:
        raise _foreign(name)
    version = whole.get("version")
    if type(version) is not int or version < 1:
        raise damaged(path, "it has no version")
    if version > VERSION:
        raise PdregError(
            f"{name} is in version {brief(version)} of the format, and this pdreg reads up to "
            f"{VERSION}. Upgrade it: pip install --upgrade pdreg."
        )
    if whole.get("checksum") != actual:
        raise damaged(path, "it was changed after it was saved, and fails its checksum")
    return whole.get("model")


def damaged(path: Path, reason: str) -> PdregError:
    return PdregError(
        f"{str(path)!r} is damaged: {reason.rstrip('.')}. Restore a copy, or save the fit again."
    )


def _foreign(name: str) -> PdregError:
    return PdregError(f"{name} is not a saved fit. load() opens only what fit.save() wrote.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _as_dict(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Parsers disagree on which of two equal keys counts, so neither does."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found
