import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check
from second_opinion.icu.data import load_cohort, meds

START = pd.Timestamp("2150-01-01 06:00")
#: Subject, hour, code and value. Subject 1 has two stays in one admission, and dies after them.
EVENTS = [
    (1, None, "GENDER//F", None),
    (1, -60 * 365.25 * 24, "MEDS_BIRTH", None),
    (1, -1, "LAB//pulse", 1),
    (1, 0, "ICU_ADMISSION//Medical", None),
    (1, 0, "ICU_ADMISSION_WEIGHT", None),
    (1, 1.5, "LAB//pulse", 80),
    (1, 50, "ICU_DISCHARGE//Medical", None),
    (1, 50, "ICU_ADMISSION//Surgical", None),
    (1, 51, "LAB//pulse", 90),
    (1, 52, "LAB//rare", 2),
    (1, 90, "HOSPITAL_DISCHARGE//DIED", 7),  # at midnight
    (1, 105, "MEDS_DEATH", None),
    (1, 110, "ICU_DISCHARGE//Surgical", None),
    (2, 0, "ICU_ADMISSION//Medical", None),
    (2, 2, "LAB//pulse", 70),
    (2, 60, "ICU_DISCHARGE//Medical", None),
    (2, 70, "HOSPITAL_DISCHARGE//HOME", None),
    (2, 900, "HOSPITAL_DISCHARGE//DIED", None),
    (2, 900, "MEDS_DEATH", None),
    (3, 0, "ICU_ADMISSION", None),
    (3, 3, "LAB//pulse", 60),
]


def write(folder, events=EVENTS, **renamed):
    frame = pd.DataFrame(events, columns=["subject_id", "time", "code", "numeric_value"])
    frame["time"] = START + pd.to_timedelta(frame["time"], unit="h")
    for old, new in renamed.items():
        frame["code"] = frame["code"].str.replace(old, new)
    for subject, shard in frame.astype({"numeric_value": "float32"}).groupby("subject_id"):
        (folder / "data" / str(subject)).mkdir(parents=True, exist_ok=True)
        shard.to_parquet(folder / "data" / str(subject) / "0.parquet")
    return folder


def test_a_stay_ends_as_the_first_hospital_discharge_after_it(tmp_path):
    cohort = load_cohort(write(tmp_path))
    stays = cohort.stays
    assert stays["stay_id"].tolist() == ["1-1", "1-2", "2-1", "3-1"]
    np.testing.assert_array_equal(stays["mortality"], [1, 1, 0, np.nan])
    np.testing.assert_array_equal(stays["los_hours"], [50, 60, 60, np.nan])
    np.testing.assert_array_equal(stays["death_hour"], [105, 55, np.inf, np.nan])
    assert (stays["age"][0], stays["sex"][0], stays["icu_type"][1]) == (60, "Female", "surgical")
    assert cohort.variables == ("LAB//pulse", "LAB//rare")
    assert cohort.measurements.hour.tolist() == [1.5, 1, 2, 2, 3]
    assert cohort.measurements.value.tolist() == [80, 90, 2, 70, 60]


def test_the_commonest_or_the_named_variables_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(meds, "COMMONEST", 1)
    assert check(write(tmp_path))[1]["Variables"]["variable"].tolist() == ["LAB//pulse"]
    assert load_cohort(tmp_path, variables=["LAB//rare"]).variables == ("LAB//rare",)
    with pytest.raises(InputError, match="no stay has a number under the code 'LAB//none'"):
        check(tmp_path, variables=["LAB//none"])


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("ICU_ADMISSION", "UNIT_IN", {"icu_admission": "UNIT_IN"}),
        ("DIED", "Expired", {"death": ["HOSPITAL_DISCHARGE//Expired"]}),
    ],
)
def test_other_codes_are_asked_for(tmp_path, old, new, codes):
    other = write(tmp_path / "other", **{old: new})
    with pytest.raises(InputError, match=f"the code for {min(codes)}.*-p codes"):
        check(other)
    assert check(other, codes=codes)[0] == check(write(tmp_path / "usual"))[0]


def test_a_death_may_be_an_event_of_its_own(tmp_path):
    events = [event for event in EVENTS if event[:3] != (1, 105, "MEDS_DEATH")]
    folder = write(tmp_path, [*events, (1, 89, "MEDS_DEATH", None)], DIED="UNK")
    stays = load_cohort(folder, codes={"death": "MEDS_DEATH"}).stays
    np.testing.assert_array_equal(stays["death_hour"], [89, 39, np.inf, np.nan])


def test_bad_shards_get_one_message(tmp_path):
    shard = write(tmp_path) / "data" / "1" / "0.parquet"
    frame = pd.read_parquet(shard)
    frame.drop(columns="numeric_value").assign(text_value="a").to_parquet(shard)
    assert check(tmp_path)[0]["stays"] == 4
    frame.rename(columns={"subject_id": "patient_id"}).to_parquet(shard)
    with pytest.raises(InputError, match="0.parquet: the column 'subject_id' is missing"):
        check(tmp_path)
    shard.write_bytes(shard.read_bytes()[:-20])
    with pytest.raises(InputError, match="0.parquet: it is cut off"):
        check(tmp_path)


def test_the_mimic_iv_demo_agrees_with_a_plain_loop(data):
    folder = data("mimic-iv-demo-meds")
    events = pd.read_parquet(folder / "data", columns=["subject_id", "time", "code"])
    events = events[events["code"].str.match("ICU_|HOSPITAL_DISCHARGE")]
    expected = []
    for subject, time, _ in events[events["code"].str.match("ICU_ADMISSION")].to_numpy():
        later = events[(events["subject_id"] == subject) & (events["time"] > time)]
        out = later[later["code"].str.match("ICU_DISCHARGE")].iloc[0]
        left = later[later["code"].str.match("HOSPITAL")].iloc[0]
        expected.append(((out["time"] - time).total_seconds() / 3600, "DIED" in left["code"]))
    stays = load_cohort(folder).stays
    assert len(stays) == 140
    np.testing.assert_allclose(stays[["los_hours", "mortality"]], expected)


def test_a_timed_death_in_hospital_counts_whatever_the_discharge_says(tmp_path):
    for hour, fate in ((40.5, [1, 40.5]), (66, [0, np.inf])):  # hour 66 is a bare date
        stays = load_cohort(write(tmp_path, [*EVENTS, (2, hour, "MEDS_DEATH", None)])).stays
        assert stays.loc[2, ["mortality", "death_hour"]].tolist() == fate
