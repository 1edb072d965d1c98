import io

import pandas as pd
import pytest

from tests.support import close, refuses
from tests.test_absorbed import panel


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x | C(worker) + `year`",
        "y ~ 0 + x | worker + year + worker",
        "y ~ . | worker + year",
        "y~x|worker+Q('year')",
    ],
)
def test_spellings(formula):
    frame = panel()[["y", "x", "worker", "year"]]
    close(frame.reg.fit(formula).tidy(), frame.reg.fit("y ~ x | worker + year").tidy())


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("worker^year", "write '| firm:year'"),
        ("worker * year", "write '| firm:year'"),
        ("worker[z]", "a slope for each level"),
        ("worker | z", "Instruments are not supported"),
        ("log(year)", "name columns"),
        ("worker +", "name columns"),
        ("", "name columns"),
        ("worker, year", "name columns"),
        ("wroker", "no column 'wroker'.*'worker'"),
        ("y", "response y is also a predictor"),
    ],
)
def test_faults(after, message):
    with refuses(message.replace("|", r"\|")):
        panel().reg.fit(f"y ~ x | {after}")


def test_random_effects_are_not_mistaken_for_absorbed_ones():
    with refuses("no random effects.*y ~ x \\| g"):
        panel().reg.fit("y ~ x + (1 | worker)")


KEYS = {
    "text": lambda key: key.map("w{}".format),
    "padded": lambda key: key.map("{:03}".format),
    "floats": lambda key: key / 4,
    "dates": lambda key: pd.Timestamp("2020-01-01") + pd.to_timedelta(key, "D"),
    "categories": lambda key: key.map("w{}".format).astype("category"),
    "nullable": lambda key: key.astype("Int64"),
    "huge": lambda key: 2**60 + key,
}


@pytest.mark.parametrize("kind", KEYS)
def test_the_type_of_a_factor_changes_nothing_even_after_a_csv(kind):
    frame = panel().reset_index(drop=True)
    expected = frame.reg.fit("y ~ x | worker + region:year")
    frame["worker"] = KEYS[kind](frame.worker)
    fit = expected.update(data=frame)
    close(fit.tidy(), expected.tidy())
    close(fit.predict(pd.read_csv(io.StringIO(frame.to_csv()))), expected.fitted)


def test_keys_typed_in_two_ways():
    frame = panel()
    padded = frame.assign(firm=frame.firm.where(frame.year > 2002, frame.firm + " "))
    close(padded.reg.fit("y ~ x | firm").rss, frame.reg.fit("y ~ x | firm").rss)
    with refuses("firm has .*F0"):
        frame.assign(firm=frame.firm.where(frame.year > 2002, frame.firm.str.upper())).reg.fit(
            "y ~ x | firm"
        )
