"""Levels, clusters and keys are read by one rule."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support import close, forcing, random_frame, refuses

FRAME = random_frame(120).assign(key=lambda d: "Süd " + (d.c % 6).astype(str))
USES = {
    "predictor": lambda reg: reg.fit("y ~ x + C(key)").fitted,
    "cluster": lambda reg: reg.fit("y ~ x", cluster="key").se,
    "by": lambda reg: reg.fit("y ~ x", by="key").coef,
    "by two": lambda reg: reg.fit("y ~ 0 + x", by=["key", "b"]).coef,
    "groups": lambda reg: reg.fit("y ~ x").cv(3, groups="key").predictions,
    "stratify": lambda reg: reg.fit("y ~ x").cv(3, stratify="key").predictions,
    "folds": lambda reg: reg.fit("y ~ x").cv(folds="key").predictions,
    "bootstrap": lambda reg: reg.fit("y ~ center(x) + C(key)").bootstrap(3).coef,
}


def retyped(keys):
    apart = keys.str.normalize("NFD")
    return keys.mask(keys.index % 3 == 0, " " + keys + "\xa0").mask(keys.index % 3 == 1, apart)


def as_dictionary(codes):
    entries = pa.array([*"abcdef", None, "a"])
    indices = np.where((codes == 0) & (codes.index % 2 == 0), 7, codes).astype("int8")
    return pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(indices, entries))


CODES = FRAME.c % 6
KEYS = {
    **{
        dtype: CODES.astype(dtype)
        for dtype in [
            "int8",
            "uint64",
            "float16",
            "float32",
            ">i4",
            ">f8",
            "Int64",
            "object",
            "category",
        ]
    },
    "arrow": CODES.astype("int32[pyarrow]"),
    "sparse": CODES * 10**15 - 3,
    "text": CODES.astype(str),
    "dates": pd.to_datetime(CODES, unit="D"),
    "intervals": pd.arrays.IntervalArray.from_arrays(CODES, CODES + 3),
    "dictionary": as_dictionary(CODES),
    "view": pd.arrays.ArrowExtensionArray(pa.array(FRAME.key.tolist(), pa.string_view())),
    "retyped": retyped(FRAME.key),
    "retyped objects": retyped(FRAME.key).astype(object),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", KEYS)
def test_a_keys_type_changes_no_result(use, kind):
    close(USES[use](FRAME.assign(key=KEYS[kind]).reg), USES[use](FRAME.reg))


@pytest.mark.parametrize("kind", KEYS)
def test_groups_of_any_key_predict(kind):
    frame = FRAME.assign(key=KEYS[kind])
    close(
        frame.reg.fit("y ~ x", by="key").predict(frame),
        FRAME.reg.fit("y ~ x", by="key").predict(FRAME),
    )


@pytest.mark.parametrize("use", USES)
def test_a_frame_that_forbids_repeated_labels(use):
    close(USES[use](FRAME.set_flags(allows_duplicate_labels=False).reg), USES[use](FRAME.reg))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_spelling_does_not_matter(dtype):
    frame = FRAME.assign(key=retyped(FRAME.key).astype(dtype))
    pd.testing.assert_series_equal(
        frame.reg.fit("y ~ key").coef.sort_index(), FRAME.reg.fit("y ~ key").coef
    )
    expected = FRAME.reg.fit("y ~ I(key == 'Süd 1')").fitted
    for term in ("I(key == 'Süd 1')", "I(key == ' Süd 1 ')", "key.isin([' Süd 1'])"):
        close(frame.reg.fit(f"y ~ {term}").fitted, expected)
    assert frame.reg.fit("y ~ x", by="key")[" Süd 1"].nobs == (FRAME.key == "Süd 1").sum()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("blank", ["", "  "])
def test_a_blank_is_missing(dtype, blank):
    frame = FRAME.assign(key=FRAME.key.mask(FRAME.index < 7, blank).astype(dtype))
    for formula in ("y ~ key", "y ~ C(key)", "y ~ key.str[-1]", "y ~ I(key == 'Süd 1')"):
        close(frame.reg.fit(formula).coef, FRAME[7:].reg.fit(formula).coef)
    close(USES["cluster"](frame.reg), USES["cluster"](FRAME[7:].reg))
    assert frame.reg.fit("y ~ x", by="key").n_dropped == 7
    assert frame.reg.fit("y ~ key.isna()").nobs == 120
    for use in ("groups", "stratify", "folds"):
        with refuses(f"{use}= is missing in 7 rows"):
            USES[use](frame.reg)
    with refuses("cluster= is missing in 7 rows"):
        frame.reg.fit("y ~ x", cluster="key", missing="raise")
    with refuses(r"key\.isna\(\)"):
        frame.reg.fit("y ~ I(key == '')")


def test_a_blank_among_numbers(df):
    frame = df.assign(z=df.z.astype(object).mask(df.x == 1, " "))
    for formula in ("y ~ z", "y ~ log(z)"):
        fit = frame.reg.fit(formula)
        close(fit.coef, df[1:].reg.fit(formula).coef)
        close(fit.predict(frame), fit.fitted)


def test_text_that_an_expression_makes_is_kept(df):
    assert df.reg.fit("y ~ np.where(x > 6, 'high', '')").nobs == 12


@pytest.mark.parametrize("use", USES)
def test_a_number_beside_its_text_is_refused(use):
    frame = FRAME.assign(key=CODES.astype(object).mask(FRAME.index > 60, CODES.astype(str)))
    with refuses("both as numbers and as text"):
        USES[use](frame.reg)


@pytest.mark.parametrize("use", ["cluster", "by", "groups", "stratify", "folds"])
@pytest.mark.parametrize("typed", ["north", "North.", "North\u200b"])
def test_keys_typed_in_two_ways_are_refused(use, typed):
    keys = CODES.map({0: "North", 1: typed}).fillna("South")
    with refuses("differ only in"):
        USES[use](FRAME.assign(key=keys).reg)
    ordered = pd.Categorical(keys)
    close(USES[use](FRAME.assign(key=ordered).reg), USES[use](FRAME.assign(key=ordered.codes).reg))


def test_text_is_not_compared_with_a_number():
    with refuses("key is text.*pd.to_numeric"):
        FRAME.assign(key=CODES.astype(str)).reg.fit("y ~ I(key == 2)")


def through_stata(frame, **options):
    stream = io.BytesIO()
    frame.to_stata(stream, write_index=False, version=118, **options)
    return pd.read_stata(io.BytesIO(stream.getvalue()))


def through_excel(frame):
    stream = io.BytesIO()
    frame.to_excel(stream, index=False)
    return pd.read_excel(stream)


@pytest.mark.parametrize("trip", [through_stata, through_excel])
def test_a_file_changes_no_fit(trip):
    frame = FRAME.assign(
        h=FRAME.h.astype(object).mask(FRAME.index < 5, None),
        key=FRAME.key.astype(object).mask(FRAME.index > 110, None),
    )
    fit, expected = (one.reg.fit("y ~ x + h", cluster="key") for one in (trip(frame), frame))
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-9)
    close(expected.predict(trip(frame)), expected.predict(frame))


def test_statas_labelled_numbers():
    frame = FRAME.assign(age=(FRAME.c + 20).mask(FRAME.index < 3, 99), likert=FRAME.c % 5 + 1.0)
    labels = {"age": {99: "Refused"}, "likert": {1: "Never", 5: "Always"}}
    frame = through_stata(frame, value_labels=labels)
    with refuses("age .* numbers apart from 'Refused'.*pd.to_numeric"):
        frame.reg.fit("y ~ age")
    assert frame.reg.fit("y ~ C(age)").df_model == frame.age.nunique() - 1
    assert frame.reg.fit("y ~ likert").df_model == 4


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
def test_dense_integers_need_no_hashing(dtype):
    limits = np.iinfo(dtype)
    for lowest in (limits.min, limits.max - 200):
        keys = np.array([lowest + 40 * code for code in CODES.tolist()], dtype)
        with forcing(True, "factorize dense integers without hashing"):
            fits = FRAME.assign(key=keys).reg.fit("y ~ x", by="key")
        assert list(fits) == sorted(set(keys.tolist()))
        close(fits.coef, USES["by"](FRAME.reg))
