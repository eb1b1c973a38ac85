import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from second_opinion.audit import load_record, recording
from second_opinion.audit.record import altered_files
from second_opinion.errors import InputError
from second_opinion.runtime.fingerprints import file_digest
from second_opinion.runtime.paths import record_dir

from . import toy

#: Written by version 0.1 with ``record --profile quick``.
FORMAT_1 = Path(__file__).with_name("format-1")


def assert_holds_format_1(record, studies):
    for name in ("results", "splits", "claims"):
        stored = pd.read_csv(FORMAT_1 / f"{name}.csv", dtype={"split": str, "seed": str})
        stored = stored[stored["study"].isin(studies)].reset_index(drop=True)
        ours = getattr(record, name)
        ours = ours.loc[ours["study"].isin(studies), stored.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(ours, stored, check_dtype=False, rtol=1e-12)
    runs = json.loads((FORMAT_1 / "manifest.json").read_text())["runs"]
    assert all(runs[study].items() <= record.runs[study].items() for study in studies)


def test_format_1_opens_whole():
    record = load_record(FORMAT_1)
    assert_holds_format_1(record, ["icu", "crt", "care"])
    assert len(record.of("icu").results) == len(record.select(study="icu")) > 100


def test_recording_one_study_into_format_1_keeps_the_others_whole(folder, tmp_path):
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    recording.record(toy.STUDY, "full", old)
    assert altered_files(old) == []
    assert_holds_format_1(load_record(old), ["icu", "crt"])
    assert list(load_record(old).of("care").claims["id"]) == ["care-lead"]


def test_predictions_are_stored_without_labels(folder):
    stored = pd.read_parquet(folder / "predictions/toy-death.parquet")
    assert list(stored) == ["split", "stay_id", "model", "seed", "risk"]


@pytest.mark.parametrize("name", ["notes.txt", "tables/care/mine.csv"])
def test_a_folder_with_other_files_is_refused_before_any_work(folder, name):
    (folder / name).write_text("mine")
    before = file_digest(folder)
    with pytest.raises(InputError, match=name):
        recording.record(toy.STUDY, "full", folder)
    assert (toy.CALLS, file_digest(folder)) == ([], before)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("manifest.json", '"format": 2', '"format": 3', "Upgrade"),
        ("manifest.json", '"files"', '"flies"', "damaged"),
        ("manifest.json", '"claims.csv"', '"../claims.csv"', "outside the record"),
        ("results.csv", "estimate", "value", "results.csv cannot be read"),
    ],
)
def test_a_damaged_record_is_named(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_record(folder)


def test_the_committed_record_is_unaltered_and_small():
    assert altered_files(record_dir()) == []
    assert sum(path.stat().st_size for path in record_dir().rglob("*")) < 8e6
