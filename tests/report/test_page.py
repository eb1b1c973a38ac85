import base64
import io

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from second_opinion import audit, report
from second_opinion.report import page as module

MARKUP = '<script>alert("x")</script> $\\frac$ {ref}`a` "'


def shown(draw):
    outputs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "display", lambda data, raw: outputs.append(data["text/html"]))
        draw()
    return BeautifulSoup("".join(outputs), "html.parser")


def cells(soup):
    return [cell.text for cell in soup.select("td")]


def downloaded(soup):
    content = base64.b64decode(soup.select_one("a[download]")["href"].partition(",")[2])
    return pd.read_csv(io.BytesIO(content), dtype=str)


def test_an_interval_shares_a_cell_and_downloads_in_full():
    frame = pd.DataFrame(
        {"model": ["gru"], "estimate": -0.00012, "low": -0.01, "high": 0.01, "n": 1200}
    )
    soup = shown(lambda: report.Page("real").table(frame, "Caption."))
    assert cells(soup) == ["GRU", "0.000 (−0.010 to 0.010)", "1,200"]
    assert float(downloaded(soup).estimate[0]) == -0.00012
    assert "Real data" in soup.figcaption.text


@given(st.integers(0, 30), st.sampled_from(["int64", "Int64", "object", "uint8"]))
def test_small_private_counts_are_hidden_in_table_and_download(n, dtype):
    frame = pd.DataFrame({"k": [3], "stays": pd.array([n], dtype), "events": [float(n)]})
    soup = shown(lambda: report.Page("own").table(frame, "", not_counts=["k"]))
    expected = ["3", *["<11" if 1 <= n <= 10 else str(n)] * 2]
    assert cells(soup) == expected == downloaded(soup).iloc[0].tolist()


def test_a_private_flow_cannot_be_differenced():
    flow = pd.DataFrame(
        {"step": list("abc"), "unit": "stays", "removed": [0, 3, 40], "remaining": [100, 97, 57]}
    )
    assert "97" in cells(shown(lambda: report.Page("real").flow(flow, "")))
    private = cells(shown(lambda: report.Page("own").flow(flow.set_axis([0, 0, 1]), "")))
    assert (private[2::4], private[3::4]) == (["0", "<11", "40"], ["–", "–", "60"])


def test_text_stays_text_everywhere():
    page, frame = report.Page("own"), pd.DataFrame({MARKUP: [MARKUP, "=1+1"]})
    figure, axes = report.style.subplots()
    axes.set(title=MARKUP, yticks=[0], yticklabels=[MARKUP])

    def draw():
        page.table(frame, MARKUP)
        page.say(MARKUP, MARKUP)
        page.figure(figure, MARKUP, MARKUP)
        page.claims([audit.claim("a", MARKUP, MARKUP, MARKUP, evidence="none", why=MARKUP)])
        frames = {(MARKUP,): [MARKUP, frame, report.Pictograph({MARKUP: 12})]}
        page.explorer({MARKUP: [MARKUP]}, frames, MARKUP, (MARKUP,))

    soup = shown(draw)
    assert soup.script is None
    assert cells(soup)[0] == soup.img["alt"] == MARKUP
    assert not downloaded(soup).iloc[1, 0].startswith("=")


def test_a_scorecard_counts_every_claim_and_quotes_the_central_ones():
    holds = {"evidence": "arithmetic", "published": 1, "ours": 1, "rule": audit.within(0)}
    claims = pd.DataFrame(
        [
            audit.claim("x-a", "Central (ours is a count).", "", "", **holds),
            audit.claim("x-b", "Minor.", "", "", **holds),
            audit.claim("x-c", MARKUP, "", "", evidence="none"),
        ]
    )
    soup = shown(lambda: report.overview.scorecard(claims, "X", "#x", "", ["x-a", "x-c"]))
    central, tally = (
        [cell.text.strip() for cell in soup.select(f".so-{part} > div")]
        for part in ("central", "tally")
    )
    assert central == ["consistent", "Central.", "not testable", MARKUP]
    assert tally == ["consistent", "2", "not testable", "1"]
