"""The care chapter's figures."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from second_opinion.report import style
from second_opinion.report.figures import draw_intervals
from second_opinion.report.markup import p_value

STATES = {
    "va": "verbal aggression",
    "po": "aggression against objects",
    "sib": "self-injury",
    "pp": "aggression against people",
}
SHORT = {
    "talk to the client": "talk",
    "no measure taken": "no measure",
    "distract client": "distract",
    "send to another room": "send away",
}
ACROSS = 0.38  # the bend of an arrow between opposite states
GREEK = {"gamma": "Discount γ", "epsilon": "Exploration ε", "alpha": "Learning rate α"}


def state_name(state: str) -> str:
    """The paper's abbreviation in words; any other label as it is."""
    return STATES.get(state, state)


def _short(measures: Sequence[str]) -> dict[str, str]:
    """The short names, but for any that is already another of the ``measures``."""
    return {name: brief for name, brief in SHORT.items() if brief not in measures}


def policies(table: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """A table with a column for each state, under plain headings and narrow enough for the page."""
    headings = {state: f"{name} ({state})" for state, name in STATES.items()}
    return table.replace(_short(measures)).rename(columns=headings)


def variants(table: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """``care.variant_table`` with the same short names as in ``policies``."""
    steps = table["variant"]
    for name, brief in _short(measures).items():
        steps = steps.str.replace(f", {name}, ", f", {brief}, ")
    return table.assign(variant=steps)


def comparisons(tukey: pd.DataFrame) -> pd.DataFrame:
    """Tukey's test with the policies' printed names, and no p-value rounded to zero."""
    pairs = tukey["comparison"].str.split(" minus ")
    return tukey.assign(
        comparison=[" minus ".join(map(style.label, pair)) for pair in pairs],
        p=tukey["p"].map(p_value),
    )


def timeline(incidents: pd.DataFrame) -> Figure:
    """One client's incidents by day, each with its measure, and a band for each ``episode``."""
    figure, axes = style.subplots(figsize=(7, 3.6))
    days = (incidents["time"] - incidents["time"].min()) / pd.Timedelta(days=1)
    rows = pd.Series(range(len(incidents)), incidents.index)
    for episode, group in days.groupby(incidents["episode"]):
        last = episode == incidents["episode"].max()
        colour = style.GREY if last else style.BLUE
        axes.axvspan(group.min() - 0.6, group.max() + 0.6, color=colour, alpha=0.15, lw=0)
        axes.plot(group, rows[group.index], "o-", color=colour)
        end = group.max(), rows[group.index].max()
        axes.annotate("incomplete" if last else "Tau", end, (10, -3), textcoords="offset points")
    labels = incidents["aggression"] + ": " + incidents["measure"].replace("", "(missing)")
    axes.set_yticks(rows, labels)
    axes.set(xlabel="Days", ylim=(len(rows) - 0.4, -0.6), xlim=(-2, 1.2 * days.max() + 2))
    axes.grid(visible=False, axis="x")
    return figure


def graph(transitions: pd.DataFrame, policy: Mapping[str, str], least: float = 0.05) -> Figure:
    """The states around ``Tau``, with the chances of at least ``least`` under ``policy``'s
    measures.
    """
    figure, axes = style.subplots(figsize=(6.4, 5.2))
    turns = np.exp(1j * np.pi * (0.75 - 2 * np.arange(len(policy)) / len(policy)))
    places = {state: 1.25 * z.real + 1j * z.imag for state, z in zip(policy, turns, strict=True)}
    places["Tau"] = 0j

    def write(z: complex, text: str, edge: str = "none") -> Any:
        box = {"boxstyle": "round,pad=0.5" if edge != "none" else "square,pad=0.1", "fc": "white"}
        look: dict[str, Any] = {"ha": "center", "va": "center", "bbox": box | {"ec": edge}}
        # A box is laid out as it is drawn, so it must come before the arrows that stop at it.
        return axes.text(z.real, z.imag, text, size=9, zorder=3 if edge == "none" else 1, **look)

    boxes = {"Tau": write(0j, "calm (Tau)", style.GREEN).get_bbox_patch()}
    for state, measure in policy.items():
        text = f"{fill(state_name(state), 26 if len(policy) <= 4 else 18)}:\n{fill(measure, 20)}"
        boxes[state] = write(places[state], text, style.BLUE).get_bbox_patch()

    def arrow(source: str, target: str, chance: float) -> None:
        start, end = places[source], places[target]
        bend = 0 if target == "Tau" else ACROSS if abs(start + end) < 0.1 else 0.15
        if source == target:
            out = 1j if start.imag >= 0 else -1j
            start, end, bend = start + out * (0.14 - 0.1j), start + out * (0.14 + 0.1j), 2.2
        look: dict[str, Any] = {
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[source],
            "patchB": boxes[target],
            "color": style.GREEN if target == "Tau" else style.GREY,
            "zorder": 2,
        }
        ends = (start.real, start.imag), (end.real, end.imag)
        axes.add_patch(
            FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=14, lw=0.5 + 6 * chance, **look)
        )
        t = 0.3 if bend == ACROSS else 0.5  # the middle of an arrow that passes Tau is crowded
        write(start + (end - start) * t * (1 - 2j * bend * (1 - t)), f"{chance:.0%}")

    for row in transitions.to_dict("records"):
        if policy[row["state"]] == row["measure"]:
            for state in places:
                if row[f"to {state}"] >= least:
                    arrow(row["state"], state, row[f"to {state}"])
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.18, 1.18) if len(policy) == 4 else (-1.45, 1.45), aspect=1)
    axes.set_axis_off()
    return figure


def _bands(axes: Axes, table: pd.DataFrame, x: str) -> None:
    """Each learner's estimates against the column ``x``, with their intervals as a band."""
    for (learner, rows), marks in zip(table.groupby("policy"), ("o-", "s--"), strict=True):
        colour, label = style.colour(str(learner)), style.label(str(learner))
        axes.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.2, lw=0)
        axes.plot(rows[x], rows["estimate"], marks, color=colour, ms=4, label=label)


def search(scores: pd.DataFrame) -> Figure:
    """Each candidate's mean return during training, for each setting in the order searched."""
    figure, grid = style.subplots(1, len(GREEK), figsize=(7, 2.7))
    for axes, (setting, name) in zip(grid, GREEK.items(), strict=True):
        rows = scores[scores["setting"] == setting]
        _bands(axes, rows, "value")
        axes.set(xlabel=name, xticks=rows["value"].unique())
    grid[0].set_ylabel("Mean return in training")
    grid[1].legend()
    return figure


def learning_curves(curves: pd.DataFrame, references: Mapping[str, float]) -> Figure:
    """Each column's return by episode, between the exact returns of the ``references``."""
    figure, axes = style.subplots(figsize=(7, 3))
    for learner, curve in curves.items():
        axes.plot(curve, color=style.colour(str(learner)), label=style.label(str(learner)))
    for name, value in references.items():
        axes.axhline(value, color=style.colour(name), ls="--", lw=1.2, label=style.label(name))
    axes.set(xlabel="Training episode", ylabel="Return of an episode")
    figure.legend(loc="outside right center")
    return figure


def regret_curves(regrets: pd.DataFrame) -> Figure:
    """Mean regret against the length of training, with a panel for each kind of ``rates``."""
    figure, grid = style.subplots(1, 2, figsize=(7, 3), sharey=True)
    for axes, (rates, arm) in zip(grid, regrets.groupby("rates", sort=False), strict=True):
        _bands(axes, arm, "episodes")
        axes.set(title=str(rates).capitalize(), xlabel="Training episodes", xscale="log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    grid[0].set(ylabel="Regret, in return per episode", ylim=(0, None))
    grid[1].legend()
    return figure


def p_values(curves: Mapping[str, pd.DataFrame], floor: float = 1e-12) -> Figure:
    """Each curve's ``p`` against its ``runs``. A curve leaves the figure below ``floor``."""
    figure, axes = style.subplots(figsize=(7, 3.2))
    for (name, curve), colour in zip(curves.items(), (style.RED, style.BLUE), strict=False):
        axes.plot(curve["runs"], curve["p"].clip(lower=floor**2), color=colour, label=name)
    axes.axhline(0.05, color=style.BLACK, lw=0.8, ls="--", label="p = 0.05")
    axes.set(xscale="log", yscale="log", ylim=(floor, 10), xlabel="Simulated runs of 100 episodes")
    axes.set(ylabel="The ANOVA's p-value", xlim=(1.8, 1.1 * curve["runs"].max()))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _panels(titles: Sequence[str], rows: int, sharey: bool = False) -> tuple[Figure, list]:
    lines = max(1, -(-len(titles) // 2))
    size = (7.4, lines * (0.75 + 0.21 * rows) + 0.3)
    figure, grid = style.subplots(lines, 2, size, sharex=True, sharey=sharey, squeeze=False)
    for axes in grid.flat[len(titles) :]:
        axes.set_axis_off()
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set_title(fill(title, 21))
    return figure, list(grid.flat)


def measure_gains(measures: pd.DataFrame) -> Figure:
    """For each state, each measure's gain over the current one, and the chance that it is best."""
    states = measures.groupby("state", sort=False)
    titles = [f"After {state_name(str(state))}" for state, _ in states]
    figure, grid = _panels(titles, measures["measure"].nunique())
    for axes, (_, rows) in zip(grid, states, strict=False):
        labels = [
            f"{name[:24]}  {chance:.0%}" for name, chance in rows[["measure", "chance"]].values
        ]
        draw_intervals(
            axes, rows.assign(label=labels, model=np.where(rows["current"], "current", "")), "", 0
        )
    figure.supxlabel("Gain in return over the current measure", size=10)
    return figure


def judgements(table: pd.DataFrame) -> Figure:
    """Each policy's return by each way of judging it, and a line at the truth if it is known."""
    groups = table.groupby("policy", sort=False)
    figure, grid = _panels([style.label(str(name)) for name, _ in groups], 3, sharey=True)
    for axes, (name, rows) in zip(grid, groups, strict=False):
        truth = rows["truth"].iloc[0]
        draw_intervals(
            axes,
            rows.assign(label=rows["judged by"], model=name),
            "",
            None if pd.isna(truth) else truth,
        )
        axes.tick_params(labelbottom=True)
    figure.supxlabel("Return of an episode", size=10)
    return figure


def briefing(brief: pd.DataFrame) -> pd.DataFrame:
    """The advice in each state, in a care manager's words."""
    return pd.DataFrame(
        {
            "After": brief["state"].map(state_name),
            "Most likely best": brief["measure"],
            "Already usual?": brief["current"],
            "Clear lead?": [
                f"no: “{rival}” is close" if rival else "yes" for rival in brief["rival"]
            ],
        }
    )
