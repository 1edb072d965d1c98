"""Whatever is done to a file, the outcome is a result or a `PdregError`."""

import copy
import random
from contextlib import suppress
from pathlib import Path

import pytest

import pdreg
from tests.saving.support import facts_in, frame_of, write_with_checksum

FILES = sorted(Path(__file__).parent.glob("version_*/*.json"))
NEW = frame_of(18, seed=1)
EDITS = 40  # of each file
ODD = [
    *(None, True, False, 0, -1, 1, 2, 10**9, 10**400, 0.5, -0.5, 1e308, 1e-308),
    *("", "NaN", "Infinity", "x", "g", "dates", "np.pi", "\ud800", [], [[]], [0], [0, 0], {}),
    {"type": "contrast", "value": "Poly", "arguments": None},
    {"type": "timestamp", "value": "2020", "zone": "dateutil/x", "unit": "s"},
    {"type": "decimal", "value": "1e999999999"},
]


def edit(facts, rng):
    """Change, remove or repeat one value, at any depth."""
    owner, key = facts, rng.choice(list(facts))
    while isinstance(owner[key], list | dict) and owner[key] and rng.random() < 0.85:
        owner = owner[key]
        key = rng.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
    chance = rng.random()
    if chance < 0.15:
        del owner[key]
    elif chance < 0.3 and isinstance(owner, list):
        owner.append(owner[key])
    else:
        owner[key] = copy.deepcopy(rng.choice(ODD))


def use(fit):
    calls = [fit.__repr__, fit.tidy, fit.glance, lambda: fit.evaluate(NEW, unseen="mean")]
    calls.append(lambda: fit.predict(NEW, unseen="mean", scale="original"))
    if isinstance(fit, pdreg.Fit):
        calls += [fit.anova, lambda: fit.predict_interval(NEW, kind="confidence", unseen="nan")]
    for call in calls:
        with suppress(pdreg.PdregError):
            call()


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("original", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_edits_with_the_checksum_made_again(original, tmp_path):
    rng, refused = random.Random(original.stem), 0
    for _ in range(EDITS):
        facts = facts_in(original)
        edit(facts, rng)
        try:
            fit = pdreg.load(write_with_checksum(tmp_path / "fit.json", facts))
        except pdreg.PdregError:
            refused += 1
        else:
            use(fit)
    assert refused > EDITS / 3


@pytest.mark.parametrize("original", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_damaged_bytes_never_give_another_fit(original, tmp_path):
    rng, content, path = random.Random(0), original.read_bytes(), tmp_path / "fit.json"
    for _ in range(EDITS):
        at = rng.randrange(len(content))
        rest = rng.choice([b"", content[at + 1 :], rng.randbytes(1) + content[at + 1 :]])
        path.write_bytes(content[:at] + rest)
        with suppress(pdreg.PdregError):
            pdreg.load(path)
            assert facts_in(path) == facts_in(original)  # only a space or a needless digit went
