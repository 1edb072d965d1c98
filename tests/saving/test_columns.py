"""What a file keeps of the fitted columns' types."""

import datetime

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import pdreg
from tests.saving.support import frame_of

FRAME = frame_of()


def reloaded(fit, path):
    fit.save(path / "fit.json")
    return pdreg.load(path / "fit.json")


@pytest.mark.parametrize(
    "zone",
    [
        "Europe/Paris",
        "dateutil/Europe/Paris",
        "dateutil/UTC",
        tz.tzutc(),
        tz.tzoffset(None, -5400),
        datetime.timezone(datetime.timedelta(hours=2), "summer"),
    ],
)
def test_a_zone_of_any_library_is_found_again(zone, tmp_path):
    frame = FRAME.assign(day=FRAME.day.dt.tz_localize("UTC").dt.tz_convert(zone))
    fit = frame.reg.fit("y ~ day.dt.day + I(x * (1 + day.dt.hour))")
    elsewhere = frame.assign(day=frame.day.dt.tz_convert("Asia/Tokyo"))
    for model in (fit, reloaded(fit, tmp_path)):
        assert np.allclose(model.predict(frame), fit.fitted)
        assert np.allclose(model.predict(elsewhere), fit.fitted)


def test_a_zone_without_a_name_is_refused_where_it_matters(tmp_path):
    frame = FRAME.assign(day=FRAME.day.dt.tz_localize(tz.tzlocal()))
    fit = frame.reg.fit("y ~ day")
    assert np.allclose(reloaded(fit, tmp_path).predict(frame), fit.fitted)
    with pytest.raises(pdreg.PdregError, match=r"zone of day has no name.*tz_convert"):
        frame.reg.fit("y ~ day.dt.day").save(tmp_path / "fit.json")


@pytest.mark.parametrize(
    "term",
    [
        "lump(name)",
        "impute(name).str[0]",
        "I(name == 'common')",
        "name.isin(['common'])",
        "name.str[0]",
        "name.astype(str).str[0]",
    ],
)
def test_labels_that_no_prediction_needs_stay_out_of_the_file(term, tmp_path):
    names = pd.Categorical(np.where(FRAME.z > 0, "common", "patient " + FRAME.index.astype(str)))
    frame = FRAME.assign(name=names)
    fit = frame[:60].reg.fit(f"y ~ x + {term}")
    loaded = reloaded(fit, tmp_path)
    assert "patient" not in (tmp_path / "fit.json").read_text()
    for new in (frame, frame.astype({"name": str}), frame[FRAME.z < 0].astype({"name": str})):
        assert np.allclose(loaded.predict(new), fit.predict(new))


@pytest.mark.parametrize("term", ["g.fillna('a')", "I(g == other)", "lump(n)", "impute(n)"])
def test_a_categorical_in_an_expression_predicts_as_it_did(term, tmp_path):
    frame = FRAME.astype({"g": "category", "n": "category"})
    frame = frame.assign(other=frame.g.sample(frac=1, random_state=0).array)
    fit = frame.reg.fit(f"y ~ x + {term}")
    new = frame[frame.g == "b"].astype({"g": str, "other": str, "n": int})
    assert np.allclose(reloaded(fit, tmp_path).predict(new), fit.fitted[new.index])
