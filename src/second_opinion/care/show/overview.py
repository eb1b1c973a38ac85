"""What the care study found: for the welcome page, the chapter's opening and a care manager."""

import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.care.data.sources import COHORTS
from second_opinion.care.experiment import AGENTS
from second_opinion.care.mdp import NO_MEASURE
from second_opinion.care.show.names import short, state_name
from second_opinion.report import overview
from second_opinion.report.page import Page, shows

SUBJECTS = {
    "published": "On counts published from the same care organisation",
    "simulated": "On a simulated log, which says nothing about care",
}


def page_of(results: Results) -> Page:
    """A page marked with the kind of data that the run's MDP comes from."""
    return Page(COHORTS[results.parameters["cohort"]])


def _estimate(results: Results, model: str, metric: str) -> float:
    return results.row(model=model, metric=metric)["estimate"]


def _optimum(results: Results) -> str:
    """How the best policy compares with the current one, and how sure that is."""
    lead = _estimate(results, "optimal", "gain_over_current")
    text = f"{SUBJECTS[page_of(results).data]}, we work out the best-scoring policy exactly. "
    if lead < 1e-6:
        text += "It is current practice itself."
    else:
        text += f"It scores {lead:.2f} points an episode above current practice."
    for chance in results.select(metric="chance_optimal")["estimate"]:  # none in an old record
        text += f" Given the noise in the counts, current practice has a {chance:.0%} chance of "
        text += "being best."
    return text


def _learners(results: Results) -> str:
    """How often one training finds the best policy, and how often the best of 100 does."""
    share = _estimate(results, "q-learning", "share_optimal")
    alpha = results.parameters["alpha"]
    text = (
        f"One training of Q-learning, at a learning rate of {alpha:g}, finds the best policy "
        f"{share:.0%} of the time."
    )
    if "best_trained" not in results.tables:
        return text
    best = _estimate(results, "optimal", "gain_over_current")
    picked = results.table("best_trained", learner="q-learning")
    hits = (picked["estimate"] > best - 1e-6).groupby(picked["reading"]).mean()
    return (
        f"{text} The paper keeps its best training. The best of {AGENTS} finds that policy "
        f"{hits['by-training']:.0%} of the time if it is picked by its score while training, and "
        f"{hits['by-evaluation']:.0%} if it is picked by a test afterwards."
    )


@shows
def answer(results: Results) -> None:
    """The welcome page's question, answer and figure."""
    models = ["optimal", "current", "staff-mix", "random"]
    returns = pd.DataFrame([results.row(model=model, metric="exact_return") for model in models])
    overview.answer(
        "Can reinforcement learning improve how staff respond to aggression?",
        "notebooks/care.html",
        f"{_optimum(results)} {_learners(results)}",
        overview.small_forest(returns, "Score per episode; higher is better"),
        "95% intervals.",
        page_of(results).data,
    )


@shows
def found(results: Results) -> None:
    """The chapter's opening."""
    page = page_of(results)
    page.say(_optimum(results), lead="What we found.")
    page.say(_learners(results))
    share = _estimate(results, "q-learning", "share_va_no_measure")
    chance = _estimate(results, "optimal", "chance_va_no_measure")
    page.say(
        f"The paper's Q-learning suggests doing nothing after verbal aggression. So do {share:.0%} "
        f"of our single trainings, and the counts give that a {chance:.0%} chance of being best. "
        "The scores rest on judgements of severity, and no count of incident reports can show that "
        "a measure causes what follows it."
    )


@shows
def briefing(results: Results) -> None:
    """For each kind of incident: the measure used most, and the one likeliest to score best."""
    rows = []
    for state, measures in results.table("measures").groupby("state", sort=False):
        measures = measures.set_index("measure")
        rows.append(
            {
                "After": state_name(str(state)),
                "Reported most": short(str(measures["uses"].idxmax())),
                "Likeliest to score best": short(str(measures["chance"].idxmax())),
                "Chance of that": f"{measures['chance'].max():.0%}",
            }
        )
    page = page_of(results)
    page.table(pd.DataFrame(rows), "What staff reported most often, and what scores best.")
    self_injury = results.table("measures", state="sib").set_index("measure")["uses"]
    others = self_injury.drop(NO_MEASURE, errors="ignore")
    page.say(
        "In the paper's own log, the commonest response to self-injury is “no measure”: doing "
        f"nothing. The counts here have it {self_injury.get(NO_MEASURE, 0):,} times, and "
        f"“{others.idxmax()}” {others.max():,} times."
    )
