import shutil

import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check
from second_opinion.icu.data import load_cohort, physionet
from second_opinion.icu.data.assemble import read_variables
from second_opinion.icu.labels import make_task

ADMISSION = """Time,Parameter,Value
00:00,RecordID,{}
00:00,Age,54
00:00,Gender,-1
00:00,Height,1.8
00:00,ICUType,4
00:00,Weight,80
"""
ODDITIES = """00:30,HR,73
00:30,HR,70
01:00,,2.9
02:00,pH,735
03:00,DiasABP,-1
05:00,Weight,82
48:00,HR,90
"""
OUTCOMES = (
    "RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n8,6,1,-1,-1,0\n7,-1,8,3,2,1\n"
)


@pytest.fixture
def challenge_2012(tmp_path):
    (tmp_path / "set-a").mkdir()
    (tmp_path / "set-a/7.txt").write_text(ADMISSION.format(7) + ODDITIES)
    (tmp_path / "set-a/8.txt").write_text(ADMISSION.format(8))
    (tmp_path / "Outcomes-a.txt").write_text(OUTCOMES)
    return tmp_path


def pack(folder, name, form):
    shutil.make_archive(folder / name, form, folder, name)
    shutil.rmtree(folder / name)


@pytest.mark.parametrize("layout", ["unpacked", "gztar", "zip", "windows"])
def test_2012_with_every_oddity_of_the_release(challenge_2012, layout):
    if layout == "windows":
        for file in challenge_2012.rglob("*.txt"):
            file.write_text(file.read_text() + "\n", "utf-8-sig", newline="\r\n")
    elif layout != "unpacked":
        pack(challenge_2012, "set-a", layout)
    cohort = load_cohort(challenge_2012)
    assert (cohort.name, cohort.data) == ("own", "own")
    assert cohort.inputs[[0, 46, 47], cohort.input_names.index("HR")].tolist() == [73, 73, 90]
    assert cohort.measurements.value.tolist() == [70, 73, 90, 82]
    np.testing.assert_array_equal(cohort.static[0], [54, np.nan, np.nan, 80, 0, 0, 0, 1])
    np.testing.assert_array_equal(cohort.stays["saps_i"], [np.nan, 6])
    assert cohort.flow["removed"].sum() == 19 - 4
    assert make_task(cohort, "mortality").target.tolist() == [[1]]
    assert make_task(cohort, "hospital_stay").remaining.tolist() == list(range(67, 23, -1))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("set-a/7.txt", "Time,", "When,", r"7\.txt, row 1"),
        ("set-a/7.txt", "02:00,pH", "2h,pH", r"7\.txt, row 11, column 'Time'"),
        ("set-a/8.txt", "Age,54", "Age,old", r"8\.txt.*Row #3.*'old'"),
        ("set-a/7.txt", "48:00,HR", "48:00,hr", r"7\.txt, row 14, column 'Parameter'"),
        ("Outcomes-a.txt", "\n8,", "\n9,", r"8\.txt: its RecordID has 0 rows"),
    ],
)
def test_a_damaged_2012_file_is_named(challenge_2012, file, old, new, message):
    (challenge_2012 / file).write_text((challenge_2012 / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_cohort(challenge_2012)


def test_a_cut_archive_or_missing_outcomes_are_refused(challenge_2012):
    pack(challenge_2012, "set-a", "gztar")
    archive = challenge_2012 / "set-a.tar.gz"
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"set-a\.tar\.gz: it is cut off"):
        load_cohort(challenge_2012)
    (challenge_2012 / "Outcomes-a.txt").unlink()
    with pytest.raises(InputError, match="outcomes are missing"):
        load_cohort(challenge_2012)


def write_2019(path, **columns):
    names = [v.name for v in read_variables(physionet.HERE / "physionet2019_variables.csv")]
    frame = pd.DataFrame({"Age": 60, "Gender": 1, **columns})
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = frame.reindex(columns=[*names, *physionet.ABOUT_THE_STAY])
    frame.to_csv(path, sep="|", index=False, na_rep="NaN")


@pytest.mark.parametrize("layout", ["zip", "", "training/"])
def test_2019_counts_hours_from_admission_in_each_layout(tmp_path, layout):
    under = layout.replace("zip", "")
    write_2019(
        tmp_path / f"{under}training_setA/p000001.psv",
        HR=[80, None, 95],
        ICULOS=[3, 4, 5],
        SepsisLabel=[0, 1, 1],
    )
    write_2019(tmp_path / f"{under}training_setB/p100001.psv", ICULOS=[1], SepsisLabel=[0])
    for name in ("training_setA", "training_setB") if layout == "zip" else ():
        pack(tmp_path, name, "zip")
    cohort = load_cohort(tmp_path)
    task = make_task(cohort, "sepsis")
    assert cohort.stays["hospital"].tolist() == ["A", "B"]
    assert (task.hour.tolist(), task.target[:, 0].tolist()) == ([3, 4, 5, 1], [0, 1, 1, 0])
    np.testing.assert_array_equal(cohort.inputs[:, 0], [np.nan, np.nan, 80, 80, 95, np.nan])


@pytest.mark.parametrize(
    ("hours", "labels", "column"),
    [([1, 3], [0, 0], "row 3, column 'ICULOS'"), ([1, 2], [1, 0], "row 3, column 'SepsisLabel'")],
)
def test_a_2019_record_that_breaks_the_format_is_named(tmp_path, hours, labels, column):
    write_2019(tmp_path / "p000001.psv", ICULOS=hours, SepsisLabel=labels)
    with pytest.raises(InputError, match=f"p000001.psv, {column}"):
        load_cohort(tmp_path)


def test_only_the_whole_release_counts_as_open_data(challenge_2012, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("second_opinion.runtime.datasets.locate", lambda name: challenge_2012)
    with pytest.raises(InputError, match="it has 2 stays, but physionet-2012 has 12000"):
        load_cohort("physionet-2012")


@pytest.mark.slow
def test_the_real_2012_release_and_its_published_splits(data):
    published = pd.read_csv(data("physionet-2012/published_splits.csv"), index_col="RecordID")
    cohort = load_cohort("physionet-2012")
    task = make_task(cohort, "mortality")
    assert (cohort.data, len(task.stay), task.target.sum()) == ("real", 11_988, 554 + 568 + 585)
    assert cohort.flow.set_index("step")["removed"]["Names its variable"] == 2403
    for split in cohort.splits:
        parts = published[f"split{split.name}"][cohort.stays["stay_id"]].to_numpy()
        assert split.train.tolist() == np.flatnonzero(parts == "train").tolist()
        assert split.test.tolist() == np.flatnonzero(parts == "test").tolist()
    assert len(np.setdiff1d(task.stay, [split.test for split in cohort.splits])) == 7033


@pytest.mark.slow
def test_the_real_2019_release(data):
    counts, _ = check(data("physionet-2019"))
    assert (counts["stays"], counts["tasks"]["sepsis"]["samples"]) == (40_336, 790_215 + 761_995)
    stays = load_cohort("physionet-2019").stays
    assert (stays["sepsis_hour"] < np.inf).groupby(stays["hospital"]).sum().tolist() == [1790, 1142]
