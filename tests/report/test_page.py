import base64
import io

import matplotlib
import pandas as pd

from second_opinion import audit, report
from second_opinion.audit.claims import claims_table

from ..audit import toy
from ..pages import shown

MARKUP = '<script>alert("x")</script> $\\frac$ {ref}`a` "'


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


def test_a_private_download_has_no_more_digits_than_its_table():
    soup = shown(report.Page("own").table, pd.DataFrame({"share": [1 / 7]}), "", digits=2)
    assert cells(soup) == ["0.14"] == downloaded(soup)["share"].tolist()


def test_a_personal_matplotlibrc_does_not_change_a_figure():
    def drawn():
        figure, axes = report.style.subplots()
        axes.plot([0, 1], [1, 0])
        return shown(report.Page("real").figure, figure, "", "").img["src"]

    plain = drawn()
    with matplotlib.rc_context({"lines.linewidth": 9, "font.family": "No Such Font"}):
        assert drawn() == plain


def test_text_stays_text_everywhere():
    page, frame = report.Page("own"), pd.DataFrame({MARKUP: [MARKUP, "=1+1"]})
    figure, axes = report.style.subplots()
    axes.set(title=MARKUP, yticks=[0], yticklabels=[MARKUP])

    def draw():
        page.table(frame, MARKUP)
        page.say(MARKUP, MARKUP)
        page.figure(figure, MARKUP, MARKUP)
        claim = audit.Claim(*[MARKUP] * 4, asked_by="us", evidence="none", why=MARKUP)
        record = audit.Record(claims=claims_table("care", [claim]))
        report.verdicts(record, MARKUP)
        report.overview.cards(toy.STUDY, record)
        frames = {(MARKUP,): [MARKUP, frame, report.Pictograph({MARKUP: 12})]}
        page.explorer({MARKUP: [MARKUP]}, frames, MARKUP, (MARKUP,))

    soup = shown(draw)
    assert soup.script is None
    assert cells(soup)[0] == soup.img["alt"] == MARKUP
    assert not downloaded(soup).iloc[1, 0].startswith("=")


def test_a_scorecard_links_the_central_claims_and_counts_only_the_papers():
    holds = {"evidence": "arithmetic", "published": 1, "ours": 1, "rule": audit.within(0)}
    claims = [
        audit.Claim("care-lead", "Central.", "", "", asked_by="paper", **holds),
        audit.Claim("care-b", "Minor.", "", "", asked_by="paper", **holds),
        audit.Claim("care-c", "Untested.", "", "", asked_by="us", evidence="none"),
    ]
    record = audit.Record(claims=claims_table("care", claims))
    soup = shown(report.overview.scorecard, toy.STUDY, record)
    assert [link["href"] for link in soup.select(".so-central a")] == ["#care-lead"]
    assert soup.select_one("p.so-facts").text == "On the paper: consistent 2."
