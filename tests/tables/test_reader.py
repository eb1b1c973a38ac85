from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.tables import Column, find_table, match_labels, read_table
from tests.tables.forms import FORMS, load

CLEAN = """client_id,stay,seen,born,kind,dose,result,alone,note
NA,1,2021-03-27 23:30:00,1948-02-01,va,1250.5,<0.01,1,"Zoë said ""no"";
then left, 5°C"
007,12345678901,2021-04-05 23:30:00,1951-12-31,po,1.015,4.25,0,
7,3,2021-10-31 00:30:01,,self harm,-2,haemolysed,1,café
7,4,2021-10-31 12:00:00,1960-07-04,,12000,,0,NA
"""
COLUMNS = {
    "client_id": Column("id"),
    "stay": Column("id"),
    "seen": Column("time"),
    "born": Column("date", blank=True),
    "kind": Column("label", blank=True, labels={"va": "va", "po": "po", "self harm": "sib"}),
    "dose": Column("number"),
    "result": Column("measure", blank=True),
    "alone": Column("flag"),
    "note": Column("text", blank=True),
}
EXPECTED = pd.DataFrame(
    {
        "client_id": ["NA", "007", "7", "7"],
        "stay": ["1", "12345678901", "3", "4"],
        "seen": [
            datetime(2021, 3, 27, 23, 30),
            datetime(2021, 4, 5, 23, 30),
            datetime(2021, 10, 31, 0, 30, 1),
            datetime(2021, 10, 31, 12),
        ],
        "born": [datetime(1948, 2, 1), datetime(1951, 12, 31), None, datetime(1960, 7, 4)],
        "kind": ["va", "po", "sib", None],
        "dose": [1250.5, 1.015, -2, 12000],
        "result": [0.01, 4.25, np.nan, np.nan],
        "alone": [1.0, 0.0, 1.0, 0.0],
        "note": ['Zoë said "no";\nthen left, 5°C', "", "café", "NA"],
    }
)
PAIR = {"id": Column("id"), "value": Column("number")}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_values_and_leaves_its_file_alone(name, write):
    clean = write(CLEAN)
    kinds = {name: column.kind for name, column in COLUMNS.items()}
    path = FORMS[name](load(clean), kinds, clean.with_name("form"))
    before = path.read_bytes()
    frame = read_table(path, COLUMNS).frame
    pd.testing.assert_frame_equal(
        frame.sort_values("seen", ignore_index=True), EXPECTED, check_exact=True
    )
    assert before == path.read_bytes() != clean.read_bytes()


def test_every_change_is_counted_in_the_flow(write):
    path = write("id,value\na,<1\nb,<1\nid,value\n\nc,see note\nd,N/A\ne,\nf,2\n")
    table = read_table(path, {"id": Column("id"), "value": Column("measure", blank=True)})
    assert table.flow.drop(columns="unit").to_numpy().tolist() == [
        ["Rows read", 0, 7, 0],
        ["Repeats of the header", 1, 6, 0],
        ["value: bound read as its limit", 0, 6, 2],
        ["value: words read as missing", 0, 6, 1],
        ["value: placeholder such as NA read as empty", 0, 6, 1],
    ]
    assert table.frame.index.tolist() == [2, 3, 6, 7, 8, 9]


def test_a_header_alone_gives_an_empty_frame_of_the_usual_types(write):
    frame = read_table(write(CLEAN.splitlines()[0]), COLUMNS).frame
    assert frame.empty
    assert frame.dtypes.equals(EXPECTED.dtypes)


def test_aliases_renaming_and_optional_columns(write):
    path = write("Type,Who,Client\na,b,c\n")
    columns = {
        "client": Column("id", aliases=("who",)),
        "state": Column("label", required=False, aliases=("type",)),
        "action": Column("label", required=False),
    }
    assert read_table(path, columns).frame.loc[2].to_dict() == {"client": "c", "state": "a"}
    renamed = read_table(path, columns, rename={"action": "TYPE", "client": "who"})
    assert renamed.frame.loc[2].to_dict() == {"client": "b", "action": "a"}
    with pytest.raises(InputError, match="column 'deed' is missing"):
        read_table(path, columns, rename={"action": "deed"})
    with pytest.raises(InputError, match="no 'deed' to rename"):
        read_table(path, columns, rename={"deed": "type"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID,valeu\na,1\n", "column 'value' is missing; the nearest headers are 'valeu'"),
        ("id,value,Value\na,1,2\n", "more than one column is called 'value'"),
        ("ID,value\na,1\n,2\n", "row 3, column 'ID': the cell holds no value. Fill"),
        ("id,value\n#REF!,1\n", "row 2, column 'id': '#REF!' holds no value"),
        ("id,value\na,NULL\n", "row 2, column 'value': 'NULL' holds no value"),
        ('Title\n\nid,value,x\na,1,"two\nlines"\n\nb,ten,\n', "row 6, column 'value': 'ten'"),
        ("id,value\n1.23E+06,1\n", "row 2, column 'id': .* lost digits"),
        ("id,value\n1.23457E+11,1\n", "row 2, column 'id': .* lost digits"),
        (f"id,value\na,1\n{'x' * 1_000_001},1\n", "row 3, .* limit of 1,000,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_names_its_file_row_and_column(content, message, write):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_table(write(content), PAIR)


def test_an_unknown_label_comes_with_the_nearest_known_ones(write):
    table = read_table(write("id,Measure\na,Talk.\nb,talk;secluson\n"), {"measure": Column("text")})
    parts = table.frame["measure"].str.split(";").explode()
    known = {"talk": "t", "force": "f", "seclusion": "s"}
    with pytest.raises(InputError, match="row 3, column 'Measure': 'secluson' .* are 'seclusion'"):
        match_labels(table, "measure", parts, known)
    matched = match_labels(table, "measure", parts, known | {"secluson": "s"})
    assert list(matched.items()) == [(2, "t"), (3, "t"), (3, "s")]


def test_na_is_a_label_unless_the_column_may_be_blank(column):
    assert column(["NA", "Serum  K."], "label") == ["na", "serum k"]
    assert column(["NA", "none"], "label", blank=True) == [None, "none"]
    assert column(["NA"], "label", blank=True, labels=["NA"]) == ["NA"]


def test_only_whole_numbers_lose_a_decimal_point_and_codes_never_do(column):
    assert column(["7.0", "7", "007"], "id") == ["7", "7", "007"]
    assert column(['="007"', "=7"], "id") == ["007", "=7"]
    assert column(["1e+05", "1.23E+02", "99999"], "id") == ["100000", "123", "99999"]
    assert column(["7.0", "7.1"], "id") == ["7.0", "7.1"]
    assert column(["428.0", "00.50"], "text") == ["428.0", "00.50"]


def test_flags(column):
    assert column(["TRUE", "no", "1.0", "NA"], "flag", blank=True) == [1, 0, 1, None]
    with pytest.raises(InputError, match="row 3.*neither yes nor no"):
        column(["1", "2"], "flag")


def test_a_table_is_found_under_any_case_and_suffix_but_only_once(tmp_path):
    for name in ("Notes.CSV.gz", "notes_old.csv", "~$notes.xlsx", "._notes.csv", "labs.docx"):
        (tmp_path / name).touch()
    assert find_table(tmp_path, "notes").name == "Notes.CSV.gz"
    assert find_table(tmp_path, "labs") is None
    with pytest.raises(InputError, match="'labs' is missing. Add it as labs.csv"):
        find_table(tmp_path, "labs", required=True)
    (tmp_path / "notes.xlsx").touch()
    with pytest.raises(InputError, match="Notes.CSV.gz and notes.xlsx"):
        find_table(tmp_path, "notes")
    with pytest.raises(InputError, match="not a folder"):
        find_table(tmp_path / "notes.xlsx", "notes")


@pytest.mark.parametrize(
    "cell", ["NULL", "null", "(null)", "\\N", "NaN", "N/A", "<NA>", "None", "unknown", "-", "?"]
)
def test_a_placeholder_is_nobodys_identifier(cell, column):
    with pytest.raises(InputError, match="row 3, column 'x': .* holds no value"):
        column(["a7", cell, "b2", cell], "id")
    assert column(["a7", cell], "id", blank=True) == ["a7", None]


def test_na_is_an_identifier_only_where_it_could_be_one(column):
    assert column(["NA", "JB", "NA", "Nan Li"], "id") == ["NA", "JB", "NA", "Nan Li"]
    for cells in (["17", "NA", "18"], ["JB", *["NA"] * 11]):
        with pytest.raises(InputError, match="row 3, column 'x': 'NA' holds no value"):
            column(cells, "id")


@pytest.mark.parametrize(
    "rename", [{"id": None}, {"id": 3}, {"id": ["a"]}, {"id": True}, {"id": " "}, {1: "a"}, [], "x"]
)
def test_columns_must_map_text_to_text(rename, write):
    with pytest.raises(InputError, match="^columns "):
        read_table(write("id,value\na,1\n"), PAIR, rename=rename)


def test_a_message_about_a_header_or_label_names_the_option_that_maps_it(write):
    path = write("who,value\na,1\n")
    with pytest.raises(InputError, match="""-p columns '{"id": "YOUR HEADER"}'"""):
        read_table(path, PAIR, rename={})
    with pytest.raises(InputError, match="correct its header"):
        read_table(path, PAIR)
    table = read_table(path, {"who": Column("label")})
    with pytest.raises(InputError, match="""-p labels '{"a": "KNOWN LABEL"}'"""):
        match_labels(table, "who", table.frame["who"], {"b": "b"})


@pytest.mark.parametrize("stand_in", ["onbekend", "not recorded", "NaT", "(none)", "-1"])
def test_a_word_for_no_one_among_numbered_people_is_refused(stand_in, column):
    people = [str(number) for number in range(1, 21)]
    with pytest.raises(InputError, match="row 22.* holds no value"):
        column([*people, *[stand_in] * 11], "id")


def test_a_name_among_numbered_people_is_someone(column):
    people = [f"p{number}" for number in range(20)]
    for cells in ([*people, "Zoë", "Zoë"], [*people, "Bo", *["Zoë"] * 11], ["-1", "-2", "3"]):
        assert column(cells, "id") == cells


def test_one_message_lists_all_the_unknown_labels(column):
    with pytest.raises(InputError, match="row 3.*'b' is not a known.*Also unknown: 'c', 'd'.$"):
        column(["a", "b", "c", "b", "d"], "label", labels=["a"])


@pytest.mark.parametrize("footer", ["(4 rows)", "\n(4 rows affected)\n", "(4 row(s) affected),,"])
def test_a_database_clients_count_of_rows_is_no_row(tmp_path, footer):
    (tmp_path / "table.csv").write_text(f"{CLEAN}{footer}\n", "utf-8")
    frame = read_table(tmp_path / "table.csv", {"client_id": Column("id")}).frame
    assert frame["client_id"].tolist() == ["NA", "007", "7", "7"]


def test_a_suggested_option_keeps_a_labels_accents(tmp_path):
    (tmp_path / "table.csv").write_text("kind\nCliënt\n", "utf-8")
    table = read_table(tmp_path / "table.csv", {"kind": Column("text")})
    with pytest.raises(InputError, match='{"Cliënt": "KNOWN LABEL"}'):
        match_labels(table, "kind", table.frame["kind"], {"va": "va"})
