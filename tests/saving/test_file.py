"""The file: strict, written whole, and refused clearly if it is not as it was saved."""

import base64
import json
import os
import pickle

import pytest

import pdreg
from pdreg.saving import file
from tests.saving.support import facts_in, frame_of, write_with_checksum

FIT = frame_of().reg.fit("y ~ x + g")


@pytest.fixture
def path(tmp_path):
    FIT.save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_it_is_strict_json(path):
    frame_of().reg.fit("y ~ x + I(2 * x)", cov_type="HC1").save(str(path))
    facts = json.loads(path.read_text("ascii"), parse_constant=pytest.fail)["model"]
    assert facts["coefficients"][2] == "NaN"
    assert facts["covariance"]["robust"]["most_constraints"] == "Infinity"


def test_other_spacing_is_no_edit(path):
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert pdreg.load(path).coef.equals(FIT.coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged: it is cut short"),
        (lambda text: text.replace('"nobs": 120', '"nobs": 121'), "fails its checksum"),
        (lambda text: text.replace('"NaN"', "NaN"), "not strict JSON"),
        (lambda text: text.replace('"NaN"', "1e999"), "not strict JSON"),
        (lambda text: text.replace('"nobs"', '"nobs": 1, "nobs"'), "not strict JSON"),
        (lambda text: text.replace('"NaN"', "[" * 10**5 + "]" * 10**5), "not strict JSON"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3 .* Upgrade"),
        (lambda text: text.replace('"version": 2', '"version": true'), "no version"),
        (lambda text: "", "not a saved fit"),
        (lambda text: "x,y\n1,2\n", "not a saved fit"),
        (lambda text: '{"cells": [], "about": {"format": "pdreg"}}', "not a saved fit"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    path.write_text(change(path.read_text()))
    with pytest.raises(pdreg.PdregError, match=message):
        pdreg.load(path)


def test_a_pickle_is_refused(path):
    path.write_bytes(pickle.dumps(FIT))
    with pytest.raises(pdreg.PdregError, match="not a saved fit"):
        pdreg.load(path)


def test_the_limit_of_size_holds_both_ways(path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 100)
    for call in (FIT.save, pdreg.load):
        with pytest.raises(pdreg.PdregError, match="past the limit of 100 bytes"):
            call(path)


@pytest.mark.parametrize("claim", [{"width": 10**9}, {"width": 9_000}, {"counts": [0] * 30_000}])
def test_a_sparse_matrix_cannot_claim_more_room_than_the_design_needs(claim, path):
    facts = facts_in(path)
    facts["decomposition"]["root"] |= claim
    with pytest.raises(pdreg.PdregError, match=r"damaged: model\.decomposition\.root"):
        pdreg.load(write_with_checksum(path, facts))


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("values", lambda packed: packed[:-8]),
        ("values", lambda packed: packed[:-1]),
        ("values", lambda packed: b"\xff" * 8 + packed[8:]),  # NaN
        ("places", lambda packed: b"\xff\x00" + packed[2:]),
    ],
)
def test_packed_numbers_are_checked_as_listed_ones_are(field, change, path):
    facts = facts_in(path)
    root = facts["decomposition"]["root"]
    root[field] = base64.b64encode(change(base64.b64decode(root[field]))).decode()
    with pytest.raises(pdreg.PdregError, match=rf"damaged: model\.decomposition\.root\.{field}"):
        pdreg.load(write_with_checksum(path, facts))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        frame_of().reg.fit("y ~ z").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_replaced_file_keeps_its_link_and_its_mode(path):
    link = path.with_name("latest.json")
    link.symlink_to(path)
    path.chmod(0o600)
    frame_of().reg.fit("y ~ z").save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert pdreg.load(path).formula == "y ~ z"


def test_wrong_arguments(path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        FIT.save(path.parent / "absent" / "fit.json")
    with pytest.raises(pdreg.PdregError, match="is not a file"):
        FIT.save(path.parent)
    with pytest.raises(pdreg.PdregError, match="path must name a file"):
        pdreg.load(3)
    with pytest.raises(pdreg.PdregError, match="env= must be a mapping"):
        pdreg.load(path, env=[len])
