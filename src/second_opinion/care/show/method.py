"""The method's diagram, the MDP and its exact solution, and the checks of the listings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from second_opinion.audit.results import Results
from second_opinion.care.mdp import MDP, TAU
from second_opinion.care.show import names
from second_opinion.care.show.graph import graph
from second_opinion.care.show.overview import page_of
from second_opinion.report import style
from second_opinion.report.markup import number
from second_opinion.report.page import Page, shows

Place = tuple[float, float]


def _box(axes: Axes, place: Place, text: str, colour: str) -> Any:
    look = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": colour, "lw": 1.5}
    return axes.text(*place, text, ha="center", va="center", bbox=look).get_bbox_patch()


def _arrow(axes: Axes, start: Place, end: Place, tail: Any, head: Any, bend: float = 0) -> None:
    """An arrow between two places that stops at the boxes ``tail`` and ``head``."""
    look = {"arrowstyle": "-|>", "color": style.GREY, "patchA": tail, "patchB": head, "lw": 1.3}
    axes.annotate("", end, start, arrowprops=look | {"connectionstyle": f"arc3,rad={bend}"})


def diagram() -> None:
    """Our counterpart of the paper's Figure 1."""
    figure, axes = style.subplots(figsize=(5.2, 4.7))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    steps = {
        "log": ((0.5, 0.94), "Log: client, time, aggression, measure", style.BLUE),
        "episodes": ((0.5, 0.80), "Episodes of steps (s, a, s′), ending in Tau", style.BLUE),
        "mdp": ((0.5, 0.64), "MDP: chances P from the counts (1),\nrewards r (2)", style.BLUE),
        "learner": ((0.24, 0.31), "Q-learning, SARSA:\nlearn Q by trial (5–8)", style.RED),
        "solver": ((0.78, 0.31), "Policy iteration:\nsolve exactly (3, 4)", style.GREEN),
        "policy": ((0.5, 0.07), "Policies, compared with\ncurrent practice", style.BLACK),
    }
    boxes = {name: _box(axes, *step) for name, step in steps.items()}
    arrows = [
        ("log", "episodes", 0),
        ("episodes", "mdp", 0),
        ("mdp", "learner", -0.22),
        ("learner", "mdp", -0.22),
        ("mdp", "solver", 0),
        ("learner", "policy", 0),
        ("solver", "policy", 0),
    ]
    for tail, head, bend in arrows:
        _arrow(axes, steps[tail][0], steps[head][0], boxes[tail], boxes[head], bend)
    axes.text(0.29, 0.48, "measure a", ha="right")
    axes.text(0.43, 0.43, "r and s′")
    axes.text(0.67, 0.48, "P and r")
    Page("illustration").figure(
        figure,
        "The method, after the paper's Figure 1, with the numbers of the equations below. The "
        "learners (left) are the paper's. The exact solution (right) is our yardstick.",
        "A log becomes episodes and then an MDP. Learners play it, and a solver solves it. Their "
        "policies are compared with current practice.",
    )


def agreement(listing: ArrayLike, library: ArrayLike, what: str) -> None:
    """Say whether a listing's values are the library's."""
    same = np.isclose(listing, library, rtol=1e-9, atol=1e-9)
    text = f"The listing and the library agree on all {same.size} {what}."
    if not same.all():
        text = f"The listing and the library differ on {(~same).sum()} of {same.size} {what}."
    Page("illustration").say(text)


def advice(mdp: MDP, measures: Sequence[int], who: str) -> None:
    """Say which of the MDP's measures a live example chose in each state."""
    pairs = zip(mdp.states, measures, strict=True)
    chosen = [
        f"“{names.short(mdp.measures[a])}” after {names.state_name(state)}" for state, a in pairs
    ]
    Page("illustration").say(
        f"Run here on the published counts, {style.label(who)} chooses: {'; '.join(chosen)}."
    )


@shows
def rewards(results: Results) -> None:
    """The paper's Table 3, as this run has it."""
    table = results.table("rewards")
    table["name"] = table["name"].replace(TAU, "calm (Tau)").map(names.state_name)
    grouped = table.groupby(["kind", "reward"], sort=False)["name"].agg(", ".join).reset_index()
    Page("settings").table(
        grouped[["name", "kind", "reward"]],
        "The rewards. By default they are the paper's Table 3.",
        digits=1,
    )


@shows
def process_map(results: Results) -> None:
    """What follows each state under the current policy: after the paper's Figure 2."""
    transitions = results.table("transitions")
    usual = results.table("policies", policy="current").iloc[0]
    current: Mapping[str, str] = {state: usual[state] for state in transitions["state"].unique()}
    taken = transitions[transitions["measure"] == transitions["state"].map(current)]
    page = page_of(results)
    page.figure(
        graph(current, taken),
        f"What follows each state under the current policy, from {taken['count'].sum():,} counted "
        "steps. Green arrows lead to calm, Tau. Chances below 5% are left out.",
        "A box for each state around calm, joined by arrows labelled with their chances.",
    )
    page.download(transitions, "transitions", "The whole MDP:")


@shows
def fixed_policies(results: Results) -> None:
    """The policies that need no learning, and their exact returns."""
    table = results.table("policies").set_index("policy")
    returns = table["return"]
    page_of(results).table(
        names.policies(table.drop(["random", "staff-mix"])),
        "Each policy's measures, and its exact return; higher is better. For comparison, measures "
        f"taken at random return {number(returns['random'], 2)}. The staff mix, which takes each "
        f"as often as staff did, returns {number(returns['staff-mix'], 2)}.",
        digits=2,
    )
