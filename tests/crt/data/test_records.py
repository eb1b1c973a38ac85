import json
import re
import shutil

import pandas as pd
import pytest

from second_opinion import crt
from second_opinion.crt.commands import check
from second_opinion.crt.data.review import export_findings
from second_opinion.errors import InputError
from second_opinion.runtime.paths import ROOT
from tests.crt.folders import echo, load, past, responders, step, write

DAY = "2010-01-01"


def test_ahrqs_own_ccs_file_and_the_fda_classes_are_read(tmp_path, data, hospital):
    (tmp_path / "ccs.csv").symlink_to(data("ccs") / "ccs_multi_dx_tool_2015.csv")
    (tmp_path / "drug_classes.csv").symlink_to(data("drug-classes") / "fda_drug_classes.csv")
    ours = hospital.tables["ccs"].set_index("ICD-9-CM CODE")
    listed = ["425.3", "428", *ours.index]
    drugs = ["Entresto 24-26 mg", *hospital.tables["drug_classes"]["name"]]
    write(
        tmp_path,
        **responders(["a"]),
        diagnoses=[("a", DAY, code, "") for code in listed],
        medications=[("a", DAY, name, "") for name in drugs],
    )
    tables = crt.read_records(tmp_path).tables
    fibroelastosis, cut_short, *simulated = tables["diagnoses"]["ccs"]
    assert fibroelastosis == ("7", "7.2", "7.2.2", "7.2.2.1")
    assert cut_short == ("7", "7.2", "7.2.11")
    assert simulated == [tuple(filter(None, row)) for row in ours.to_numpy()]
    entresto, *classes = tables["medications"]["classes"]
    assert set(entresto) == {"neprilysin inhibitor", "angiotensin 2 receptor blocker"}
    for real, ours in zip(classes, hospital.tables["drug_classes"]["class"], strict=True):
        assert ours.lower() in real


@pytest.mark.parametrize(
    ("rows", "icd9"),
    [
        ([("E11.9", ""), ("V43.52XA", "")], ["25000", "E8120"]),
        ([("250.00", ""), ("V58.61", "")], ["25000", "V5861"]),
        ([("250.00", ""), ("I42.0", "")], ["25000", "4254"]),
        ([("I42.0", "ICD-10"), ("V58.61", "9"), ("496", "")], ["4254", "V5861", "496"]),
    ],
)
def test_the_coding_system_is_told_from_the_codes(tmp_path, rows, icd9):
    write(tmp_path, **responders(["a"]), diagnoses=[("a", DAY, *row) for row in rows])
    assert list(crt.read_records(tmp_path).tables["diagnoses"]["code"].str[0]) == icd9


def test_every_dropped_or_changed_row_is_in_the_flow(tmp_path):
    tables = responders(["007", "NA"])
    tables["patients"] += [tables["patients"][0], ("c", "1950-01-01", "", "", "")]
    tables["procedures"] += [("7", DAY, "00.50"), ("NA", DAY, ""), ("NA", "2012-01-01", "0.5")]
    tables["diagnoses"] = [("007", DAY, code, "10") for code in ("I42.0", "U07.1")]
    tables["medications"] = [("007", DAY, "novelamide", ""), ("007", DAY, "x", "Diuretic")]
    tables["encounters"] = [("007", DAY, "", kind, "") for kind in ("IP", "office")]
    history = past(write(tmp_path, **tables))
    for unit, words, removed, changed in [
        ("patients", "repeat", 1, 0),
        ("patients", "No CRT", 1, 0),
        ("procedures", "not in the patients", 1, 0),
        ("procedures", "Empty code", 1, 0),
        ("procedures", "zeros", 0, 1),
        ("diagnoses", "mapped to", 0, 1),
        ("diagnoses", "no ICD-9", 0, 1),
        ("diagnoses", "no CCS", 0, 2),
        ("medications", "no known class", 0, 1),
        ("encounters", "Outpatient", 0, 1),
        ("encounters", "Admission", 1, 0),
        ("notes", "before", 2, 0),
    ]:
        row = step(history.flow, unit, words)
        assert (row.removed, row.changed) == (removed, changed), words
    for unit, steps in history.flow.groupby("unit"):
        assert list(-steps["remaining"].diff()[1:]) == list(steps["removed"][1:])
        if unit != "procedures":
            assert steps["remaining"].iloc[-1] == len(history.tables[unit])


@pytest.mark.parametrize(
    ("table", "rows", "message"),
    [
        ("patients", [("a", "1940-01-01", s, "", "") for s in "FM"], "row 3.*other values"),
        ("patients", [("a", "1940-01-01", "femal", "", "")], "'sex'.*nearest are 'female'"),
        ("notes", [("a", DAY, "echo", "x" * 1_000_001)], "notes.csv, row 2.*limit of 1,000,000"),
        ("encounters", [("a", DAY, "2009-01-01", "ip", 1)], "'end'.*ends before it starts"),
        ("diagnoses", [("a", DAY, c, "") for c in ("496", "I10", "V45.01")], "row 4.*either"),
        ("definitions", [("Age", "age", "", "no")], "no row is a procedure"),
        ("definitions", [("Age", "age", "old", "no")], "row 2.*age is a number"),
        ("definitions", [("CAD", "diagnosis", "410-414", "no")], "row 2.*is not one code"),
        ("definitions", [("CRT", "procedure", "33224, 33225", "no")], "row 2.*is not one code"),
        ("definitions", [("CRT", "procedure", "", "no")], "row 2.*it is empty"),
        ("definitions", [("CRT", "procedure", "50", "no")] * 2, "row 3.*has this name"),
    ],
)
def test_bad_input_is_one_message(tmp_path, table, rows, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, **responders(["a"]) | {table: rows}))


def test_a_missing_table_is_named(tmp_path):
    (write(tmp_path, **responders(["a"])) / "notes.csv").unlink()
    with pytest.raises(InputError, match="'notes' is missing"):
        check(tmp_path)


def test_a_users_headers_and_labels_can_be_mapped(tmp_path):
    for path in write(tmp_path, **responders(["a"])).iterdir():
        text = path.read_text().replace("patient_id", "MRN").replace(",text", ",body")
        path.write_text(text.replace(",echo,", ",US HEART,").replace(",F,", ",W,"))
    columns, labels = (
        {"patient_id": "MRN", "notes.text": "body"},
        {"us heart": "echo", "w": "female"},
    )
    assert check(tmp_path, columns=columns, labels=labels)[0]["included"] == 1
    with pytest.raises(InputError, match="columns: 'notes.txt' is not known.*'notes.text'"):
        check(tmp_path, columns={"notes.txt": "body"})
    with pytest.raises(InputError, match="labels: 'eco' is not known"):
        check(tmp_path, labels={"us heart": "eco"})


def test_the_definitions_table_decides_the_traits(tmp_path):
    tables = responders(["a", "b"])
    tables["notes"] += [
        ("a", DAY, "ecg", "Sinus rhythm. LBBB."),
        ("a", "2010-02-01", "ecg", "Atrial fibrillation with LBBB."),
        ("b", DAY, "ecg", "Sinus rhythm. Right bundle branch block."),
    ]
    tables["diagnoses"] = [("a", DAY, "I25.10", "10"), ("b", DAY, "250.02", "9")]
    tables["medications"] = [("a", DAY, "Metoprolol tartrate 25 mg", ""), ("b", DAY, "x", "ARB")]
    tables["labs"] = [("a", DAY, "NA", "130", "L"), ("a", "2010-02-01", "Sodium", "138", "")]
    traits = crt.patient_traits(write(tmp_path, **tables)).fillna(-1)
    expected = {
        "Coronary artery disease": [1, 0],
        "Diabetes mellitus": [0, 1],
        "Left bundle branch block": [1, 0],
        "Sinus rhythm": [0, 1],
        "Beta-blocker": [1, 0],
        "ACE inhibitor or ARB": [0, 1],
        "Sodium (mEq/L)": [138, -1],
        "NYHA class II or III": [-1, -1],
    }
    assert traits[list(expected)].to_dict("list") == expected
    own = [("CRT", "procedure", "0.5", "no"), ("Low", "lvef", "25", "yes")]
    assert crt.patient_traits(write(tmp_path, definitions=own)).to_dict("list") == {"Low": [1, 1]}


def test_punctuation_in_a_race_or_a_labs_name_does_not_matter(tmp_path):
    tables = responders(["a", "b"])
    races = {"a": "White, non-Hispanic", "b": "White (Hispanic)"}
    tables["patients"] = [(name, "1940-01-01", "F", race, "") for name, race in races.items()]
    tables["labs"] = [("a", DAY, "Creatinine, serum", "1.2", ""), ("b", DAY, "CREAT.", "2", "")]
    traits = crt.patient_traits(write(tmp_path, **tables))
    assert list(traits["Non-Hispanic white"]) == [1, 0]
    assert list(traits["Creatinine (mg/dL)"]) == [1.2, 2]


def test_a_race_or_lab_that_is_spelt_in_no_known_way_is_named(tmp_path):
    tables = responders(["a"]) | {"patients": [("a", "1940-01-01", "F", "Blanc", "")]}
    tables["labs"] = [("a", DAY, test, "1", "") for test in ("Na", "Hb", "Pulse", "Kreatinin")]
    [remark] = crt.read_records(write(tmp_path, **tables)).remarks
    assert "match no row: 'Non-Hispanic white', 'Creatinine (mg/dL)'. Add" in remark


def test_a_correction_changes_the_outcome(tmp_path):
    tables = responders(["a"])
    tables["notes"][1] = echo("a", "2011-03-15", 53)
    write(tmp_path, **tables)
    export_findings(tmp_path, sheet := tmp_path / "corrections.csv")
    pd.read_csv(sheet).replace({"value": {53: 23}}).to_csv(sheet, index=False)
    assert check(tmp_path)[0]["lvef_fell"] == 1
    assert step(load(tmp_path)[0].flow, "findings", "corrected").changed == 1


@pytest.mark.parametrize(
    "name",
    [
        "lab.csv",
        "Labs (1).csv",
        "lab_results.xlsx",
        "corrections (1).csv",
        "Copy of notes.csv",
        "notes_2.csv.gz",
        "diagnosis.csv",
        "medicaitons.parquet",
        "drug-classes.csv",
    ],
)
def test_a_file_named_almost_like_a_table_is_refused(tmp_path, name):
    (write(tmp_path, **responders(["a"])) / name).write_text("patient_id\n")
    with pytest.raises(InputError, match="looks like the table") as refusal:
        check(tmp_path)
    assert name in str(refusal.value)


def test_check_names_what_it_passed_over_and_the_end_and_stores_nothing(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))
    tables = responders(["a"])
    tables["notes"] += [("a", DAY, "Progress note", ECHO), ("a", DAY, "clinic", "x")]
    folder = write(tmp_path / "hospital", **tables)
    for name in ("README.txt", "vitals.csv", "patient_risks.csv", ".DS_Store", "~$labs.xlsx"):
        (folder / name).write_text("x")
    export_findings(folder, folder / "corrections.csv")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    capfd.readouterr()
    assert check(folder)[0]["included"] == 1
    told = capfd.readouterr().err
    assert "not read: 'README.txt', 'patient_risks.csv', 'vitals.csv'." in told
    assert "clinical notes: 'progress note' (1)." in told
    assert "end on 2014-01-01" in told
    assert not (tmp_path / "cache").exists()


ECHO = "The left ventricle is dilated. Mild mitral regurgitation. LVEF 15%."


@pytest.mark.parametrize(
    ("kind", "text", "guess"),
    [
        ("Echo - transthoracic", "LVEF 15%.", "echo"),
        ("TEE", "LVEF 15%.", "echo"),
        ("US heart", "LVEF 15%.", "echo"),
        ("CARD_ECHO2D", "LVEF 15%.", "echo"),
        ("Left heart cath", "LVEF 15%.", "cath"),
        ("12-lead", "QRS 160 ms.", "ecg"),
        ("Imaging", ECHO, "echo"),
        ("", ECHO, "echo"),
        ("Outpatient imaging", "LVEF 15%.", "echo"),
        ("11524-6", "Sinus rhythm. QRS 160 ms, QTc 480 ms.", "ecg"),
    ],
)
def test_notes_that_look_like_reports_must_be_named(tmp_path, kind, text, guess):
    tables = responders(["a"])
    tables["notes"].append(("a", "2010-03-14", kind, text))
    write(tmp_path, **tables)
    with pytest.raises(InputError, match="notes.csv, row 4.*look like reports") as refusal:
        check(tmp_path)
    labels = json.loads(str(refusal.value).split("-p labels ")[1].strip("'."))
    assert labels == {kind.lower(): guess}
    baseline = load(tmp_path, labels=labels)[1].patients["baseline_lvef"]["a"]
    assert baseline == (25 if guess == "ecg" else 15)
    assert load(tmp_path, labels={kind: "other"})[1].patients["baseline_lvef"]["a"] == 25


def test_a_row_with_a_placeholder_for_its_date_is_not_taken_for_an_early_one(tmp_path):
    diagnoses = [("a", day, "250.00", "") for day in ("1900-01-01", "1960-01-01", "1970-01-01")]
    diagnoses += [("a", "1970-01-02", "496", "")]
    encounters = [("a", "1899-12-30", DAY, "inpatient", 1)]
    history = past(write(tmp_path, **responders(["a"]), diagnoses=diagnoses, encounters=encounters))
    assert list(history.tables["diagnoses"]["code"]) == [("496",)]
    assert step(history.flow, "encounters", "placeholder").removed == 1


@pytest.mark.parametrize(("known", "written"), [("007", "7"), ("7", "007"), ("a1", "A1")])
def test_a_table_that_respells_its_patients_is_refused(tmp_path, known, written):
    write(tmp_path, **responders([known]), labs=[(written, DAY, "sodium", "140", "")])
    with pytest.raises(InputError, match="labs.csv, row 2, column 'patient_id'.*leading zeros"):
        check(tmp_path)


def test_a_table_of_other_identifiers_is_refused(tmp_path):
    labs = [(f"visit{i}", DAY, "sodium", "140", "") for i in range(20)]
    with pytest.raises(InputError, match="labs.csv, column 'patient_id': none of its 20"):
        check(write(tmp_path, **responders(["a"]), labs=labs))


def test_a_reference_table_is_read_under_both_its_names(tmp_path):
    rows = [("a", DAY, name, "") for name in ("alpha", "omega")]
    write(tmp_path, **responders(["a"]), medications=rows)
    (tmp_path / "drug_classes.csv").write_text("name,class\nalpha,mine\n")
    (tmp_path / "fda_drug_classes.csv").write_text("name,drug_class\nomega,theirs\n")
    classes = crt.read_records(tmp_path).tables["medications"]["classes"]
    assert list(classes) == [("mine",), ("theirs",)]


@pytest.mark.parametrize("units", [("µmol/L", "g/L"), ("", "")])
def test_labs_in_si_units_are_converted_to_the_unit_that_table_2_names(tmp_path, units):
    write(tmp_path, **responders(["a"]))
    (tmp_path / "labs.csv").write_text(
        "patient_id,date,test,value,flag,unit\n"
        f"a,{DAY},Creatinine,132.6,,{units[0]}\n"
        f"a,{DAY},Hb,125,,{units[1]}\n"
        f"a,{DAY},Sodium,140,,mmol/L\n",
        "utf-8",
    )
    traits = crt.patient_traits(tmp_path).filter(like="L)")
    assert list(traits.loc["a"]) == pytest.approx([1.5, 140, 12.5])


def test_values_in_another_unit_are_not_mixed_in(tmp_path):
    write(tmp_path, **responders(["a", "b", "c"]))
    (tmp_path / "labs.csv").write_text(
        "patient_id,date,test,value,flag,units\n"
        "a,2010-01-01,Creatinine,1.2,,mg/dL\n"
        "a,2010-02-01,Creatinine,11,,mg/L\n"
        "b,2010-01-01,Creatinine,1.5,,MG/DL\n"
        "c,2010-01-01,Creatinine,1.7,,\n"
    )
    assert list(crt.patient_traits(tmp_path)["Creatinine (mg/dL)"]) == [1.2, 1.5, 1.7]


def test_the_manuals_python_example_runs(tmp_path, monkeypatch, capsys):
    write(tmp_path / "hospital", **responders(["a"]))
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "book/own-data/crt.md").read_text("utf-8")
    [code] = re.findall("```python\n(.*?)```", page, re.S)
    exec(code, {})
    assert "70.2" in capsys.readouterr().out
