import tracemalloc

import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check, simulate
from second_opinion.icu.data import load_cohort, own
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import label, make_task, task_names

STAYS = "stay_id,patient_id,mortality,los_hours,death_hour\n007,p,1,50,50\n7,p,0,10,\n"
MEASUREMENTS = "stay_id,hours,variable,value\n007,1,NA,140\n7,2,NA,<120\n"


def write(folder, stays=STAYS, measurements=MEASUREMENTS):
    folder.mkdir(exist_ok=True)
    for name, table in (("stays", stays), ("measurements", measurements)):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (folder / f"{name}.csv").write_text(text)
    return folder


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's folder, and its two tables."""
    folder = tmp_path_factory.mktemp("example")
    return folder, *map(pd.read_csv, simulate(folder, seed=3, stays=120))


def assert_same(one, other):
    assert (one.input_names, one.static_names) == (other.input_names, other.static_names)
    np.testing.assert_array_equal(one.inputs, other.inputs)
    np.testing.assert_array_equal(one.static, other.static)
    assert task_names(one) == task_names(other)
    for name in task_names(one):
        ours, theirs = make_task(one, name), make_task(other, name)
        for field in ("stay", "hour", "target"):
            np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field))


def on_the_clock(stays, rows):
    def moment(start, hours):
        return (start + pd.to_timedelta(hours, unit="h")).dt.round("s")

    intime = moment(pd.Timestamp("2019-03-01 07:13"), 50.5 * stays["stay_id"])
    admitted = intime.set_axis(stays["stay_id"])[rows["stay_id"]].set_axis(rows.index)
    stays = stays.assign(
        intime=intime,
        outtime=moment(intime, stays["los_hours"]),
        deathtime=moment(intime, stays["death_hour"]),
    )
    rows = rows.assign(time=moment(admitted, rows["hours"]))
    return stays.drop(columns=["los_hours", "death_hour"]), rows.drop(columns="hours")


def widened(rows, time="hours"):
    return rows.pivot_table("value", ["stay_id", time], "variable").reset_index()


def test_the_example_files_read_back_as_the_simulated_cohort(example):
    read, made = load_cohort(example[0]), simulate_cohort(120, 3)
    stay = read.stays["stay_id"].astype(int).to_numpy() - 1
    columns = [read.input_names.index(name.lower()) for name in made.input_names]
    hours = np.concatenate([np.arange(*made.offsets[s : s + 2]) for s in stay])
    np.testing.assert_array_equal(read.inputs[:, columns], made.inputs[hours])
    for name in ("mortality", "decompensation", "length_of_stay"):
        ours, theirs = make_task(read, name), make_task(made, name)
        order = np.argsort(stay[ours.stay], kind="stable")
        np.testing.assert_array_equal(ours.target[order], theirs.target)
    assert not read.flow["removed"].any()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("clock", [False, True])
def test_exports_read_as_the_plain_format(tmp_path, example, clock, wide):
    folder, stays, rows = example
    time = "time" if clock else "hours"
    if clock:
        stays, rows = on_the_clock(stays, rows)
    if wide:
        rows = widened(rows, time).assign(hadm_id=5, subject_id=6, mortality=1, nurse="Kim")
    stays = stays.replace({"sex": {"Female": "w"}, "mortality": {1: "overleden"}})
    columns = {"stays.stay_id": "Encounter", "measurements.stay_id": "enc", time: "Taken at"}
    stays = stays.rename(columns={"stay_id": "Encounter"})
    rows = rows.rename(columns={"stay_id": "enc", time: "Taken at"})
    labels = {"w": "female", "overleden": "died"}
    read = load_cohort(write(tmp_path, stays, rows), columns=columns, labels=labels)
    assert_same(read, load_cohort(folder))


def test_offsets_from_utc_are_used_and_may_not_be_mixed_with_local_times(tmp_path):
    stays = "stay_id,patient_id,intime,outtime\n1,1,2021-03-27T12:00+01:00,2021-03-28T12:00+02:00\n"
    rows = "stay_id,time,variable,value\n1,2021-03-27T12:30Z,pulse,60\n"
    cohort = load_cohort(write(tmp_path, stays, rows))
    assert (cohort.stays["los_hours"][0], cohort.measurements.hour[0]) == (23, 1.5)
    with pytest.raises(InputError, match="column 'time': either it or the stays' intime has"):
        check(write(tmp_path, stays, rows.replace("Z", "")))


def test_dates_without_clock_times_are_refused(tmp_path, example):
    stays, rows = on_the_clock(*example[1:])
    with pytest.raises(InputError, match="'time': it holds dates without clock times"):
        check(write(tmp_path, stays, rows.assign(time=rows["time"].dt.date)))


@pytest.mark.parametrize(
    ("column", "message"),
    [("SepsisLabel", "header suggests an outcome"), ("flag", "never changes within a stay")],
)
def test_a_wide_table_cannot_smuggle_in_an_outcome(tmp_path, example, column, message):
    _, stays, rows = example
    wide = widened(rows)
    wide[column] = wide["stay_id"].map(stays.set_index("stay_id")["mortality"])
    with pytest.raises(InputError, match=f"{column}.*{message}.*-p variables"):
        check(write(tmp_path, stays, wide))
    assert load_cohort(tmp_path, variables=["heart_rate", "pH"]).inputs.shape[1] == 4


@pytest.mark.parametrize("header", ["itemid,valuenum", "test,result"])
def test_a_long_table_with_other_headers_is_not_taken_for_a_wide_one(tmp_path, header):
    rows = MEASUREMENTS.replace("variable,value", header)
    if "item" in header:
        rows = rows.replace("NA", "211")
    with pytest.raises(InputError, match="-p columns"):
        check(write(tmp_path, STAYS, rows))
    columns = dict(zip(["variable", "value"], header.split(","), strict=True))
    assert load_cohort(tmp_path, columns=columns).measurements.value.tolist() == [140, 120]


def test_a_length_of_stay_needs_its_unit(tmp_path, example):
    folder, stays, rows = example
    write(tmp_path, stays.rename(columns={"los_hours": "los"}), rows)
    with pytest.raises(InputError, match="'los': this length of stay could be in hours or in days"):
        check(tmp_path)
    assert check(tmp_path, columns={"los_hours": "los"})[0] == check(folder)[0]
    write(tmp_path, stays.assign(los_hours=stays["los_hours"] / 24), rows)
    with pytest.raises(InputError, match="seems to be in days"):
        check(tmp_path)
    assert check(tmp_path, columns={"los_days": "los_hours"})[0] == check(folder)[0]


def test_without_a_length_no_short_stay_enters_mortality(tmp_path, example):
    folder, stays, rows = example
    stays = stays.drop(columns="los_hours")
    entered = make_task(load_cohort(write(tmp_path, stays, rows)), "mortality").stay
    assert set(entered) <= set(make_task(load_cohort(folder), "mortality").stay)
    assert len(entered) == (rows.groupby("stay_id")["hours"].max() >= 48).sum()
    with pytest.raises(InputError, match="nothing shows which stays lasted 48 hours"):
        check(write(tmp_path, stays, rows[rows["hours"] <= 48]))


@pytest.mark.parametrize(
    ("mortality", "los", "death", "last", "samples"),
    [
        (1, 96, 96, 10, (1, 92, 92)),
        (0, "", "", 10, (0, 6, 0)),  # nothing shows that it lasted
        (0, "", "", 49, (1, 45, 0)),
        (1, "", 90, 10, (0, 6, 0)),  # a late death would let in only those who die
        (1, 96, 20, 10, (0, 16, 16)),  # already dead
        (0, 96, 0, 10, (1, 92, 92)),  # 0 stands for no death
        (1, 96, "", 10, (1, 0, 92)),
        ("", 96, "", 10, (0, 0, 92)),  # not known to have survived
    ],
)
def test_who_is_predicted_for(tmp_path, mortality, los, death, last, samples):
    stays = f"stay_id,patient_id,mortality,los_hours,death_hour\n1,1,{mortality},{los},{death}\n"
    write(tmp_path, stays, f"stay_id,hours,variable,value\n1,1,a,1\n1,{last},a,1\n")
    tasks = check(tmp_path)[0]["tasks"]
    assert tuple(task["samples"] for task in tasks.values()) == samples
    assert mortality == 1 or tasks["decompensation"]["positives"] == 0


def test_everyone_having_a_death_hour_is_refused(tmp_path, example):
    _, stays, rows = example
    stays = stays.drop(columns="mortality")
    for survivors, message in ((0, "could mean a survivor"), (stays["los_hours"], "follow-up")):
        with pytest.raises(InputError, match=message):
            check(write(tmp_path, stays.fillna({"death_hour": survivors}), rows))


def test_a_death_before_admission_is_counted_and_a_placeholder_refused(tmp_path):
    stays = "stay_id,patient_id,intime,deathtime\n007,1,2020-01-02 10:00,\n7,2,2020-01-02 10:00,"
    flow = load_cohort(write(tmp_path, stays + "2020-01-02 09:00")).flow.set_index("step")
    assert flow.loc["Alive at admission", "removed"] == 1
    with pytest.raises(InputError, match="row 3, column 'deathtime'.*empty for a survivor"):
        check(write(tmp_path, stays + "1900-01-01 00:00"))


def test_check_counts_what_labelling_lists(example):
    cohort = load_cohort(example[0])
    for name, counts in check(example[0])[0]["tasks"].items():
        task = label(cohort, name, np.inf)[0]
        assert counts["samples"] == len(task.stay)
        assert task.kind == "multiclass" or counts["positives"] == task.target.sum()


def test_check_is_small_for_long_stays_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))
    ids = np.arange(2000)
    stays = pd.DataFrame({"stay_id": ids, "patient_id": ids, "los_hours": 20_000})
    rows = pd.DataFrame({"stay_id": ids, "hours": 1, "variable": ids % 500, "value": 1})
    folder = write(tmp_path / "data", stays, rows)
    tracemalloc.start()
    counts, _ = check(folder)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert counts["tasks"]["length_of_stay"]["samples"] == 2000 * 19_996
    assert peak < 50e6
    assert not list((tmp_path / "cache").rglob("*"))


def test_every_dropped_row_is_in_the_flow(tmp_path):
    dropped = "8,1,NA,1\n7,3,NA,haemolysed\n7,4,NA,\n007,1,NA,140\n7,-1,NA,1\n7,11,NA,1\n"
    cohort = load_cohort(write(tmp_path, STAYS + "7,p,0,10,\n", MEASUREMENTS + dropped))
    assert cohort.measurements.value.tolist() == [140, 120]
    assert cohort.flow.groupby("unit")["removed"].sum().to_dict() == {"stays": 1, "measurements": 6}


def test_only_named_columns_become_inputs(tmp_path):
    stays = "stay_id,patient_id,los_hours,Age,to morgue,hours\n007,1,9,> 89,1,3\n7,2,9,300,0,\n"
    assert load_cohort(write(tmp_path, stays)).static_names == ("age",)
    np.testing.assert_array_equal(
        load_cohort(tmp_path, static=["hours"]).static, [[90, 3], [90, np.nan]]
    )
    with pytest.raises(InputError, match="'LOS hours', which has a meaning of its own"):
        load_cohort(tmp_path, static=["LOS hours"])


def test_a_label_that_few_patients_share_is_no_input(tmp_path):
    stays = "".join(f"{n},{min(n, 11)},0,{'medical' if n < 11 else 'Zed'}\n" for n in range(30))
    cohort = load_cohort(write(tmp_path, "stay_id,patient_id,mortality,icu_type\n" + stays))
    assert cohort.static_names == ("icu_type->medical",)
    assert 19 in cohort.flow["changed"].tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("patient_id", "person", "stays.csv: the column 'patient_id' is missing.*-p columns"),
        ("mortality,los_hours,death_hour", "a,b,c", "stays.csv: it has no outcome.*-p columns"),
        ("\n7,p,0", "\n007,p,0", "row 3, column 'stay_id': this stay has an earlier row"),
        ("\n7,p,0", "\n7,p,-1", "row 3, column 'mortality'.*-p labels"),
        (",10,", ",-10,", "row 3, column 'los_hours': it is negative"),
        (",10,", ",10,-1", "row 3, column 'death_hour': it is negative"),
        (",10,", ",10,3", "row 3, column 'death_hour': the patient dies during this stay"),
        (",10,", ",,1", "row 3, column 'death_hour': the patient dies during this stay"),
        (",10,", ",45000,", "row 3, column 'los_hours': it is above the limit"),
        ("7,2,NA", "7,45000,NA", "measurements.csv, row 3, column 'hours': it is above the limit"),
        (",hours,", ",time,", "stays.csv: the column 'intime' is missing"),
        ("007,p,1,50,50\n7,p,0,10,\n", "", "stays.csv: no stays are left at the step .Rows"),
        ("007,1,NA,140\n7,", "8,", "no measurements are left at the step .Its stay_id is in"),
        ("1,NA,140\n7,2", "99,NA,140\n7,99", "no measurements are left at the step .Taken"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, STAYS.replace(old, new), MEASUREMENTS.replace(old, new)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"stay": "x"}}, "cannot map 'stay'"),
        ({"columns": {"stay_id": None}}, "must be text"),
        ({"columns": {"sofa": "score"}}, "'score', which is not there"),
        ({"labels": {"w": "lady"}}, "Map it to female"),
        ({"variables": ["pulse"]}, "it has no 'pulse'"),
    ],
)
def test_bad_options_get_one_message(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path), **options)


@pytest.mark.parametrize("limit", ["MAX_VARIABLES", "MAX_CELLS"])
def test_limits_are_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(own, limit, 0)
    with pytest.raises(InputError, match="measurements.csv.*the limit of 0"):
        check(write(tmp_path))


def test_a_wrong_name_or_folder_says_what_is_expected(tmp_path):
    with pytest.raises(InputError, match="one of: simulated, physionet-2012"):
        load_cohort("physionet2012")
    with pytest.raises(InputError, match="holds no ICU tables"):
        load_cohort(tmp_path)
    (tmp_path / "stays.csv").write_text(STAYS)
    with pytest.raises(InputError, match="the table 'measurements' is missing"):
        load_cohort(tmp_path)


@pytest.mark.parametrize(
    ("names", "converter"),
    [
        ("hosp icu", "MIMIC-IV-MEDS"),
        ("patient.csv.gz vitalPeriodic.csv.gz", "eICU-MEDS"),
        ("PERSON.csv VISIT_OCCURRENCE.csv", "OMOP-MEDS"),
        ("Patient.ndjson Observation.ndjson", "fhir2meds"),
    ],
)
def test_an_unsupported_format_is_named_with_its_converter(tmp_path, names, converter):
    for name in names.split():
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"not supported.*{converter}"):
        check(tmp_path)
