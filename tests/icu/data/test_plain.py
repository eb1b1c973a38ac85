import numpy as np
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check, simulate
from second_opinion.icu.data import load_cohort, plain
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import make_task

STAYS = "stay_id,patient_id,mortality,los_hours,death_hour\n007,NA,1,50,50\n7,NA,0,10,\n"
MEASUREMENTS = "stay_id,hours,variable,value\n007,1,NA,140\n7,2,NA,<120\n"


def write(folder, stays=STAYS, measurements=MEASUREMENTS):
    (folder / "stays.csv").write_text(stays)
    (folder / "measurements.csv").write_text(measurements)
    return folder


def test_the_example_files_read_back_as_the_simulated_cohort(tmp_path):
    simulate(tmp_path, seed=3, stays=60)
    read, made = load_cohort(tmp_path), simulate_cohort(60, 3)
    stay = read.stays["stay_id"].astype(int).to_numpy() - 1
    columns = [read.input_names.index(name.lower()) for name in made.input_names]
    hours = np.concatenate([np.arange(*made.offsets[s : s + 2]) for s in stay])
    np.testing.assert_array_equal(read.inputs[:, columns], made.inputs[hours])
    for name in ("mortality", "decompensation", "length_of_stay"):
        ours, theirs = make_task(read, name), make_task(made, name)
        order = np.argsort(stay[ours.stay], kind="stable")
        np.testing.assert_array_equal(ours.target[order], theirs.target)
    assert not read.flow["removed"].any()


def test_check_counts_however_small_the_cohort(tmp_path):
    assert check(write(tmp_path))[0] == {
        "stays": 2,
        "patients": 1,
        "tasks": {
            "mortality": {"samples": 1, "positives": 1},
            "decompensation": {"samples": 46 + 6, "positives": 24},
            "length_of_stay": {"samples": 46 + 6},
        },
    }


@pytest.mark.parametrize(
    ("stays", "tasks"),
    [
        ("los_hours\n007,1,6\n7,2,", {"length_of_stay": {"samples": 2}}),
        # With no length of stay, the hours run to the last measurement.
        ("death_hour\n007,1,30\n7,2,", {"decompensation": {"samples": 4, "positives": 2}}),
        # A death before hour 48 is no mortality sample; one at an unknown hour is no hourly one.
        (
            "mortality,death_hour\n007,1,1,\n7,2,1,3",
            {
                "mortality": {"samples": 0, "positives": 0},
                "decompensation": {"samples": 0, "positives": 0},
            },
        ),
    ],
)
def test_the_outcome_columns_decide_the_tasks(tmp_path, stays, tasks):
    write(tmp_path, f"stay_id,patient_id,{stays}\n", MEASUREMENTS + "007,8.5,NA,141\n")
    assert check(tmp_path)[0]["tasks"] == tasks
    assert load_cohort(tmp_path).static.shape == (2, 1)


def test_every_dropped_row_is_in_the_flow(tmp_path):
    dropped = "8,1,NA,1\n7,3,NA,haemolysed\n7,4,NA,\n007,1,NA,140\n7,-1,NA,1\n7,11,NA,1\n"
    cohort = load_cohort(write(tmp_path, STAYS + "7,NA,0,10,\n", MEASUREMENTS + dropped))
    assert cohort.measurements.value.tolist() == [140, 120]
    assert cohort.flow.groupby("unit")["removed"].sum().to_dict() == {"stays": 1, "measurements": 6}


def test_only_named_columns_become_inputs(tmp_path):
    write(
        tmp_path, "stay_id,patient_id,los_hours,Age,to morgue,hours\n007,1,9,70,1,3\n7,2,9,,0,4\n"
    )
    assert load_cohort(tmp_path).static_names == ("age",)
    np.testing.assert_array_equal(
        load_cohort(tmp_path, static=["hours"]).static, [[70, 3], [np.nan, 4]]
    )
    with pytest.raises(InputError, match="'LOS hours', which has a meaning of its own"):
        load_cohort(tmp_path, static=["LOS hours"])


def test_names_that_few_patients_share_are_replaced(tmp_path):
    stays = "".join(
        f"{n},{min(n, 11)},0,{'medical' if n < 11 else 'Zed ward'}\n" for n in range(30)
    )
    rows = "".join(f"{n},1,{'pulse' if n < 11 else 'Zed level'},1\n" for n in range(30))
    header = "stay_id,hours,variable,value\n"
    cohort = load_cohort(
        write(tmp_path, "stay_id,patient_id,mortality,icu_type\n" + stays, header + rows)
    )
    assert cohort.variables == ("pulse", "rare variable 2")
    assert cohort.static_names == ("icu_type->medical", "icu_type->other")
    assert cohort.flow["changed"].tolist().count(19) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("patient_id", "person", "stays.csv: the column 'patient_id' is missing"),
        ("mortality,los_hours,death_hour", "a,b,c", "stays.csv: it has no outcome"),
        ("\n7,NA,0", "\n007,NA,0", "row 3, column 'stay_id': this stay has an earlier row"),
        (",10,", ",-10,", "row 3, column 'los_hours': it is negative"),
        (",10,", ",10,-1", "row 3, column 'death_hour': it is negative"),
        (",10,", ",10,0", "row 3, column 'death_hour': the patient dies during this stay"),
        (",10,", ",45000,", "row 3, column 'los_hours': it is above the limit"),
        ("7,2,NA", "7,45000,NA", "measurements.csv, row 3, column 'hours': it is above the limit"),
        (
            "007,NA,1,50,50\n7,NA,0,10,\n",
            "",
            "stays.csv: no stays are left after the step .Rows read",
        ),
        ("007,1,NA,140\n7,", "8,", "no measurements are left after the step .Its stay_id is in"),
        (
            "1,NA,140\n7,2",
            "99,NA,140\n7,99",
            "no measurements are left after the step .Taken during",
        ),
    ],
)
def test_bad_input_gets_one_message(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, STAYS.replace(old, new), MEASUREMENTS.replace(old, new)))


@pytest.mark.parametrize("limit", ["MAX_VARIABLES", "MAX_CELLS"])
def test_limits_are_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(plain, limit, 0)
    with pytest.raises(InputError, match="measurements.csv.*the limit of 0"):
        plain.read_plain(write(tmp_path) / "stays.csv", tmp_path / "measurements.csv")


def test_a_wrong_name_or_folder_says_what_is_expected(tmp_path):
    with pytest.raises(InputError, match="one of: simulated, physionet-2012"):
        load_cohort("physionet2012")
    with pytest.raises(InputError, match="holds no ICU tables"):
        load_cohort(tmp_path)
    (tmp_path / "stays.csv").write_text(STAYS)
    with pytest.raises(InputError, match="the table 'measurements' is missing"):
        load_cohort(tmp_path)
