"""What the seed decides: single trainings, the best-trained agent, and the ANOVA."""

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.care.checks.best_trained import READINGS
from second_opinion.care.checks.claims import AS_GOOD, MARGIN
from second_opinion.care.experiment import AGENTS, RUN_LENGTH
from second_opinion.care.mdp import NO_MEASURE
from second_opinion.care.show.overview import page_of
from second_opinion.care.show.rerun import bands, power_of_ten
from second_opinion.report import style
from second_opinion.report.markup import number
from second_opinion.report.page import shows

TRAININGS = ("given", "equal starts", "tuned")
SMALLEST_P = 1e-12


@shows
def single_trainings(results: Results) -> None:
    """Each learner's regret over many seeds, under three ways of training."""
    table = pd.concat(results.table("regret", training=training) for training in TRAININGS)
    shown = table[["policy", "estimate", "low", "high"]].reset_index(drop=True)
    shown.insert(1, "settings", table["training"].to_numpy())
    shown["seeds that find the optimum"] = [f"{share:.1%}" for share in table["optimal"]]
    shown["different policies"] = table["policies"].to_numpy()
    given = results.parameters
    page = page_of(results)
    page.table(
        shown,
        f"The estimate is the mean regret over {given['seeds']:,} seeds; zero is best. The given "
        f"settings are α = {given['alpha']:g}, γ = {given['gamma']:g} and ε = {given['epsilon']:g}"
        ", which we also try with equal starts. The tuned ones are those that our search chose.",
        digits=2,
    )
    page.download(results.table("seed_policies"), "seed-policies", "Every policy, with its seeds:")


@shows
def regret_curves(results: Results) -> None:
    """Mean regret against the length of training, with fixed and with decaying rates."""
    curves = results.table("regret_curves")
    figure, grid = style.subplots(1, 2, figsize=(7, 3), sharey=True)
    for axes, (rates, arm) in zip(grid, curves.groupby("rates", sort=False), strict=True):
        bands(axes, arm, "episodes")
        axes.set(title=str(rates).capitalize(), xlabel="Training episodes", xscale="log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    grid[0].set(ylabel="Regret, in return per episode", ylim=(0, None))
    grid[1].legend()
    page_of(results).figure(
        figure,
        f"Mean regret over {curves['seeds'].max()} seeds, with 95% bands: on the left with the "
        "given settings, on the right with decaying rates and no discount. Zero is the optimum.",
        "Regret against training length, with fixed rates and with decaying rates.",
    )
    longest = curves[curves["episodes"] == curves["episodes"].max()]
    regret = longest[longest["policy"] == "q-learning"].set_index("rates")["estimate"]
    page_of(results).say(
        f"After {curves['episodes'].max():,} episodes, Q-learning's mean regret is "
        f"{number(regret['fixed rates'], 2)} with fixed rates, and "
        f"{number(regret['decaying rates'], 2)} with decaying ones and no discount."
    )


def _one_seed_answers(picked: pd.DataFrame) -> dict[str, int]:
    """How the repeats would each have answered, if it had been the only one."""
    numbers = picked[["estimate", "low", "high"]].to_numpy()
    holds, fails = np.sum([AS_GOOD.decide(np.nan, *row) for row in numbers], axis=0)
    return {"yes": holds, "inconclusive": len(picked) - holds - fails, "no": fails}


@shows
def best_trained(results: Results) -> None:
    """The best-trained agent's gain over repeats, and the answers that single repeats give."""
    picked = results.table("best_trained")
    groups = picked.groupby("policy", sort=False)
    figure, grid = style.subplots(2, 2, figsize=(6.4, 3.8), sharex=True, sharey=True)
    edges = np.histogram_bin_edges(picked["estimate"].dropna(), bins=30)
    rows = []
    for axes, (policy, repeats) in zip(grid.flat, groups, strict=True):
        axes.hist(repeats["estimate"], edges, color=style.colour(str(policy)))
        axes.set_title(style.label(str(policy)))
        median = repeats["estimate"].median()
        rows.append({"policy": policy, "median gain": median, **_one_seed_answers(repeats)})
    figure.supxlabel("Gain in return over the current policy", size=10)
    figure.supylabel("Repeats", size=10)
    page = page_of(results)
    page.figure(
        figure,
        f"The best of {AGENTS} agents at the given settings, in each of "
        f"{results.parameters['repeats']} repeats. At zero it equals the current policy.",
        "Four histograms of the gain, for two learners and two ways to pick the best agent.",
    )
    page.table(
        pd.DataFrame(rows),
        f"Does the best agent's return come within {MARGIN:g} of the current policy's? Each repeat "
        "is judged alone, by its 95% interval, and the table counts their answers.",
    )
    page.download(picked, "best-trained", "Each repeat's policy:")


@shows
def readings(results: Results) -> None:
    """The paper's qualitative findings, under each reading of "best-trained"."""
    for reading in READINGS:
        picked = results.table("best_trained", reading=reading)
        differences = picked.groupby("seed")["differences"].sum().median()
        verbal = picked.loc[picked["learner"] == "q-learning", "va"] == NO_MEASURE
        self_injury = picked.loc[picked["learner"] == "sarsa", "sib"] == NO_MEASURE
        page_of(results).say(
            f"the two agents together differ from current practice in a median of {differences:g} "
            "of their eight choices. Q-learning suggests “no measure” after verbal aggression in "
            f"{verbal.mean():.0%} of repeats, and SARSA after self-injury in "
            f"{self_injury.mean():.0%}.",
            lead=f"Picked {reading.replace('-', ' ')},",
        )


@shows
def p_values(results: Results) -> None:
    """The ANOVA's p-value against the number of runs simulated."""
    three = results.table("p_values", test="three")
    pair = results.table("p_values", test="rival")
    figure, axes = style.subplots(figsize=(6.4, 3.2))
    curves = [
        (three, "Current and the two learners", style.PURPLE),
        (pair, "Current and its near copy", style.BLUE),
    ]
    for curve, name, colour in curves:
        axes.plot(curve["runs"], curve["p"].clip(lower=SMALLEST_P**2), color=colour, label=name)
    axes.axhline(0.05, color=style.BLACK, lw=0.8, ls="--", label="p = 0.05")
    axes.set(xscale="log", xlabel=f"Simulated runs of {RUN_LENGTH} episodes")
    axes.set(yscale="log", ylabel="The ANOVA's p-value", ylim=(SMALLEST_P, 10))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(lambda p, _: power_of_ten(p))
    axes.minorticks_off()
    figure.legend(loc="outside upper center", ncols=3)
    page_of(results).figure(
        figure,
        "The p-value as the simulation runs on, with not one new incident observed. The copy's "
        f"exact return differs from the current policy's by {number(abs(pair['gap'].iloc[0]))}.",
        "Two curves of the p-value against the number of simulated runs, on logarithmic axes.",
    )
