"""Every form of file, through each study's own reader, gives the clean files' result."""

import numpy as np
import pandas as pd
import pytest

from second_opinion.care import commands as care
from second_opinion.care.data.log import COLUMNS
from second_opinion.care.data.simulator import simulate_log
from second_opinion.crt import commands as crt
from second_opinion.crt.data.formats import CCS, DRUG_CLASSES, TABLES
from second_opinion.crt.data.records import read_records
from second_opinion.crt.data.simulator import simulate_hospital
from second_opinion.errors import InputError
from second_opinion.icu import commands as icu
from second_opinion.icu.data import load_cohort
from second_opinion.icu.data.plain import MEASUREMENTS, STAYS
from second_opinion.tables import write_csv
from tests.tables.forms import FORMS, load

QUICK = ("xlsx", "semicolons_and_decimal_commas", "summer_offsets")


def write_care(folder):
    log = simulate_log(clients=25).log.frame()
    # Gaps of exactly nine days, and of a second more, across both changes of summer time.
    times = ["2021-03-22 12:00", "2021-03-31 12:00", "2021-10-25 12:00", "2021-11-03 12:00"]
    times = pd.to_datetime([*times, "2021-11-12 12:00:01", "2022-06-01"], format="ISO8601")
    edges = log.iloc[[0] * len(times)].assign(
        client=1000, time=times, measure=log["measure"].mode()[0]
    )
    # The order of a client's simultaneous incidents is the file's, so shuffling would change it.
    write_csv(pd.concat([log, edges]).drop_duplicates(["client", "time"]), folder / "incidents.csv")


def care_result(folder):
    return care.check(folder)[0]


def write_crt(folder):
    crt.write_tables(simulate_hospital(recipients=12, notes=1).tables, folder)


def crt_result(folder):
    records = read_records(folder)
    tables = {name: _rows(records.tables[name]) for name in TABLES}
    return crt.check(folder)[0] | tables


def write_icu(folder):
    icu.simulate(folder, stays=4)


def icu_result(folder):
    cohort = load_cohort(folder, published_splits=False)
    return icu.check(folder)[0] | {"inputs": cohort.inputs, "static": cohort.static}


def _rows(frame):
    return frame.sort_values(list(frame.columns)).to_csv(index=False).splitlines()


STUDIES = {
    "care": (write_care, care_result, {"incidents": COLUMNS}),
    "crt": (write_crt, crt_result, TABLES | {"ccs": CCS, "drug_classes": DRUG_CLASSES}),
    "icu": (write_icu, icu_result, {"stays": STAYS, "measurements": MEASUREMENTS}),
}


@pytest.fixture(scope="module", params=STUDIES)
def study(request, tmp_path_factory):
    write, result, tables = STUDIES[request.param]
    write(folder := tmp_path_factory.mktemp(request.param))
    return folder, result, tables, result(folder)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in FORMS]
)
def test_each_form_gives_the_clean_result(study, name, tmp_path):
    folder, result, tables, expected = study
    for table, columns in tables.items():
        kinds = {header: column.kind for header, column in columns.items()}
        FORMS[name](load(folder / f"{table}.csv"), kinds, tmp_path / table)
    np.testing.assert_equal(result(tmp_path), expected)


def test_a_missing_table_or_column_is_named(study, tmp_path):
    folder, result, tables, _ = study
    first, *others = tables
    for table in others:
        write_csv(load(folder / f"{table}.csv"), tmp_path / f"{table}.csv")
    with pytest.raises(InputError, match=first):
        result(tmp_path)
    write_csv((frame := load(folder / f"{first}.csv")).iloc[:, 1:], tmp_path / f"{first}.csv")
    with pytest.raises(
        InputError, match=f"{first}.csv: the column '{frame.columns[0]}' is missing"
    ):
        result(tmp_path)


def test_crt_codes_that_a_spreadsheet_took_for_numbers_give_the_same_cohort(tmp_path):
    write_crt(tmp_path)
    expected = crt.check(tmp_path)[0]
    procedures = load(path := tmp_path / "procedures.csv")
    codes = pd.to_numeric(procedures["code"], errors="coerce")
    assert 0.5 in set(codes) or 0.51 in set(codes)
    procedures["code"] = procedures["code"].astype(object).mask(codes.notna(), codes)
    procedures.to_excel(path.with_suffix(".xlsx"), index=False)
    path.unlink()
    assert crt.check(tmp_path)[0] == expected
    assert expected["included"]
