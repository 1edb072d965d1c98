"""Print each lower bound in pyproject.toml as an exact requirement, for pip's `-r`.

They are requirements and not constraints, so that a bound in any extra is installed and tested.
"""

import re
import tomllib
from pathlib import Path

config = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
lists = [
    config["build-system"]["requires"],
    config["project"]["dependencies"],
    *config["project"]["optional-dependencies"].values(),
]
for requirement in sorted(set().union(*lists)):
    name, _, bound = requirement.partition(">=")
    if not re.fullmatch(r"[\w.,\[\]-]+", name) or not re.fullmatch(r"[\d.]*", bound):
        raise SystemExit(f"Write {requirement!r} as name or name>=version, or extend {__file__}.")
    if bound:
        print(f"{name}=={bound}")
