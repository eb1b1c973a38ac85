"""What the study found, for the top of its chapter and for the welcome page."""

import pandas as pd

from second_opinion.audit.claims import wording
from second_opinion.audit.results import Results
from second_opinion.crt.checks.arithmetic import confusion_matrices, paper_figures, prevalence
from second_opinion.crt.checks.claims import AUROC_MARGIN, PRECISION_MARGIN
from second_opinion.report import overview
from second_opinion.report.page import Page, shows


@shows
def _printed(results: Results) -> None:
    test = confusion_matrices().iloc[0]
    chance = prevalence()
    standing = wording(test["low"] - chance, test["high"] - chance)
    Page("published").say(
        "We know of no open data on CRT patients, so we cannot retest the model. Its printed "
        f"scores fit together, and rest on {test['tp'] + test['fp']:.0f} flagged patients. That "
        f"leaves the precision anywhere from {test['low']:.2f} to {test['high']:.2f}, which is "
        f"{standing} flagging at random ({chance:.2f}). And since everyone had the device, the "
        "model shows who does badly, not who gains from it.",
        lead="From the paper's own figures.",
    )


@shows
def _real(results: Results) -> None:
    whole = results.row(cohort="music", model="selected", metric="auroc")
    rival = results.row(cohort="music", model="guideline-criteria", metric="auroc")
    lead = results.row(cohort="music", model="selected", metric="auroc_less_guideline-criteria")
    flags = results.row(
        cohort="music", model="selected", metric="precision_less_guideline-criteria"
    )
    error = results.row(cohort="uci-diabetes-130", metric="precision_absolute_error")
    Page("real").say(
        f"In {whole['n']:,.0f} heart-failure patients of the Spanish MUSIC study, the paper's "
        f"method ranks the risk of death {wording(lead['low'], lead['high'], AUROC_MARGIN)} the "
        "few criteria that clinical guidelines use. Its score for ranking, the AUROC, is "
        f"{whole['estimate']:.2f} against {rival['estimate']:.2f}, where 0.5 is chance and 1 is "
        f"perfect. Its precision is {wording(flags['low'], flags['high'], PRECISION_MARGIN)} "
        f"theirs. Among {error['n']:,.0f} others, from US hospitals, a test on as few patients as "
        f"the paper's misjudges a model's precision by {error['estimate']:.2f} on average.",
        lead="From real patients, who were not chosen for CRT.",
    )


def found(results: Results) -> None:
    """The chapter's findings, in two paragraphs."""
    _printed(results)
    _real(results)


@shows
def answer(results: Results) -> None:
    """The welcome page's question, its answer and a small figure."""
    precision = results.claim("crt-precision-above-chance")
    paper = paper_figures()
    chance = prevalence()
    shares = pd.DataFrame(
        [precision[["ours", "low", "high"]].tolist(), [chance, chance, chance]],
        index=["Flagged", "Everyone"],
        columns=["estimate", "low", "high"],
    )
    overview.answer(
        "Can health records tell who will not gain from a heart device?",
        "notebooks/crt.html",
        "We know of no open data to retest this. The model of Hu et al. (2019) was right about "
        f"{paper['precision']:.0%} of the patients it flagged, but they were so few that the true "
        f"share could be {precision['low']:.0%} to {precision['high']:.0%}. And everyone had the "
        "device, so the model shows who does badly, not who gains.",
        overview.small_forest(100 * shares, "Patients with reduced benefit (%)"),
        "The paper's figures; the 95% interval is ours.",
        "published",
    )
