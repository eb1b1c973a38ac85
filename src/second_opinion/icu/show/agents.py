"""What the agents choose (the paper's Table 3), and whether they can learn to choose."""

import pandas as pd
import seaborn

from second_opinion.audit.papers import published
from second_opinion.audit.results import Missing, Results
from second_opinion.icu.checks.positive_control import WINDOW
from second_opinion.icu.checks.skips import uniform_skip
from second_opinion.icu.models import SETTING_NAMES, TASK_SETTINGS
from second_opinion.icu.show.names import AGENT_COLOURS, every_task, kind_of_data, name, wide
from second_opinion.report import style
from second_opinion.report.page import Page, shows

LAG_METRICS = ["true_lag_primary", "true_lag_history", "auroc"]
LAG_MODELS = {
    "dr-agent": "the paper's reward",
    "dr-agent/likelihood-reward": "likelihood reward",
    "dr-agent/random-skip": "random skips",
}


def spread(mean: float, sd: float) -> str:
    """A mean skip with its standard deviation, as Table 3 prints it."""
    return f"{mean:.2f} ± {sd:.2f}"


@shows
def skips(results: Results) -> None:
    """Table 3 for each task, beside a fair die, and then as published."""
    rows = []
    for shown in every_task(results):
        found = shown.rows(["dr-agent"]).set_index("metric").estimate
        row: dict[str, object] = {"task": name(shown.task), "data": kind_of_data(shown.cohort)}
        row["K"] = int(shown.row("dr-agent", "window").estimate)
        for agent in (*AGENT_COLOURS, "uniform"):
            row[agent] = spread(found[f"skip_mean/{agent}"], found[f"skip_sd/{agent}"])
        row["least entropy"] = min(found[f"entropy/{agent}"] for agent in AGENT_COLOURS)
        rows.append(row)
    window = TASK_SETTINGS["decompensation"][SETTING_NAMES.index("window")]
    row = {"task": "decompensation", "data": "published", "K": window}
    row["uniform"] = spread(*uniform_skip(int(window)))
    for printed in published("icu_skips").to_dict("records"):
        row[printed["agent"]] = spread(printed["mean"], printed["sd"])
    Page("mixed").table(
        pd.DataFrame([*rows, row]).rename(columns={"uniform": "fair die"}),
        "Each agent's skip in hours, mean ± standard deviation, and the lower of their two "
        "entropies. For a yes-or-no task the skips are of test samples with the outcome, as in "
        "the paper. The published row's K is from the authors' code.",
    )


@shows
def entropy(results: Results) -> None:
    """Each agent's entropy through training, in a panel for each task."""
    tasks = every_task(results)[:3]
    figure, grid = style.subplots(1, len(tasks), (6.6, 2.8), sharey=True, squeeze=False)
    lines = {"x": "epoch", "y": "entropy", "hue": "agent", "palette": AGENT_COLOURS}
    lowest = 0.9
    for axes, shown in zip(grid.flat, tasks, strict=True):
        fits = shown.table("entropy", model=["dr-agent", "dr-agent/all-epochs"])
        fits["fit"] = fits.groupby(["model", "split", "seed"]).ngroup()
        widths = {"dr-agent": 0.6, "dr-agent/all-epochs": 2.0}
        for model, rows in fits.groupby("model"):
            look = {"lw": widths[str(model)], "legend": False}
            seaborn.lineplot(rows, units="fit", estimator=None, ax=axes, **lines, **look)
        axes.set(title=name(shown.task).capitalize(), xlabel="Epoch", ylabel="Entropy")
        axes.locator_params(axis="x", integer=True, nbins=4)
        lowest = min(lowest, fits.entropy.min() - 0.01)
    first = grid[0, 0]
    for agent, colour in AGENT_COLOURS.items():
        first.plot([], [], color=colour, label=agent)
    first.set_ylim(lowest, 1.005)
    first.legend(loc="lower left")
    tasks[0].page.figure(
        figure,
        "Entropy falls if an agent comes to prefer some skips. Thin lines are the usual fits, "
        "which stop early; thick ones run every epoch. The vertical axis does not start at 0.",
        alt="Entropy against epoch for both agents, in a panel for each task.",
    )


@shows
def planted_lag(results: Results) -> None:
    """The positive control: whether the agents find a lag that is really there."""
    rows = results.select(task="planted_lag")
    if rows.empty:
        raise Missing("This run leaves out the positive control.")
    pieces = rows.metric.str.partition("/")
    rows = rows.assign(metric=pieces[0], labels=pieces[2], agents=rows.model.map(LAG_MODELS))
    rows = rows[rows.metric.isin(LAG_METRICS)].sort_values("labels", kind="stable")
    given = results.parameters
    page = Page("simulated")
    page.table(
        wide(rows, LAG_METRICS, ["labels", "agents"], digits=2),
        f"The chance that each agent picks the true lag, and the AUROC that follows. Each is a "
        f"mean over cohorts of {given['lag_stays']:,} stays ({given['lag_repeats']} in all), with "
        "a 95% interval.",
    )
    own = rows[(rows.model == "dr-agent") & (rows.metric != "auroc")]
    best = own.groupby("labels").estimate.max()
    page.say(
        f"Under the paper's reward, the better agent picks the true lag {best['hourly']:.0%} of "
        f"the time with hourly labels, and {best['whole stay']:.0%} with one label a stay. A die "
        f"gets {1 / WINDOW:.0%}. Where agents cannot find even a planted lag, their finding none "
        "in real data does not show that there is none."
    )
    page.download(results.table("planted_lag"), "planted-lag", "The chance of every skip:")
