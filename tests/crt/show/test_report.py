"""The report's own notebook, run in this process."""

import base64
import re

import jupytext
import pytest

from second_opinion.runtime.paths import ROOT
from tests.crt import folders, marked
from tests.pages import shown

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def run(**parameters):
    names = {}

    def cells():
        for cell in jupytext.read(ROOT / "notebooks/reports/crt.py").cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "parameters" in cell.metadata.get("tags", []):
                names.update(parameters)

    return shown(cells)


def everything(page):
    """The page without its pictures, and the text of its downloads."""
    files = [base64.b64decode(a["href"].split(",")[1]).decode() for a in page.select("a[download]")]
    return re.sub(r'base64,[^"]*', "", str(page)) + "".join(files)


@pytest.mark.slow
def test_three_tables_and_the_fewest_patients_are_enough(tmp_path):
    tables = folders.responders([f"p{i}" for i in range(22)])
    tables["patients"][:11] = [(*row[:4], "2011-06-01") for row in tables["patients"][:11]]
    page = run(cohort=str(folders.write(tmp_path, **tables)))
    assert "about 20 patients" in page.p.text
    for words in (
        "Withheld:",
        "no pictograph",
        "The cohort is small",
        "no table of diagnoses",
        "QRS duration",
    ):
        assert words in page.text
    assert "nan" not in page.text.lower().split()


def test_no_identifier_phrase_date_or_path_reaches_the_page(tmp_path, capfd):
    overrides, markers = marked.write(tmp_path)
    page = run(**overrides, export=str(tmp_path / "zqexport"))
    text = everything(page)
    assert [marker for marker in [*markers, "zqexport", tmp_path.name] if marker in text] == []
    assert not re.search(r"\b(19|20)\d\d[-/]\d|\b2015\b", text)
    assert not page.select("script") and "&lt;script" in text
    assert "zqfirstname zqphrase" in (tmp_path / "zqexport/phrases.csv").read_text()
    assert "end on 2015-12-31" in capfd.readouterr().err
    counts = [td.text for td in page.select("td") if re.fullmatch(r"[\d,]+", td.text)]
    assert len(counts) > 30 and all(count.endswith("0") and count != "0" for count in counts)


@pytest.mark.slow
def test_a_users_classifier_and_a_second_cohort_are_reported(tmp_path, hospital):
    overrides, markers = marked.write(tmp_path)
    (tmp_path / "zqfolder/definitions.csv").unlink()  # it renames a guideline criterion
    marked.write_tables(hospital.tables, tmp_path / "first")
    (tmp_path / "mine.py").write_text("from sklearn.naive_bayes import GaussianNB as Bayes\n")
    page = run(
        cohort=str(tmp_path / "first"),
        models=f"lr,{tmp_path}/mine.py:Bayes",
        validate_on=overrides["cohort"],
    )
    assert "Whole record, always Bayes" in page.text
    assert "The frozen models were tested on about" in page.select("p")[3].text
    assert [h2.text for h2 in page.select("h2")] == ["The second cohort"]
    assert "This is one cohort" not in page.text
    assert [marker for marker in [*markers, "mine.py"] if marker in everything(page)] == []
