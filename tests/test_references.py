"""An event study is measured from its stated reference."""

import numpy as np
import pytest

from tests.support import close, random_frame, warns_once

EVENT = "treated:C(period, Treatment(-1))"
EFFECTS = "C(unit) + C(period)"


@pytest.fixture
def panel():
    unit, period = np.divmod(np.arange(120), 6)
    return random_frame(120).assign(unit=unit, period=period - 3, treated=unit % 2)


def effects(fit):
    return fit.tidy().filter(like="Treatment", axis=0)


@pytest.mark.parametrize("formula", [f"y ~ {EVENT} + {EFFECTS}", f"y ~ {EFFECTS} + {EVENT}"])
def test_the_reference_gives_way(panel, formula):
    columns = {f"d{at + 3}": panel.treated * (panel.period == at) for at in (-3, -2, 0, 1, 2)}
    by_hand = panel.assign(**columns).reg.fit(f"y ~ {' + '.join(columns)} + {EFFECTS}")
    expected = by_hand.tidy().loc[list(columns)]
    fit = panel.reg.fit(formula)
    assert effects(fit).index.tolist() == [f"{EVENT}[{at}]" for at in (-3, -2, 0, 1, 2)]
    assert fit.aliased == []
    close(effects(fit), expected)
    close(fit.predict(panel), by_hand.fitted)
    close(fit.cv().predictions, by_hand.cv().predictions)
    compared = panel.reg.compare({"none": f"y ~ {EFFECTS}", "event": formula})
    close(effects(compared.fits["event"]), expected)
    close(compared.table.cv_mse["event"], by_hand.cv().mse)
    with warns_once("treated"):
        close(effects(panel.reg.fit(f"y ~ {EFFECTS} + treated + {EVENT}")), expected)


def test_a_reference_that_is_estimable_stays(panel):
    term = "x:C(h, Treatment('a'))"
    close(panel.reg.fit(f"y ~ {term}").coef, panel.reg.fit("y ~ x:h").coef)
    with warns_once("2 \\* z"):
        assert effects(panel.reg.fit(f"y ~ z + I(2 * z) + {term}")).estimate.count() == 3


def test_a_treatment_that_is_a_factor(panel):
    expected = effects(panel.reg.fit(f"y ~ {EVENT} + {EFFECTS}"))
    fit = panel.astype({"treated": bool}).reg.fit(f"y ~ {EVENT} + C(unit)")
    close(fit.tidy().filter(like="treated[T.True]:", axis=0), expected)


def test_a_search_and_groups(panel):
    formula = f"y ~ {EVENT} + {EFFECTS}"
    fit = panel.reg.fit(formula)
    close(effects(panel.reg.select(formula, keep=fit.terms)), effects(fit))
    together = panel.assign(all=1).reg.fit(formula, by="all").coef.loc[1]
    close(together.dropna(), fit.coef)
