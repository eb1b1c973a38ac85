"""The book's first two pages: each study's answer, and its verdicts at a glance."""

import re
from collections.abc import Collection
from html import escape

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.audit.claims import UNTESTABLE, VERDICTS
from second_opinion.report import figures, markup, style
from second_opinion.report.page import badge, show

TALLIED = (*VERDICTS["real"], *VERDICTS["arithmetic"], "inconclusive", "not testable")
GROUPS = {
    "Rerun on other data": ("real", "published"),
    "Checked against the paper's own figures": ("arithmetic",),
    "Not testable with open data": tuple(UNTESTABLE),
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


def scorecard(
    claims: pd.DataFrame, title: str, link: str, data: str, central: Collection[str]
) -> None:
    """Show a study's ``central`` claims, given by id, beside the count of each verdict."""
    lines = ""
    for claim in claims[claims["id"].isin(central)].to_dict("records"):
        # A closing bracket explains the claim's numbers, which are not shown here.
        text = re.sub(r" \([^()]*\)\.$", ".", claim["claim"])
        lines += f"<div>{markup.verdict(claim['verdict'])}</div><div>{escape(text)}</div>"
    counts = claims["verdict"].value_counts()
    bars = "".join(
        f'<div>{name}</div><div><span class="so-bar" data-verdict="{name}" '
        f'style="width:{0.4 * counts[name]:.1f}rem"></span> {counts[name]}</div>'
        for name in TALLIED
        if name in counts
    )
    show(
        f'<div class="so-scorecard"><div><p><a href="{escape(link)}"><strong>{escape(title)}'
        f'</strong></a> <span class="so-facts">{escape(data)}</span></p>'
        f'<div class="so-central">{lines}</div></div><div class="so-tally">{bars}</div></div>'
    )


def claim_groups(claims: pd.DataFrame, chapter: str) -> None:
    """Show a study's claims by kind of evidence, each linked to its section in ``chapter``."""
    for heading, evidence in GROUPS.items():
        if rows := claims[claims["evidence"].isin(evidence)].to_dict("records"):
            cards = "".join(markup.claim_card(claim, chapter) for claim in rows)
            show(f"<h3>{escape(heading)}</h3>{cards}")
