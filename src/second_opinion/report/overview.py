"""The book's first two pages: each study's answer, and its verdicts at a glance."""

from html import escape

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.audit.claims import UNTESTABLE
from second_opinion.audit.record import Record
from second_opinion.audit.study import Study
from second_opinion.report import claims, figures, markup, style
from second_opinion.report.page import badge, show

TALLIED = (
    *("replicates", "does not replicate", "consistent", "inconsistent"),
    *("inconclusive", "not testable"),
)
#: The headings of a study's cards, with who asks and the evidence under each.
GROUPS = {
    "The paper's claims, rerun on other data": ("paper", ["real", "published"]),
    "The paper's figures, checked against each other": ("paper", ["arithmetic"]),
    "The paper's claims that open data cannot test": ("paper", list(UNTESTABLE)),
    "Our own questions": ("us", ["real", "published", "arithmetic", *UNTESTABLE]),
}


def small_forest(rows: pd.DataFrame, xlabel: str, reference: float | None = None) -> Figure:
    """A few intervals, small enough to stand beside a paragraph; see ``figures.forest``."""
    figure, axes = style.subplots(figsize=(3.7, 1.35))
    figures.draw_intervals(axes, rows, xlabel, reference)
    axes.locator_params(axis="x", nbins=4)
    return figure


def answer(question: str, link: str, text: str, figure: Figure, caption: str, data: str) -> None:
    """Show a question that links to its chapter, the answer, and the figure beside them."""
    lines = ", ".join(label.get_text() for label in figure.axes[0].get_yticklabels())
    alt = f"{figure.axes[0].get_xlabel()}, with intervals, for: {lines}."
    show(
        f'<div class="so-answer"><p><a href="{escape(link)}"><strong>{escape(question)}</strong>'
        f"</a> {escape(text)}</p><figure>{markup.image(figure, alt)}"
        f"<figcaption>{badge(data)} {escape(caption)}</figcaption></figure></div>"
    )


def _origin(study: Study) -> str:
    return escape(f"{study.paper.rstrip('.')}. {study.data}")


def sources(studies: list[Study]) -> None:
    """Show each study's paper, and the data on which we reran it."""
    items = [f"<li><b>{escape(study.title)}</b><br>{_origin(study)}</li>" for study in studies]
    show(f"<ul>{''.join(items)}</ul>")


def _tally(verdicts: pd.Series) -> str:
    counts = verdicts.value_counts()
    return ", ".join(f"{name} <b>{counts[name]}</b>" for name in TALLIED if name in counts)


def scorecard(study: Study, record: Record) -> None:
    """Show a study's central claims, and a count of the verdicts on what its paper says."""
    judged = record.claims[record.claims["study"] == study.name]
    lines = ""
    for claim in judged[judged["id"].isin(study.central)].to_dict("records"):
        asked = claims.ASKED_BY[claim["asked_by"]]
        lines += (
            f'<div>{markup.verdict(claim["verdict"])}</div><div><a href="#{escape(claim["id"])}">'
            f"{asked}: {escape(claim['claim'])}</a></div>"
        )
    tally = _tally(judged.loc[judged["asked_by"] == "paper", "verdict"])
    show(
        f'<div class="so-scorecard"><p><a href="#{study.name}-claims"><strong>'
        f'{escape(study.title)}</strong></a> <span class="so-facts">{escape(study.paper)}</span>'
        f'</p><div class="so-central">{lines}</div><p class="so-facts">On the paper: {tally}.</p>'
        "</div>"
    )


def claim_filter(record: Record) -> None:
    """Show the controls with which ``book.js`` narrows the cards."""
    options = "".join(f"<option>{escape(v)}</option>" for v in record.claims["verdict"].unique())
    show(
        '<form class="so-filter" oninput="filterClaims(this)" onsubmit="return false" '
        'autocomplete="off"><label>Words <input name="words" type="search"></label>'
        f'<label>Verdict <select name="verdict"><option value="">any</option>{options}</select>'
        '</label><label>Asked by <select name="asked"><option value="">anyone</option>'
        '<option value="paper">the paper</option><option value="us">us</option></select></label>'
        '<output name="count"></output></form>'
    )


def cards(study: Study, record: Record) -> None:
    """Show all of a study's claims in full, in ``GROUPS``."""
    judged = record.claims[record.claims["study"] == study.name]
    html = f'<h3 id="{study.name}-claims">{escape(study.title)}</h3><p>{_origin(study)}</p>'
    for heading, (asked_by, evidence) in GROUPS.items():
        rows = judged[(judged["asked_by"] == asked_by) & judged["evidence"].isin(evidence)]
        chapter = f"../notebooks/{study.name}.html"
        group = "".join(claims.card(claim, chapter) for claim in rows.to_dict("records"))
        if group:
            html += f'<div class="so-group"><h4>{escape(heading)}</h4>{group}</div>'
    show(html)
