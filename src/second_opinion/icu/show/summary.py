"""What the ICU study found, in a paragraph: for the welcome page, and to open the chapter."""

from contextlib import suppress

import pandas as pd

from second_opinion.audit.results import Missing, Results
from second_opinion.icu.checks.claims import MARGIN, closest
from second_opinion.icu.models import BASELINES
from second_opinion.icu.show.names import against, find, kind_of_data, name, value
from second_opinion.report import overview, style
from second_opinion.report.page import shows

RIVALS = {
    "gru": "Plain network",
    "xgboost": "Boosted trees",
    "dr-agent/no-skip": "No looking back",
    "dr-agent/random-skip": "Random choices",
}


@shows
def answer(results: Results) -> None:
    """The welcome page's question, answer and small figure."""
    deaths = find(results, "mortality")
    best = closest(deaths.rows(BASELINES, metric="auprc_lead"))
    no_skip = deaths.row("dr-agent/no-skip", "auprc_lead")
    random = deaths.row("dr-agent/random-skip", "auprc_lead")
    leads = deaths.rows(list(RIVALS), metric="auprc_lead")
    leads = leads.assign(label=leads.model.map(RIVALS))
    overview.answer(
        "Do two learning agents improve predictions in intensive care?",
        "notebooks/icu.html",
        "Gao et al. (2020) let two agents choose which earlier hour a network looks back to. We "
        f"rebuilt it, and predicted deaths in {name(deaths.cohort)}. By the paper's metric, AUPRC, "
        f"it is {against(results, best, 'the closest baseline')}. It is "
        f"{against(results, no_skip, 'itself with no looking back', MARGIN)}, and "
        f"{against(results, random, 'itself with random choices', MARGIN)}.",
        overview.small_forest(leads, "Dr. Agent's lead in AUPRC", reference=0),
        f"{deaths.size}; 95% intervals. Each pair had the same tuning.",
        kind_of_data(deaths.cohort),
    )


def _stated(results: Results, lead: pd.Series, rival: str, margin: float = 0) -> str:
    return f"{against(results, lead, rival, margin)}: its lead is {value(lead)}"


@shows
def _standing(results: Results) -> None:
    deaths = find(results, "mortality")
    own = deaths.row("dr-agent", "auprc")
    scores = deaths.rows(deaths.models, metric="auprc").estimate
    place = (scores > own.estimate).sum() + 1
    best = closest(deaths.rows(BASELINES, metric="auprc_lead"))
    rival = f"the closest baseline, {style.label(best.model)}"
    deaths.page.say(
        f"We predicted hospital death for {deaths.size} from {name(deaths.cohort)}. The paper "
        "states its gain in AUPRC, a score from 0 to 1 for catching deaths with few false alarms. "
        f"Dr. Agent's is {value(own)}, where the brackets hold a 95% interval. It ranks "
        f"number {place} of {len(scores)} models. It is {_stated(results, best, rival)}.",
        lead="What we found.",
    )


@shows
def _controls(results: Results) -> None:
    deaths = find(results, "mortality")
    no_skip = deaths.row("dr-agent/no-skip", "auprc_lead")
    random = deaths.row("dr-agent/random-skip", "auprc_lead")
    skipping = _stated(results, no_skip, "the same network with no skips", MARGIN)
    choosing = _stated(results, random, "one whose skips are chosen by dice", MARGIN)
    text = f"At equal settings, it is {skipping}. It is {choosing}."
    with suppress(Missing):
        hourly = find(results, "sepsis")
        lead = hourly.row("dr-agent/random-skip", "auprc_lead")
        text += (
            f" For hourly {name(hourly.task)} in {name(hourly.cohort)}, it is "
            f"{_stated(results, lead, 'skips chosen by dice', MARGIN)}."
        )
    deaths.page.say(text, lead="Do the agents earn it?")


def findings(results: Results) -> None:
    """The chapter's answer."""
    _standing(results)
    _controls(results)
