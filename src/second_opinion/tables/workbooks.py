"""What must be seen in a zipped workbook before it is loaded: its extent, and unsaved formulas."""

import io
import re
import zipfile
from pathlib import Path

from second_opinion.tables.archives import check_zip
from second_opinion.tables.formats import refuse_by_suffix
from second_opinion.tables.limits import check_limit

#: Stands for a formula with no saved value, which would otherwise be loaded as an empty cell.
UNSAVED = "#UNSAVED FORMULA!"
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml|content\.xml")
_FORMULA = rb"<f\b[^>]*?(?:/>|>[^<]*</f>)\s*"
# A formula whose result is empty text has the type "str", and is saved.
_XLSX_EMPTY = rb'<c (?![^>]*t="str")[^>]*?(r="\w+")[^>]*>\s*%b(?:<v ?/>|<v></v>)?\s*</c>' % _FORMULA
_XLSX_ZERO = rb'<c [^>]*?(r="\w+")[^>]*>\s*%b<v>0</v>\s*</c>' % _FORMULA
_XLSX_MARKED = rb'<c \1 t="str"><v>%b</v></c>' % UNSAVED.encode()
_ODS_EMPTY = rb"<table:table-cell (?![^>]*value-type)[^>]*table:formula=[^>]*/>"
_ODS_MARKED = b'<table:table-cell office:string-value="%b"/>' % UNSAVED.encode()


def checked_workbook(path: Path, data: bytes) -> bytes:
    """The workbook, if it is within the limits, with ``UNSAVED`` for each unsaved formula."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_zip(path, archive)
    names = archive.namelist()
    if "[Content_Types].xml" not in names and "mimetype" not in names:
        refuse_by_suffix(path, ".zip")
    # Programs that cannot calculate ask for it to be done on opening, and some save 0 meanwhile.
    settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
    never_calculated = b'fullCalcOnLoad="1"' in settings

    changed = {}
    for name in filter(_SHEET.fullmatch, names):
        xml = archive.read(name)
        _check_extent(path, xml)
        if (marked := _mark_unsaved(xml, never_calculated)) != xml:
            changed[name] = marked
    if not changed:
        return data
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in names:
            target.writestr(name, changed.get(name) or archive.read(name))
    return copy.getvalue()


def _check_extent(path: Path, xml: bytes) -> None:
    """Measure a sheet, since one far-off cell fills all the space up to it."""
    columns = set(re.findall(rb'<c r="([A-Z]+)\d+"[^/>]*>', xml))
    last_row = re.match(rb'(?s).*<c r="[A-Z]+(\d+)"[^/>]*>', xml)
    if not last_row:
        return
    width = 0
    for letter in max(columns, key=lambda letters: (len(letters), letters)):
        width = 26 * width + letter - ord("A") + 1
    check_limit(path, "columns", width)
    check_limit(path, "cells in one sheet", width * int(last_row[1]))


def _mark_unsaved(xml: bytes, never_calculated: bool) -> bytes:
    if b"table:formula" in xml:
        return re.sub(_ODS_EMPTY, _ODS_MARKED, xml)
    if b"</f>" not in xml:
        return xml
    if never_calculated:
        xml = re.sub(_XLSX_ZERO, _XLSX_MARKED, xml)
    return re.sub(_XLSX_EMPTY, _XLSX_MARKED, xml)
