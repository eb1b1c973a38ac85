import zipfile

import openpyxl
import pytest

from second_opinion.errors import InputError
from second_opinion.tables import Column, read_table

COLUMNS = {"id": Column("id"), "value": Column("measure", blank=True)}
UNSAVED = "row 3, column 'value': the cell is a formula with no saved value. Open"


def with_cell(folder, cell, calculated=False):
    """A workbook whose cell B3 is this XML."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = not calculated
    for row in (["id", "value", "unused"], ["a", 1, "=B2"], ["b", 99]):
        book.active.append(row)
    book.save(folder / "plain.xlsx")
    path = folder / "table.xlsx"
    with zipfile.ZipFile(folder / "plain.xlsx") as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            target.writestr(name, xml.replace('<c r="B3" t="n"><v>99</v></c>', cell))
    return path


@pytest.mark.parametrize(
    "cell",
    [
        '<c r="B3"><f>B2+1</f><v /></c>',
        '<c r="B3" s="0"><f>B2+1</f><v></v></c>',
        '<c r="B3"><f>B2+1</f></c>',
        '<c r="B3"><f t="shared" si="0"/></c>',
        '<c r="B3"><f>B2+1</f><v>0</v></c>',
    ],
)
def test_a_formula_with_no_saved_value_is_refused(cell, tmp_path):
    with pytest.raises(InputError, match=UNSAVED):
        read_table(with_cell(tmp_path, cell), COLUMNS)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<c r="B3"><f>B2+1</f><v>2</v></c>', 2),
        ('<c r="B3"><f>B2-1</f><v>0</v></c>', 0),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', -1),
    ],
)
def test_a_saved_result_is_read_and_an_unused_column_does_no_harm(cell, expected, tmp_path):
    frame = read_table(with_cell(tmp_path, cell, calculated=True), COLUMNS).frame
    assert frame["value"].fillna(-1).tolist() == [1, expected]


def test_an_open_document_formula_with_no_saved_value_is_refused(tmp_path):
    def text(value):
        return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'

    rows = [
        text("id") + text("value"),
        text("a") + text("1"),
        text("b") + '<table:table-cell table:formula="of:=[.B2]"/>',
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "table.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="log">{body}</table:table>')
    with pytest.raises(InputError, match=UNSAVED):
        read_table(tmp_path / "table.ods", COLUMNS)
