"""The formats that we do not read, each with its name and the way to convert it."""

import re
from pathlib import Path
from typing import NamedTuple

from second_opinion.errors import InputError


class Format(NamedTuple):
    """A format's ``name``, its ``suffixes``, a pattern for its first bytes, and the ``remedy``."""

    name: str
    suffixes: str
    opening: bytes
    remedy: str


def _pandas(reader: str) -> str:
    return f'Convert it with pandas.{reader}(FILE).to_csv("table.csv", index=False)'


_UNPACK = "Unpack it first; of compressed files, only gzip is read as it is"
_EXPORT = "Export the table from it as CSV"
_RESAVE = "Open it in a spreadsheet and save it as .xlsx"
_SOURCE = "Export the table as CSV from the program that holds it"
_SAS = _pandas("read_sas")
_R = 'Load it in R and save the table with write.csv(table, "table.csv", na = "")'
_MARKUP = rb"(?:\xef\xbb\xbf)?\s*"
UNSUPPORTED = (
    Format(
        "JSON",
        "json jsonl ndjson jsonocel",
        _MARKUP + rb'(?:\[\s*)?\{\s*"',
        _pandas("read_json") + ", adding lines=True if each line is a record",
    ),
    Format("a Stata file", "dta", rb"<stata_dta>|[q-s][\x01\x02]\x01\0", _pandas("read_stata")),
    Format("a web page", "", _MARKUP + rb"(?i:<(?:!doctype html|html|table|meta))", _RESAVE),
    Format("an Excel 2003 XML workbook", "", _MARKUP + rb"<\?xml.*office:spreadsheet", _RESAVE),
    Format("an MXML event log", "mxml", _MARKUP + rb"<.*<WorkflowLog", "Export it as XES in ProM"),
    Format("XML", "xml xmlocel", _MARKUP + rb"<(?:\?xml|\w+>\s*<)", _pandas("read_xml")),
    Format("a SAS data set", "sas7bdat", rb"\0{12}\xc2\xea\x81\x60", _SAS),
    Format("a SAS transport file", "xpt", rb"HEADER RECORD\*{7}", _SAS),
    Format("an SPSS file", "sav zsav", rb"\$FL[23]", "In SPSS, choose Save As, and CSV"),
    Format("an R data file", "rds rda rdata", rb"RD[AX][23]\n|X\n\0\0", _R),
    Format("a Feather file", "feather arrow", rb"ARROW1|FEA1", _pandas("read_feather")),
    Format("an ORC file", "orc", rb"ORC[\0-\x08\x0a\x11]", _pandas("read_orc")),
    Format("an HDF5 file", "h5 hdf5", rb"\x89HDF", _pandas("read_hdf")),
    Format("an Avro file", "avro", rb"Obj\x01", _SOURCE),
    Format("a Python pickle", "pkl pickle", rb"\x80[\x02-\x05]", _SOURCE),
    Format("an SQLite database", "sqlite sqlite3 db", rb"SQLite format 3", _EXPORT),
    Format("a DuckDB database", "duckdb", rb".{8}DUCK.\0", _EXPORT),
    Format("an Access database", "mdb accdb", rb"\0\x01\0\0Standard (?:Jet|ACE)", _EXPORT),
    Format("a file of HL7 messages", "hl7", rb"[MF][SH][HS]\|\^", _SOURCE),
    Format("a PDF document", "", rb"%PDF-", _SOURCE),
    Format("a Word document", "", rb"PK\x03\x04.*word/(?:_rels|document)", _SOURCE),
    Format("a Numbers spreadsheet", "numbers", rb"PK\x03\x04.*\.iwa", _EXPORT),
    Format("a bzip2 file", "bz2", rb"BZh\d1AY", _UNPACK),
    Format("an xz file", "xz", rb"\xfd7zXZ", _UNPACK),
    Format("a Zstandard file", "zst", rb"\x28\xb5\x2f\xfd", _UNPACK),
    Format("a 7-Zip archive", "7z", rb"7z\xbc\xaf", _UNPACK),
    Format("a RAR archive", "rar", rb"Rar!\x1a", _UNPACK),
    Format("a tar archive", "tar tgz", rb".{257}ustar[\0 ]", _UNPACK),
    # A workbook is a zip archive too, so this one is known by its list of files.
    Format("a zip archive", "zip", rb"(?!)", _UNPACK),
)


def refuse_by_content(path: Path, data: bytes) -> None:
    """Refuse a file whose first bytes are those of a format that we do not read."""
    for known in UNSUPPORTED:
        if re.match(known.opening, data[:2_000], re.DOTALL):
            raise _refusal(path, known)


def refuse_by_suffix(path: Path, suffix: str = "") -> None:
    """Refuse a file whose suffix, or the ``suffix`` given, is that of such a format."""
    suffix = suffix or Path(path.name.lower().removesuffix(".gz")).suffix
    for known in UNSUPPORTED:
        if suffix.removeprefix(".") in known.suffixes.split():
            raise _refusal(path, known)


def _refusal(path: Path, known: Format) -> InputError:
    return InputError(f"{path}: it is {known.name}, which is not supported. {known.remedy}.")
