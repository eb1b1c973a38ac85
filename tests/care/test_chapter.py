import base64
import re

import matplotlib.text
import numpy as np
import pytest

from second_opinion import care
from second_opinion.report import markup, page
from second_opinion.runtime.building import parameters
from second_opinion.runtime.building.execute import read, tags
from second_opinion.runtime.paths import ROOT
from tests.care import marked
from tests.care.helpers import TALK, write_log


def run_chapter(monkeypatch, overrides):
    """The chapter's variables, its HTML, and the text of its downloads and figures."""
    shown, drawn, names = [], [], {}
    image = markup.image

    def spy(figure, alt):
        html = image(figure, alt)
        drawn.extend(text.get_text() for text in figure.findobj(matplotlib.text.Text))
        return html

    monkeypatch.setattr(page, "show", shown.append)
    monkeypatch.setattr(markup, "image", spy)
    for cell in read(ROOT / "notebooks" / "care.py").cells:
        if cell.cell_type == "code" and "recorded" not in tags(cell):
            exec(cell.source, names)
            if "parameters" in tags(cell):
                names |= parameters.resolve("care", "quick", overrides.items())
    html = "".join(shown)
    files = [base64.b64decode(x).decode() for x in re.findall(r'csv;[^,]*,([^"]*)', html)]
    return names, re.sub(r'base64,[^"]*', "", html), "\n".join([*drawn, *files])


@pytest.mark.slow
def test_the_chapter_publishes_no_marker(tmp_path, monkeypatch):
    overrides, markers = marked.write(tmp_path)
    names, html, rest = run_chapter(monkeypatch, overrides)
    assert [marker for marker in markers if marker.lower() in (html + rest).lower()] == []
    assert "rare measure 1" in html and "&lt;script&gt;" in html and "<script" not in html
    assert set(names["results"]["cohort"]) == {"own", "simulated"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sparse", "constant"])
def test_the_chapter_runs_on_the_smallest_logs(tmp_path, monkeypatch, kind):
    path = write_log(tmp_path, [(c, 20 * i, "va", TALK) for c in range(11) for i in range(2)])
    if kind == "sparse":
        care.simulate_log(clients=13, seed=2).log.frame().to_csv(path, index=False)
    effort = dict.fromkeys(["tuning_runs", "runs", "seeds", "draws", "logs"], "5")
    names, html, _ = run_chapter(monkeypatch, {"cohort": str(path), **effort})
    assert np.isfinite(names["values"]["estimate"]).all()
    assert "What the records support" in html and not re.search(r"\bnan\b", html)
