"""The chapter's own cells, run on a user's folder."""

import re

import jupytext
import pytest

from second_opinion.report import page
from second_opinion.runtime.paths import ROOT
from tests.crt import folders, marked

pytestmark = pytest.mark.slow


def run_chapter(monkeypatch, **parameters):
    shown, names = [], {}
    monkeypatch.setattr(page, "show", shown.append)
    for cell in jupytext.read(ROOT / "notebooks/crt.py").cells:
        tags = cell.metadata.get("tags", [])
        if cell.cell_type == "code" and "recorded" not in tags:
            exec(cell.source, names)
            if "parameters" in tags:
                names |= parameters
    return re.sub(r'base64,[^"]*', "", "".join(shown)), names


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_three_tables_and_the_fewest_patients_are_enough(tmp_path, monkeypatch):
    tables = folders.responders([f"p{i}" for i in range(22)])
    tables["patients"][:11] = [(*row[:4], "2011-06-01") for row in tables["patients"][:11]]
    html, names = run_chapter(monkeypatch, cohort=str(folders.write(tmp_path, **tables)), repeats=1)
    assert names["counts"]["included"] == 22 and names["points"].empty
    assert "encounters" not in names["features"].groups
    assert set(names["results"]["cohort"]) == {"own"} and "not testable" in html


def test_nothing_private_is_shown(tmp_path, monkeypatch):
    overrides, markers = marked.write(tmp_path)
    html, names = run_chapter(monkeypatch, cohort=overrides["cohort"], repeats=1, dimensions=8)
    assert "zqfirstname zqphrase" in names["features"].bigrams
    assert [marker for marker in markers if marker in html] == []
    assert "<script" not in html and "&lt;script" in html
    assert not re.search(r"(benefited|benefit): ([1-9]|10)<", html)
