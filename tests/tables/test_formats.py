import bz2
import gzip
import lzma
import sqlite3
import tarfile

import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.tables import Column, find_table, read_table

FRAME = pd.DataFrame({"id": ["a", "b"], "value": [1, 2]})
TEXT = FRAME.to_csv(index=False).encode()
COLUMNS = {"id": Column("id"), "value": Column("number")}


def sqlite(path):
    connection = sqlite3.connect(path)
    FRAME.to_sql("table", connection)
    connection.close()


def tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add(__file__, "table.csv")


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (FRAME.to_json, "JSON.*read_json"),
        (lambda path: FRAME.to_json(path, orient="records", indent=2), "JSON"),
        (lambda path: FRAME.to_json(path, orient="records", lines=True), "lines=True"),
        (lambda path: FRAME.to_xml(path, parser="etree"), "XML.*read_xml"),
        (FRAME.to_html, "a web page.*save it as .xlsx"),
        (FRAME.to_stata, "Stata.*read_stata"),
        (lambda path: FRAME.to_stata(path, version=118), "Stata"),
        (FRAME.to_feather, "Feather.*read_feather"),
        (FRAME.to_pickle, "pickle"),
        (sqlite, "SQLite.*Export"),
        (tar, "tar archive.*Unpack"),
        (lambda path: path.write_bytes(bz2.compress(TEXT)), "bzip2.*Unpack"),
        (lambda path: path.write_bytes(lzma.compress(TEXT)), "xz.*Unpack"),
        (lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3")), "R data.*write.csv"),
    ],
)
def test_an_unsupported_format_is_named_by_its_content(save, message, tmp_path):
    save(tmp_path / "table.csv")
    with pytest.raises(InputError, match=message) as refusal:
        read_table(tmp_path / "table.csv", COLUMNS)
    assert "not supported" in str(refusal.value)


@pytest.mark.parametrize("title", ["[Export]", "{draft}", "<5 years", "ORC ward", "BZh"])
def test_a_title_is_not_taken_for_a_format(title, write):
    assert len(read_table(write(title.encode() + b"\n" + TEXT), COLUMNS).frame) == 2


@pytest.mark.parametrize("name", ["labs.sas7bdat", "Labs.JSON.gz", "labs.csv.bz2", "labs.zip"])
def test_an_optional_table_in_such_a_format_is_not_passed_over(name, tmp_path):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name}: .*not supported"):
        find_table(tmp_path, "labs")
    (tmp_path / "labs.csv").touch()
    assert find_table(tmp_path, "labs").name == "labs.csv"
