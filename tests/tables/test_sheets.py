import csv
import gzip
import io
import re
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from second_opinion.errors import InputError
from second_opinion.tables import Column, delimited, read_header, read_table
from second_opinion.tables.limits import LIMITS
from second_opinion.tables.sheets import read_sheet
from tests.tables.forms import FORMS

COLUMNS = {"id": Column("id"), "note": Column("text", blank=True)}
FRAME = pd.DataFrame({"id": list("abcdef"), "note": "calm"})


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for place, value in cells.items():
            sheet[place] = value
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("note", ["é", "Zoë", "5 µg ± 2 °C", "“œuvre” – 3 €", "Ångström½"])
def test_short_western_files_are_decoded_exactly(encoding, note, write):
    content = "\ufeff" * encoding.startswith("utf-16") + f"id,note\na,{note}\n"
    assert read_table(write(content.encode(encoding)), COLUMNS).frame.loc[2, "note"] == note


@given(
    st.lists(st.lists(st.text('a,;\t"\r\né', max_size=4), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_cells_come_back_in_their_rows(write, rows, separator, quoting):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([["id", "note"], *rows])
    sheet = read_sheet(write(out.getvalue()), lambda row: len(COLUMNS.keys() & row))
    unix = [[re.sub("\r\n?", "\n", cell) for cell in row] for row in rows]
    assert sheet.rows.to_numpy().tolist() == unix
    assert sheet.rows.index.tolist() == list(range(2, len(rows) + 2))


def test_padding_does_not_cut_a_cell_short(write):
    frame = read_table(write("id,note\na\0\0,calm\0 now\n\x1a"), COLUMNS).frame
    assert frame.to_numpy().tolist() == [["a", "calm now"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("\ufeff", "it is empty"),
        ("\n \n", "it is empty"),
        ("id,note\na,calm\nb,calm, then not\n", "row 3: it has more cells than the header's 2"),
        ('id,note\na,"calm\nb,calm\nc,"a, b"\nd,"x\n', "row 2: a cell opens with a double quote"),
        ('id,note\na,"calm\nb,"upset\nc,calm\n', "row 2: a cell opens with a double quote"),
        ('id,note\na,"two\nlines"\nb,"cut o', "row 3: .* cut off"),
        ('id,note\na,"cut o', "row 2: .* cut off"),
        ("id,note\na,calm\nb", "row 3: .* cut off"),
        ("id,note\n".encode("utf-16-le"), "not text in a known encoding"),
        ("id,note" + ",x" * 2_000, "limit of 2,000 columns"),
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_broken_text_is_refused(content, message, write, caplog):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_table(write(content), COLUMNS)
    assert not caplog.records


@pytest.mark.parametrize("name", ["gzipped", "xlsx", "parquet"])
def test_a_file_cut_off_anywhere_is_refused(name, tmp_path):
    path = FORMS[name](FRAME, {"id": "id", "note": "text"}, tmp_path / "table")
    whole = path.read_bytes()
    for size in [*range(4, len(whole), len(whole) // 20), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut off.*export it again"):
            read_table(path, COLUMNS)


def test_content_decides_the_format_and_not_the_suffix(write):
    for content, suffix in (
        (b"id\tnote\na\tb\n", ".xls"),
        (gzip.compress(b"id,note\na,b"), ".csv"),
    ):
        assert read_table(write(content, suffix), COLUMNS).frame.loc[2].tolist() == ["a", "b"]


def test_paths_that_hold_no_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "id,note\n")
    for name, message in (
        ("no.csv", "cannot be opened"),
        ("", "cannot be opened"),
        ("t.zip", "Unpack"),
    ):
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name, COLUMNS)


def test_a_workbook_fault_has_the_row_that_excel_shows(tmp_path):
    cells = {"B1": "Title", "B4": "id", "C4": "note", "B5": 7, "B8": "#N/A", "C8": "calm"}
    with pytest.raises(InputError, match="row 8, column 'id': '#N/A' holds no value"):
        read_table(workbook(tmp_path / "t.xlsx", log=cells), COLUMNS)


def test_rows_on_a_second_sheet_are_not_lost(tmp_path):
    cells = {"A1": "id", "B1": "note", "A2": "a"}
    with pytest.raises(InputError, match="'May', 'June' each hold"):
        read_table(workbook(tmp_path / "t.xlsx", May=cells, June=cells), COLUMNS)


@pytest.mark.parametrize(("far", "limit"), [("XFD2", "columns"), ("ZZ1048576", "cells in one")])
def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(far, limit, tmp_path):
    with pytest.raises(InputError, match=f"limit of .* {limit}"):
        read_table(workbook(tmp_path / "t.xlsx", log={"A1": "id", far: "x"}), COLUMNS)


@pytest.mark.parametrize("name", ["gzipped", "xlsx", "parquet"])
def test_the_limit_on_size_applies_to_the_unpacked_content(name, tmp_path, monkeypatch):
    frame = pd.DataFrame({"id": "a", "note": [f"{row} {'calm ' * 2_000}" for row in range(20)]})
    path = FORMS[name](frame, {"id": "id", "note": "text"}, tmp_path / "table")
    monkeypatch.setitem(LIMITS, "bytes, unpacked", 100_000)
    assert path.stat().st_size < 100_000
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        read_table(path, COLUMNS)


@pytest.mark.parametrize("save", ["to_excel", "to_parquet"])
def test_an_identifier_too_long_for_a_float_is_refused(save, tmp_path):
    path = tmp_path / "t.xlsx"
    getattr(pd.DataFrame({"id": [1.0, 12345678901234567.0], "note": "calm"}), save)(path)
    with pytest.raises(InputError, match="lost digits"):
        read_table(path, COLUMNS)


def test_parquet_types(tmp_path):
    values = {"id": 2**62 + 1, "day": date(2024, 1, 31), "dose": Decimal("1.015"), "alone": True}
    pd.DataFrame([values | {"tags": ["a"], "note": None}]).to_parquet(
        path := tmp_path / "t.parquet"
    )
    columns = COLUMNS | {"day": Column("date"), "dose": Column("number"), "alone": Column("flag")}
    row = read_table(path, columns).frame.loc[2].tolist()
    assert row == [str(2**62 + 1), "", pd.Timestamp("2024-01-31"), 1.015, 1]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", ",", ",", '"', '"', '""', "\n", " ", '"b\n"']), max_size=14))
def test_arrow_gives_the_cells_and_refusals_of_the_csv_module(pieces):
    data = ('"a\ntitle"\nid,note\n' + "".join(pieces)).encode()

    def outcome():
        try:
            columns = delimited.body("table.csv", data, ",", 1, 2)
        except InputError as error:
            return str(error)
        return [[cell.strip() for cell in column.to_pylist()] for column in columns]

    with_arrow = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_properly_quoted", lambda *_: False)
        assert with_arrow == outcome()


@pytest.mark.parametrize("name", ["title_rows", "xlsx", "parquet"])
def test_the_header_can_be_read_alone(name, tmp_path):
    path = FORMS[name](FRAME, {"id": "id", "note": "text"}, tmp_path / "table")
    assert read_header(path, ["id"])[-2:] == ["id", "note"]


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_line_ends_inside_a_cell_are_the_same_in_every_format(save, tmp_path):
    path = tmp_path / "t.xlsx"
    getattr(pd.DataFrame({"id": ["a"], "note": ["one\r\ntwo\rthree\n\xa0four"]}), save)(path)
    assert read_table(path, COLUMNS).frame.loc[2, "note"] == "one\ntwo\nthree\n four"


@pytest.mark.parametrize("block", range(1, 8))
def test_quotes_are_checked_across_blocks(block, write, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    with pytest.raises(InputError, match="row 3: a cell opens with a double quote"):
        read_table(write('id,note\na,"x"\nb,"calm\nc,"upset\nd,calm\n'), COLUMNS)
    monkeypatch.delattr(delimited, "_full_rows")  # a sound file must not need the slow reader
    frame = read_table(write('id,note\na,"x, ""y"""\nb,"two\nlines"\n'), COLUMNS).frame
    assert frame["note"].tolist() == ['x, "y"', "two\nlines"]
