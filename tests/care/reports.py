"""The care report's notebook, run in this process, with all that it shows as text."""

import base64
from dataclasses import dataclass

import jupytext
import matplotlib.text
import pytest
from bs4 import BeautifulSoup

from second_opinion.audit.disclosure import Gate
from second_opinion.report import markup
from second_opinion.runtime.paths import ROOT
from tests.pages import shown


@dataclass
class Report:
    gate: Gate
    page: BeautifulSoup
    downloads: list[str]
    #: The prose, the page, its descriptions of figures, their labels and the downloads.
    text: str


def run_report(cohort, **parameters):
    cells = jupytext.read(ROOT / "notebooks" / "reports" / "care.py", fmt="py:percent").cells
    names, drawn = {}, []

    def labels_only(figure, alt):
        drawn.extend([alt, *(text.get_text() for text in figure.findobj(matplotlib.text.Text))])
        return "<img>"

    def run():
        for cell in cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "parameters" in cell.metadata.get("tags", ()):
                names.update({"cohort": str(cohort), "draws": 200} | parameters)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markup, "image", labels_only)
        page = shown(run)
    links = page.select("a[download]")
    downloads = [base64.b64decode(link["href"].partition(",")[2]).decode() for link in links]
    prose = [cell.source for cell in cells if cell.cell_type == "markdown"]
    names_of_files = [link["download"] for link in links]
    text = "\n".join([*prose, page.get_text(" "), *drawn, *downloads, *names_of_files])
    return Report(names["gate"], page, downloads, text)
