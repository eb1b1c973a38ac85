"""What the data leaves open: chance, other clients, the rewards, the rules and bias."""

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.care.checks.parts import COSTS, PENALTIES, STRESS_CLIENTS
from second_opinion.care.show import names
from second_opinion.care.show.overview import page_of
from second_opinion.report import figures, style
from second_opinion.report.markup import number
from second_opinion.report.page import Page, shows

COMPARED = ["optimal", "most-frequent", "q-learning", "sarsa", "staff-mix", "random"]


@shows
def gains(results: Results) -> None:
    """Each policy's paired difference from the current one."""
    rows = pd.DataFrame([results.row(model=name, metric="gain_over_current") for name in COMPARED])
    page = page_of(results)
    page.figure(
        figures.forest(rows, "Gain in return over the current policy", 0, width=6.4),
        "Each policy's return minus the current policy's on the same MDP, with 95% intervals over "
        f"{results.parameters['draws']:,} drawn MDPs. Left of the line is worse. Q-learning and "
        "SARSA are the two agents of our rerun above.",
        "A dot and an interval for each policy's difference from the current policy.",
    )
    returns = results.select(metric="exact_return")[["model", "estimate", "low", "high"]]
    page.download(returns, "exact-returns", "Each policy's own return, with its interval:")


@shows
def measure_gains(results: Results) -> None:
    """For each state, each measure's gain over the current one, and the chance that it is best."""
    measures = results.table("measures")
    measures["label"] = [
        f"{names.short(measure)}  {chance:.0%}"
        for measure, chance in zip(measures["measure"], measures["chance"], strict=True)
    ]
    measures["model"] = np.where(measures["current"], "current", "")
    states = measures.groupby("state", sort=False)
    figure, grid = style.subplots(len(states), 1, figsize=(5.2, 7.4), sharex=True, squeeze=False)
    for axes, (state, rows) in zip(grid.flat, states, strict=True):
        figures.draw_intervals(axes, rows, "", 0)
        axes.set_title(f"After {names.state_name(str(state))}")
    grid[-1, 0].set_xlabel("Gain in return over the current measure")
    page = page_of(results)
    page.figure(
        figure,
        "The gain from taking a measure once in place of the current one (blue), with 95% "
        "intervals. The percentage is the chance that the measure is best.",
        "A panel for each state, with a dot and an interval for each measure.",
    )
    page.download(results.table("measures"), "measure-gains", "The numbers behind these panels:")


@shows
def coverage(results: Results) -> None:
    """How often each kind of interval held the truth."""
    table = results.table("coverage")
    table["method"] = table["method"].str.capitalize()
    Page("simulated").table(
        table.drop(columns="n"),
        f"The estimate is the share of {table['n'].max():,} logs of the paper's size whose 95% "
        "interval holds the true return; it should be near 0.95. The width is also a mean.",
    )


@shows
def held_out(results: Results) -> None:
    """The error of each way to judge a policy, over many simulated logs."""
    errors = results.table("held_out_errors", policy=["optimal", "q-learning"])
    page = Page("simulated")
    page.table(
        errors.drop(columns="logs"),
        f"The estimate is the mean error over {errors['logs'].max():,} logs: the judged return "
        "minus the true one, so above zero is too hopeful. Spread is the errors' standard "
        "deviation, and coverage is how often a log's 95% interval holds the truth. Optimal is the "
        "best policy on the training half.",
        digits=2,
    )
    text = "Every policy, judged on one log:"
    page.download(results.table("held_out"), "held-out", text)


def _departures(best: pd.Series, current: pd.Series) -> str:
    changes = [
        f"“{names.short(measure)}” after {names.state_name(str(state))}"
        for state, measure in best[best != current].items()
    ]
    if not changes:
        return "The current policy is the best."
    return f"The best policy changes to {'; '.join(changes)}."


@shows
def by_rewards(results: Results) -> None:
    """Sliders for the two judgements in the rewards, and the policy that is then optimal."""
    grid = results.table("by_rewards").set_index(["costs", "penalties"]).drop(columns="return")
    usual = results.table("policies", policy="current").iloc[0][grid.columns]
    frames: dict[tuple[float, float], str] = {}
    for factors in pd.MultiIndex.from_product([COSTS, PENALTIES]):
        frames[factors] = "With these rewards it pays to prolong an episode for ever."
        if factors in grid.index:
            frames[factors] = _departures(grid.loc[factors], usual)
    controls = {"Cost of measures ×": COSTS, "Penalty for aggression ×": PENALTIES}
    caption = "The optimal policy as the rewards are scaled."
    page_of(results).explorer(controls, frames, caption, start=(1, 1))


@shows
def by_rules(results: Results) -> None:
    """The optimal policy of the simulated log under other preprocessing."""
    Page("simulated").table(
        names.policies(results.table("by_rule").drop(columns="return")),
        "The optimal policy when the gap, the choice among several measures, or the length filter "
        "changes.",
    )


@shows
def stress(results: Results) -> None:
    """What each broken assumption does to the advice."""
    table = results.table("stress")
    wrong = table["wrong advice in"].str.split(", ")
    table = table.drop(columns="wrong advice in")
    table["wrong advice for"] = [", ".join(names.KINDS.get(s, s) for s in row) for row in wrong]
    page = Page("simulated")
    page.table(
        table,
        f"With {STRESS_CLIENTS:,} clients: the return that the estimated MDP promises for its "
        "optimal policy, what that policy truly delivers, and the best that any could. The last "
        "column gives the kinds of aggression for which it picks the wrong measure.",
        digits=2,
    )
    strong = results.table("stress", scenario="strong confounding").iloc[0]
    page.say(
        f"Under strong confounding the advice promises {number(strong['promises'], 2)} and "
        f"delivers {number(strong['delivers'], 2)}. We chose that strength to show what can "
        "happen. How strong the confounding really is, the data cannot say."
    )
