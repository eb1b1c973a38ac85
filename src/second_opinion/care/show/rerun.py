"""The paper's experiment, rerun: its search, its training and its Tables 4 to 8."""

import pandas as pd
from matplotlib.axes import Axes

from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.care.experiment import AGENTS, RUN_LENGTH, TESTED
from second_opinion.care.learners import LEARNERS
from second_opinion.care.show import names
from second_opinion.care.show.overview import page_of
from second_opinion.report import style
from second_opinion.report.page import Page, shows

SETTINGS = {"gamma": "Discount γ", "epsilon": "Exploration ε", "alpha": "Learning rate α"}
TINY_P = 1e-300  # about the smallest number that a float holds


def bands(axes: Axes, table: pd.DataFrame, x: str) -> None:
    """Each learner's estimates against the column ``x``, with their intervals as a band."""
    for learner, marks in zip(LEARNERS, ("o-", "s--"), strict=True):
        rows = table[table["policy"] == learner]
        colour = style.colour(learner)
        axes.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.2, lw=0)
        axes.plot(rows[x], rows["estimate"], marks, color=colour, ms=4, label=style.label(learner))


def power_of_ten(value: float) -> str:
    """A small number as a reader would write it, such as 7.7 × 10⁻²⁶."""
    digits, exponent = f"{value:.1e}".split("e")
    if int(exponent) > -3:
        return f"{value:.2g}"
    power = "10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return power if digits == "1.0" else f"{digits} × {power}"


def _chosen(results: Results, episodes: str) -> str:
    """The settings that our search chose and that the paper's did, as a sentence."""

    def listed(row: pd.Series) -> str:
        return f"α = {row['alpha']:g}, γ = {row['gamma']:g}, ε = {row['epsilon']:g}"

    ours = results.table("settings", episodes=episodes).set_index("policy")
    paper = published("care_experiment", index_col="episodes")
    q_learning = listed(ours.loc["q-learning"])
    sarsa = listed(ours.loc["sarsa"])
    chosen = f"{q_learning} for Q-learning, and {sarsa} for SARSA"
    if q_learning == sarsa:
        chosen = f"{sarsa} for both learners"
    return f"Our search chose {chosen}. The paper's chose {listed(paper.loc[episodes])} for both."


@shows
def search(results: Results) -> None:
    """Each candidate's mean return during training, for each setting in the order searched."""
    figure, grid = style.subplots(1, len(SETTINGS), figsize=(7, 2.7))
    for axes, (setting, name) in zip(grid, SETTINGS.items(), strict=True):
        rows = results.table("search", episodes="all", setting=setting)
        bands(axes, rows, "value")
        axes.set(xlabel=name, xticks=rows["value"].unique())
    grid[0].set_ylabel("Mean return in training")
    grid[1].legend()
    page_of(results).figure(
        figure,
        f"Each candidate's mean return over {results.parameters['tuning_runs']:,} trainings of "
        f"{results.parameters['episodes']:,} episodes, with 95% bands. {_chosen(results, 'all')}",
        "Three panels of mean training return against discount, exploration and learning rate.",
    )


@shows
def learning_curves(results: Results) -> None:
    """The return by episode of training, between the random and the optimal policy's."""
    curves = results.table("learning_curves").set_index("episode")
    figure, axes = style.subplots(figsize=(6.4, 2.9))
    for learner, line in zip(LEARNERS, ("-", "--"), strict=True):
        axes.plot(curves[learner], line, color=style.colour(learner), label=style.label(learner))
    for name in ("optimal", "random"):
        value = results.row(model=name, metric="exact_return")["estimate"]
        axes.axhline(value, color=style.colour(name), ls=":", lw=1.8, label=style.label(name))
    axes.set(xlabel="Training episode", ylabel="Return of an episode")
    figure.legend(loc="outside upper center", ncols=4)
    page_of(results).figure(
        figure,
        f"Return during training at the chosen settings, averaged over {AGENTS} agents and blocks "
        "of episodes. Part of the gap to the optimum is the price of exploring.",
        "Two learning curves between dotted lines for the random and the optimal policy.",
    )


@shows
def played(results: Results) -> None:
    """The paper's Table 4, and its tests."""
    page = page_of(results)
    page.table(
        results.table("played", episodes="all").drop(columns="episodes"),
        f"Mean return over {results.parameters['runs']:,} runs of {RUN_LENGTH} episodes, as in the "
        "paper's Table 4, beside the exact return. The intervals show only the simulation's noise.",
    )
    tukey = results.table("tukey", episodes="all").drop(columns="episodes")
    p = tukey["anova_p"].iloc[0]
    size = f"of {power_of_ten(p)}" if p > TINY_P else f"below {power_of_ten(TINY_P)}"
    if pd.isna(p):
        size = "that is undefined"
    paper = published("care_experiment", index_col="episodes").loc["all"]
    page.download(
        tukey,
        "tukey",
        f"The ANOVA gives a p-value {size}, and Tukey's test separates {(tukey['p'] < 0.05).sum()} "
        f"of the 3 pairs. The paper has {power_of_ten(paper['anova_p'])}, and "
        f"{paper['tukey_rejections']:.0f} pairs. That two policies differ does not say that "
        "the learned one is better.",
    )


@shows
def learned(results: Results) -> None:
    """The paper's Table 5."""
    page_of(results).table(
        names.policies(results.table("learned", episodes="all").drop(columns="episodes")),
        "Each policy's measures, as in the paper's Table 5. This is one seed's result, with the "
        "best agents picked by their training return.",
        digits=2,
    )


@shows
def variants(results: Results) -> None:
    """The paper's Tables 6 to 8: the current policy's on the page, and all as a download."""
    table = results.table("variants", episodes="all", policy=TESTED).drop(columns="episodes")
    current = table[table["policy"] == "current"].drop(columns="policy")
    page = page_of(results)
    page.table(
        current.assign(variant=current["variant"].map(names.short)),
        "The current policy's five likeliest variants in "
        f"{RUN_LENGTH * results.parameters['runs']:,} played episodes. Each bracket is a step: "
        "state, measure, next state. As in the paper, va is verbal aggression, po aggression "
        "against objects, sib self-injury, pp aggression against people, and Tau calm.",
    )
    page.download(
        table, "variants", "All three policies' variants, as in the paper's Tables 6 to 8:"
    )


@shows
def starts(results: Results) -> None:
    """How the way that episodes start decides which variants are the commonest."""
    current = results.table("current").iloc[0]
    page_of(results).say(
        f"Of the current policy's four commonest variants, {current['one step, observed starts']} "
        f"are single steps with the observed starts, and {current['one step, equal starts']} if "
        "episodes start equally often in every state. In the paper, all four are."
    )


@shows
def long_episodes(results: Results) -> None:
    """The paper's additional analysis, in one table."""
    page = Page("simulated")
    page.table(
        names.policies(results.table("learned", episodes="long").drop(columns="episodes")),
        "The experiment on the simulated log's episodes of "
        f"{results.parameters['min_length']} or more incidents. {_chosen(results, 'long')}",
        digits=2,
    )
    for name, text in {"played": "Their simulated returns:", "variants": "Their variants:"}.items():
        page.download(results.table(name, episodes="long"), f"long-episodes-{name}", text)
