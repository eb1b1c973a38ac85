"""Claims on the page: in full on Findings, briefly beside their evidence, and when changed."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.claims import UNTESTABLE
from second_opinion.audit.results import KEYS, Results
from second_opinion.report import markup, style
from second_opinion.report.page import Page, show

EVIDENCE = {kind: f"{kind} data" for kind in ("real", "published", "simulated")}
ASKED_BY = {"paper": "The paper says", "us": "We ask"}
Row = Mapping[Any, Any]


def ours(claim: Row) -> str:
    """A claim's number as every page prints it, with places enough to show a small difference."""
    values = np.abs([claim["ours"], claim["low"], claim["high"]])
    values = values[np.isfinite(values)]
    if (values % 1 == 0).all():
        digits = 0
    elif values.max() < 0.1:
        digits = 4
    elif values.max() < 10:
        digits = 3
    else:
        digits = 1
    return markup.interval(claim["ours"], claim["low"], claim["high"], digits)


def _published(claim: Row) -> str:
    return f"{claim['published']:,.6g}".replace("-", "−")


def _facts(facts: Mapping[str, Any]) -> str:
    """Named facts on one line, without those that are missing."""
    spans = [
        f"<span><b>{name}</b> {escape(str(text))}</span>"
        for name, text in facts.items()
        if str(text) not in ("nan", "–", "")
    ]
    return f'<p class="so-facts">{"".join(spans)}</p>'


def _opening(claim: Row, link: str) -> str:
    return (
        f'<p>{markup.verdict(claim["verdict"])} <span class="so-asked">'
        f'{ASKED_BY[claim["asked_by"]]}:</span> <a href="{escape(link)}">'
        f"{escape(claim['claim'])}</a></p>"
    )


def _numbers(claim: Row, values: Mapping[str, str]) -> str:
    """The published value and our ``values``, on what evidence, and what they measure."""
    facts: dict[str, Any] = {"Published": _published(claim), **values}
    facts["Against"] = style.label(str(claim["rival"]))
    facts["Evidence"] = EVIDENCE.get(claim["evidence"], claim["evidence"])
    if pd.isna(claim["measured"]):
        return _facts(facts)
    return f'{_facts(facts)}<p class="so-facts"><i>{escape(claim["measured"])}</i></p>'


def card(claim: Row, chapter: str) -> str:
    """A claim in full, linked to the section of ``chapter`` that prints its number."""
    origin = {"Source": claim["source"], "Data set": claim["data_set"]}
    rule = {"Rule": claim["rule"], "Fixed before any result": claim["prespecified"]}
    if claim["evidence"] in UNTESTABLE:
        rule = {"Why": claim["rule"]}
    name = escape(claim["id"])
    return (
        f'<div class="so-claim" id="{name}" data-verdict="{escape(claim["verdict"])}" '
        f'data-asked-by="{escape(claim["asked_by"])}">'
        + _opening(claim, f"{chapter}#{claim['section']}")
        + _numbers(claim, {"Ours": ours(claim)})
        + _facts(rule)
        + _facts(origin)
        + f'<p class="so-facts"><code>second-opinion verify --claim {name}</code></p></div>'
    )


def verdicts(results: Results, section: str) -> None:
    """Show the claims whose evidence is in this ``section``, each linked to its full card."""
    claims = results.claims[results.claims["section"] == section]
    html = ""
    for claim in claims.to_dict("records"):
        values = {"Ours": ours(claim)}
        if results.recorded is not None:
            before = results.recorded.claims[results.recorded.claims["id"] == claim["id"]]
            values = {"This run": ours(claim)}
            values["The record"] = "".join(map(ours, before.to_dict("records")))
        why = claim["rule"] if claim["evidence"] in UNTESTABLE and pd.isna(claim["ours"]) else ""
        html += (
            f'<div class="so-claim so-brief" data-claim="{escape(claim["id"])}" '
            f'data-verdict="{escape(claim["verdict"])}">'
            + _opening(claim, f"../book/findings.html#{claim['id']}")
            + _numbers(claim, values)
            + _facts({"Why": why})
            + "</div>"
        )
    if html:
        show(html)


def _moved_claims(results: Results, recorded: Results) -> pd.DataFrame:
    """Each claim whose number is not the record's."""
    before = {claim["id"]: ours(claim) for claim in recorded.claims.to_dict("records")}
    rows = [
        (claim["claim"], claim["measured"], ours(claim), before.get(claim["id"], "–"))
        for claim in results.claims.to_dict("records")
        if pd.notna(claim["ours"]) and ours(claim) != before.get(claim["id"])
    ]
    return pd.DataFrame(rows, columns=["claim", "measured", "this run", "the record"])


def notice(results: Results) -> None:
    """If parameters were changed, say that this is not the study, and set the record beside it."""
    recorded = results.recorded
    if recorded is None:
        return
    changes = "; ".join(
        f"{name} is {results.parameters[name]!r}, not {recorded.parameters[name]!r}"
        for name in results.changed
    )
    refitted = ", ".join(results.refitted) or "nothing"
    show(
        '<div class="so-notice" role="note"><p><strong>This is your run, not the recorded study, '
        f"so it gives no verdict on the paper.</strong> {escape(changes)}.</p>"
        f"<p>Refitted: {escape(refitted)}. Everything else is read from the record.</p></div>"
    )
    page = Page("mixed")
    moved = _moved_claims(results, recorded)
    if len(moved):
        page.table(moved, "The claims whose numbers differ from the record's.")
    columns = [*KEYS, "estimate", "low", "high"]
    both = results.results[columns].merge(
        recorded.results[columns], on=KEYS, how="left", suffixes=("", " in the record")
    )
    page.download(both, "beside-the-record", "Every result of this run, beside the record's:")
