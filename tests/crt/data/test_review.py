import shutil
from pathlib import Path

import pandas as pd
import pytest

from second_opinion.crt.data.corrections import correct_findings
from second_opinion.crt.data.findings import findings_table
from second_opinion.crt.data.note_values import with_findings
from second_opinion.crt.data.records import read_records
from second_opinion.crt.data.review import export_findings, review_sheet
from second_opinion.errors import InputError

NOTES = [
    ("007", "2015-03-04", "echo", "=1+1 Prior EF 45%. LVEF 30-35%."),
    ("007", "2015-03-05", "ecg", "Sinus rhythm. No LBBB. QRS 150 ms."),
    ("7", "2016-01-13", "cath", "The ventricle expels about a fifth of its volume."),
    ("7", "2016-01-14", "clinic", "NYHA II, EF 50%."),
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "patients.csv").write_text(
        "patient_id,birth_date,sex,race,death_date\n007,1950-01-01,F,white,\n7,1940-01-01,M,white,\n"
    )
    (tmp_path / "procedures.csv").write_text("patient_id,date,code\n007,2015-03-20,00.50\n")
    notes = pd.DataFrame(NOTES, columns=["patient_id", "date", "type", "text"])
    notes.to_csv(tmp_path / "notes.csv", index=False)
    return tmp_path


@pytest.fixture
def sheet(folder):
    """Rows: quoted LVEF, LVEF, sinus rhythm, LBBB, QRS, the report without an LVEF, NYHA."""
    assert export_findings(folder, folder / "review.csv") == 7
    return pd.read_csv(folder / "review.csv", dtype=str, keep_default_na=False)


def corrected(folder, sheet, suffix=".csv", **options):
    path = folder / f"corrections{suffix}"
    (sheet.to_csv if suffix == ".csv" else sheet.to_excel)(path, index=False, **options)
    notes = read_records(folder).tables["notes"]
    return correct_findings(findings_table(notes), notes, path)


def test_the_sheet_shows_each_used_value_in_context(sheet):
    assert sheet["value"].tolist() == ["45", "32.5", "yes", "no", "150", "", "2"]
    assert sheet["historical"].tolist() == ["yes"] + ["no"] * 6
    assert sheet.loc[1, ["before", "found", "after"]].tolist() == [
        "'=1+1 Prior EF 45%. ",
        "LVEF 30-35%",
        ".",
    ]
    assert sheet.loc[5, "after"] == NOTES[2][3]


@pytest.mark.parametrize("rows", [slice(None), slice(0), slice(2, 4)])
def test_unedited_or_deleted_rows_change_nothing(folder, sheet, rows):
    table, flow = corrected(folder, sheet[rows])
    pd.testing.assert_frame_equal(table, findings_table(read_records(folder).tables["notes"]))
    assert not flow[["removed", "changed"]].any(axis=None)


@pytest.mark.parametrize(("suffix", "options"), [(".csv", {"sep": ";"}), (".xlsx", {})])
def test_corrections_survive_sorting_and_a_spreadsheet(folder, sheet, suffix, options):
    sheet["value"] = ["45", " Reject", True, "YES", "150,5", 0.2, 2]
    sheet.loc[0, "historical"] = "no"
    sheet["patient_id"] = sheet["patient_id"].astype(int)
    sheet["comment"] = "checked"
    table, flow = corrected(folder, sheet[::-1], suffix, **options)
    assert table["value"].tolist() == [45, 1, 1, 150.5, 20, 2, 50]
    assert table["patient_id"].tolist() == ["007"] * 4 + ["7"] * 3
    assert not table["historical"].any()
    assert flow[["removed", "remaining", "changed"]].to_numpy().tolist() == [
        [1, 6, 0],
        [0, 6, 2],
        [0, 6, 1],
        [0, 7, 1],
    ]


def test_the_study_uses_an_added_value_before_the_extracted_one(folder, sheet):
    sheet.loc[1, ["key", "value"]] = sheet.loc[1, "key"].rpartition("-")[0] + "-new", "25-30%"
    sheet.to_csv(folder / "corrections.csv", index=False)
    found = with_findings(read_records(folder)).tables["findings"]
    assert found.loc[found["concept"] == "lvef", "value"].tolist() == [27.5]


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        (1, "value", "", "row 3, column 'value': the value is empty"),
        (1, "value", "350", "from 3 to 95"),
        (1, "value", "low", "'low' is no value of lvef"),
        (3, "value", "2", "yes or no"),
        (6, "value", "5", "from 1 to 4"),
        (1, "key", "n0123456789abcdef-lvef-3", "row 3, column 'key': the key matches no finding"),
        (1, "key", "n0123456789abcdef-lvef-new", "matches no finding"),
        (1, "concept", "qrs", "sort only whole rows"),
        (1, "format", "findings-2", "Export the findings again"),
    ],
)
def test_a_bad_correction_is_named(folder, sheet, row, column, cell, message):
    sheet.loc[row, column] = cell
    with pytest.raises(InputError, match=message):
        corrected(folder, sheet)


@pytest.mark.parametrize(
    ("row", "typed", "value"), [(6, "2.5", 2.5), (6, "II-III", 2.5), (4, "0.16", 160)]
)
def test_a_value_may_be_typed_as_a_report_would_give_it(folder, sheet, row, typed, value):
    sheet.loc[row, "value"] = typed
    table, _ = corrected(folder, sheet)
    assert table.loc[table["key"] == sheet.loc[row, "key"], "value"].tolist() == [value]


def test_repeated_rows_must_agree(folder, sheet):
    assert len(corrected(folder, pd.concat([sheet, sheet]))[0]) == 7
    with pytest.raises(InputError, match="row 9.*disagrees"):
        corrected(folder, pd.concat([sheet, sheet[:1].assign(value="50")]))


def test_a_changed_note_voids_its_corrections(folder, sheet):
    notes = folder / "notes.csv"
    notes.write_text(notes.read_text().replace("30-35", "20-25"))
    with pytest.raises(InputError, match="matches no finding"):
        corrected(folder, sheet)


@pytest.mark.parametrize(
    ("name", "message"),
    [("notes.csv", "it exists"), ("out.xlsx", "ends in .csv"), ("no/out.csv", "can be written")],
)
def test_export_writes_only_a_new_csv(folder, name, message):
    files = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=message):
        export_findings(folder, folder / name)
    assert files == {path: path.read_bytes() for path in folder.iterdir()}


def test_notes_without_findings_give_an_empty_sheet(folder):
    (folder / "notes.csv").write_text("patient_id,date,type,text\n7,2015-01-01,clinic,Well.\n")
    assert export_findings(folder, folder / "review.csv") == 0


def used(folder, **options):
    found = with_findings(read_records(folder, **options)).tables["findings"]
    return found.sort_values(["patient_id", "date", "concept"])["value"].tolist()


# The expected values are those that the first release, which exported the sheet, takes from it.
EDITS = {0: "reject", 2: "24", 4: "28", 5: "38", 6: "reject", 10: "31", 12: "no", 14: "2", 15: "32"}


@pytest.mark.parametrize(
    ("edits", "rows", "expected"),
    [
        ({}, slice(None), [62.5, 35, 55, 20, 25, 40, 30, 1, 150, 1, 3, 62.5]),
        (EDITS, slice(None), [25, 24, 28, 38, 45, 40, 31, 0, 150, 1, 2, 32]),
        (EDITS, [*EDITS], [25, 24, 28, 38, 45, 25, 31, 0, 150, 1, 2, 32]),
    ],
)
def test_a_sheet_from_the_first_release_applies_whole(tmp_path, edits, rows, expected):
    # Today's rules alone supply the first case's 30, an empty row, and the last one's second 25.
    shutil.copytree(Path(__file__).with_name("released_sheet"), tmp_path, dirs_exist_ok=True)
    sheet = pd.read_csv(tmp_path / "review.csv", dtype=str, keep_default_na=False)
    for row, value in edits.items():
        sheet.loc[row, "value"] = value
    sheet.loc[rows].to_csv(tmp_path / "corrections.csv", index=False)
    assert used(tmp_path, labels={"Echo - transthoracic": "echo"}) == expected


def test_a_key_beyond_its_note_is_refused(folder, sheet):
    sheet.loc[1, "key"] += "000"
    with pytest.raises(InputError, match="row 3.*matches no finding"):
        corrected(folder, sheet)


def test_a_doubt_gives_no_value_until_a_person_settles_it(folder):
    (folder / "notes.csv").write_text(
        "patient_id,date,type,text\n"
        "007,2015-03-01,echo,LVEF 30%.\n"
        "007,2015-03-04,echo,LVEF 25%. LVEF 45%.\n"
        "007,2015-03-05,ecg,LBBB. No LBBB. Sinus rhythm.\n"
        "007,2016-03-04,echo,LVEF 35%.\n"
    )
    records = with_findings(read_records(folder))
    assert records.flow.set_index("step").filter(like="In doubt", axis=0)["removed"].item() == 2
    sheet = review_sheet(records)
    assert sheet[["check", "role", "found"]].to_numpy().tolist() == [
        ["in doubt", "baseline", "25 or 45"],
        ["in doubt", "", "yes or no"],
        ["decides the outcome", "baseline", "LVEF 30%"],
        ["decides the outcome", "follow-up", "LVEF 35%"],
        ["", "", "Sinus rhythm"],
    ]
    sheet.to_csv(folder / "corrections.csv", index=False)
    assert used(folder) == [30, 1, 35]
    sheet.loc[[0, 1], "value"] = ["45", "no"]
    sheet.to_csv(folder / "corrections.csv", index=False)
    assert used(folder) == [30, 45, 0, 1, 35]


def test_the_sheet_opens_with_the_values_behind_each_outcome(records, cohort):
    sheet = review_sheet(records)
    flagged = sheet["check"] != ""
    assert flagged.is_monotonic_decreasing
    assert flagged.mean() < 0.25
    deciding = sheet[sheet["check"] == "decides the outcome"]
    values = deciding.astype({"value": float}).pivot_table("value", "patient_id", "role")
    patients = cohort.patients
    values = values.loc[patients.index]
    assert values["baseline"].tolist() == patients["baseline_lvef"].tolist()
    assert values["follow-up"].isna().tolist() == patients["died"].tolist()
    assert values["follow-up"].dropna().equals(patients["follow_up_lvef"][~patients["died"]])
