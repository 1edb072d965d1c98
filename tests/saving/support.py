import json

import numpy as np
import pandas as pd

from pdreg.saving.file import VERSION, checksum


def frame_of(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 9, rows).round(3),
            "z": rng.normal(size=rows).round(3),
            "w": rng.uniform(0.5, 2, rows).round(2),
            "n": rng.integers(1, 4, rows),
            "g": rng.choice(["a", "b", "c"], rows),
            "h": rng.choice(["u", "v"], rows),
            "firm": np.arange(rows) // 6,
            "year": 2000 + np.arange(rows) % 6,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )
    noise = rng.normal(size=rows) + rng.normal(size=rows)[frame.firm]
    return frame.assign(
        y=(12 + frame.x + 2 * frame.z + (frame.g == "b") + noise).round(3),
        gappy=frame.z.mask(np.arange(rows) % 9 == 0),
        rare=frame.g.mask(np.arange(rows) % 40 == 0, "r" + frame.firm.astype(str)),
    )


def facts_in(path):
    return json.loads(path.read_text())["model"]


def write_with_checksum(path, facts):
    """As one would who edits a file and knows the format."""
    whole = {"format": "pdreg", "version": VERSION, "checksum": checksum(facts), "model": facts}
    path.write_text(json.dumps(whole))
    return path
