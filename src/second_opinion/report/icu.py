"""The ICU chapter's tables, figures and judging words, drawn from tidy results."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from second_opinion.audit.record import KEYS, Record
from second_opinion.report import style
from second_opinion.report.figures import draw_intervals
from second_opinion.report.markup import interval

NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC (trapezoid)",
    "min_re_p": "min(Re, P+)",
    "macro_auroc": "macro AUROC",
    "micro_auroc": "micro AUROC",
    "weighted_auroc": "weighted AUROC",
    "mse": "MSE, hours²",
    "mape": "MAPE, %",
    "brier": "Brier score",
    "calibration_slope": "logistic slope",
    "calibration_intercept": "in the large",
    "best_auroc": "best possible",
    "true_lag_primary": "primary picks the lag",
    "true_lag_history": "history picks the lag",
    "physionet-2012": "PhysioNet 2012",
    "physionet-2019": "PhysioNet 2019",
    "mimic-iii-demo": "the MIMIC-III demo",
    "simulated": "the simulator",
    "own": "your cohort",
}
SIGNS = {
    "HR": "Heart rate",
    "Resp": "Respiratory rate",
    "MAP": "Mean arterial pressure",
    **dict.fromkeys(("SysABP", "SBP"), "Systolic blood pressure"),
    **dict.fromkeys(("DiasABP", "DBP"), "Diastolic blood pressure"),
}
DIGITS = {"mse": 0, "mape": 1, "parameters": 0, "brier": 3}
DIGITS |= {"calibration_slope": 2, "calibration_intercept": 2}
AGENT_COLOURS = {"primary": style.BLUE, "history": style.ORANGE}


def name(key: str) -> str:
    """The printed name of a metric, task or cohort."""
    if key.endswith("_lead"):
        return f"lead in {name(key.removesuffix('_lead'))}"
    return NAMES.get(key, key.replace("_", " "))


def title(results: pd.DataFrame) -> str:
    """What the first row is about, such as "Mortality on PhysioNet 2012"."""
    return f"{name(results.task.iloc[0]).capitalize()} on {name(results.cohort.iloc[0])}"


def value(row: pd.Series, digits: int = 3) -> str:
    """A results row as its estimate and interval."""
    return interval(row.estimate, row.low, row.high, DIGITS.get(row.get("metric"), digits))


def judge(lead: pd.Series, margin: float = 0) -> str:
    """The words for a lead. "No better" needs an interval that lies inside the margin."""
    if -margin < lead.low and lead.high < margin:
        return f"no better (within ±{margin:g}) than"
    if lead.low > 0 or lead.high < 0:
        return "better than" if lead.low > 0 else "worse than"
    return "not distinguishable from"


def recorded(record: Record, rerun: Collection[tuple[str, str]] = ()) -> list[pd.DataFrame]:
    """The record's results on the PhysioNet cohorts, shaped like a build's: a frame for each task.

    Each ``(cohort, task)`` in ``rerun`` is left out, since the build shows its own.
    """
    each = {
        key: list(rows[["split", "seed", "estimate"]].itertuples(index=False, name=None))
        for key, rows in record.splits.query("study == 'icu'").groupby(KEYS)
    }
    rows = record.select(study="icu", cohort=["physionet-2012", "physionet-2019"])
    rows = rows.assign(
        data="real",
        recorded=True,
        part=[metric.partition("/")[2] for metric in rows.metric],
        by_split=[each.get(key, []) for key in rows[KEYS].itertuples(index=False, name=None)],
    )
    return [run for key, run in rows.groupby(["cohort", "task"], sort=False) if key not in rerun]


def gather(
    ours: Iterable[pd.DataFrame],
    earlier: Iterable[pd.DataFrame],
    model: str = ".*",
    metric: str = "[^/]*",
) -> list[pd.DataFrame]:
    """A build's results, and the rows of ``earlier`` ones that match both regular expressions.

    Empty frames are dropped, and simulated ones come last.
    """
    matching = (r[r.model.str.fullmatch(model) & r.metric.str.fullmatch(metric)] for r in earlier)
    return sorted(filter(len, [*ours, *matching]), key=lambda r: r.data.iloc[0] == "simulated")


def badges(results: pd.DataFrame) -> dict[str, Any]:
    """The arguments that mark a table or figure of ``results`` with where they come from."""
    return {"data": results.data.iloc[0], "recorded": "recorded" in results}


def source(results: pd.DataFrame) -> str:
    """``title``, for text that has no badge to say that it is recorded."""
    return title(results) + ", recorded" * ("recorded" in results)


def table(
    results: pd.DataFrame, metrics: Sequence[str], by: Sequence[str] = ("model",), digits: int = 3
) -> pd.DataFrame:
    """A row for each value of ``by``, in order, and a column of intervals for each metric.

    The ``/part`` of a metric's name is ignored if ``part`` is among ``by``.
    """
    if "part" in by:
        results = results.assign(metric=results.metric.str.split("/").str[0])
    rows = results[results.metric.isin(metrics)]
    rows = rows.assign(cell=[value(row, digits) for _, row in rows.iterrows()])
    wide = rows.pivot_table("cell", list(by), "metric", "first", sort=False)
    wide = wide[[metric for metric in metrics if metric in wide]].fillna("–")
    return wide.rename(columns=name).rename_axis(columns=None).reset_index()


def beside(results: pd.DataFrame, paper: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """``table``, with each model's published row under ours."""
    paper = paper[paper.task == results.task.iloc[0]]
    both = pd.concat([results.assign(source="this run"), paper.assign(source="published")])
    order = {model: place for place, model in enumerate(both.model.unique())}
    rows = table(both, metrics, ["model", "source"])
    return rows.sort_values("model", key=lambda models: models.map(order), kind="stable")


def headlines(results: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each model of one cohort, and a column for each task's metric among ``metrics``."""
    rows = pd.concat(results[results.metric == metric] for metric in metrics)
    columns = [f"{name(row.task)}: {name(row.metric)}" for _, row in rows.iterrows()]
    return table(rows.assign(metric=columns), list(dict.fromkeys(columns)))


def hospitals(results: pd.DataFrame) -> pd.DataFrame:
    """Each model at each hospital, by where it was trained."""
    results = results.assign(
        model=results.model.str.partition("/")[0],
        trained_at=results.model.str.partition("/trained-at-")[2].str.upper(),
        part=results.part.str.removeprefix("hospital ").str.upper(),
    )
    metrics = ["auroc", "auroc_lead", "calibration_intercept"]
    rows = table(results, metrics, ["model", "part", "trained_at"])
    rows = rows.sort_values(["model", "part", "trained_at"])
    return rows.rename(columns={"part": "tested at", "lead in AUROC": "AUROC lost in the move"})


def phenotypes(results: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Each phenotype's AUROC under each model."""
    wide = results.pivot_table("estimate", "metric", "model", sort=False)
    wide = wide.reindex([f"auroc_{number}" for number in range(len(names))])
    return wide.set_axis(pd.Index(names, name="phenotype")).rename(columns=style.label)


def leads(results: pd.DataFrame, metrics: Sequence[str], margin: float = 0) -> Figure:
    """A panel of paired leads for each metric, with a tick for each split."""
    n_rows = (results.metric == f"{metrics[0]}_lead").sum()
    size = (7, 1.1 + 0.3 * n_rows)
    figure, grid = style.subplots(1, len(metrics), size, sharey=True, squeeze=False)
    for axes, metric in zip(grid.flat, metrics, strict=True):
        rows = results[results.metric == f"{metric}_lead"]
        draw_intervals(axes, rows, f"Lead in {name(metric)}", 0)
        for position, splits in enumerate(rows.get("by_split", [])):
            each = [estimate for _, _, estimate in splits if len(splits) > 1]
            axes.plot(each, [position + 0.27] * len(each), "|", color=style.GREY, ms=5)
        if margin and metric.endswith("auroc"):
            axes.axvspan(-margin, margin, color=style.GREY, alpha=0.15, lw=0)
        axes.locator_params(axis="x", nbins=4)
    return figure


def subgroups(results: pd.DataFrame, ideals: Mapping[str, float | None]) -> Figure:
    """A panel for each metric of one model, a row for each subgroup, and a line at the ideal."""
    size = (7.4, 1.0 + 0.28 * results.part.nunique())
    figure, grid = style.subplots(1, len(ideals), size, sharey=True)
    for axes, (metric, ideal) in zip(grid, ideals.items(), strict=True):
        rows = results[results.metric.str.startswith(f"{metric}/")]
        labels = rows.part.str.replace(" ", ": ", n=1).str.capitalize()
        draw_intervals(axes, rows.assign(label=labels), name(metric), ideal)
    return figure


def stay(signs: pd.DataFrame, skips: np.ndarray | None = None) -> Figure:
    """One stay's measurements; with ``skips`` (hours, agents), an arc back to each chosen state."""
    panels = signs.sign.nunique()
    agents = AGENT_COLOURS if skips is not None else {}
    size = (7, 0.6 + 0.95 * (panels + len(agents)))
    figure, grid = style.subplots(panels + len(agents), 1, size, sharex=True, squeeze=False)
    for axes, (sign, rows) in zip(grid[len(agents) :, 0], signs.groupby("sign"), strict=True):
        axes.plot(rows.hour, rows.value, ".-", color=style.BLACK, lw=0.7, ms=4)
        variable, comma, unit = str(sign).partition(",")
        axes.set_title(SIGNS.get(variable, variable) + comma + unit, size=9)
    angle = np.linspace(0, np.pi, 30)[:, None]
    for axes, (agent, colour), k in zip(
        grid.flat, agents.items(), () if skips is None else skips.T, strict=False
    ):
        hour = np.arange(1, len(k) + 1)
        back = np.minimum(k, hour)
        axes.plot(hour - back * (1 - np.cos(angle)) / 2, back * np.sin(angle), color=colour, lw=0.7)
        axes.set_title(f"Skip of the {agent} agent, hours", size=9)
    grid[-1, 0].set_xlabel("Hours since admission")
    return figure


def entropy(history: pd.DataFrame) -> Figure:
    """Each agent's entropy through training, a line for each split."""
    figure, axes = style.subplots(figsize=(7, 2.8))
    for (agent, split), rows in history.groupby(["agent", "split"]):
        label = f"{agent} agent" if split == history.split.iloc[0] else None
        axes.plot(
            rows.epoch, rows.entropy, ".-", color=AGENT_COLOURS[agent], lw=1, ms=3, label=label
        )
    axes.axhline(1, color=style.GREY, ls="--", lw=0.8, label="uniform choice")
    axes.set(xlabel="Epoch", ylabel="Entropy, share of log K")
    axes.set_ylim(min(0.8, history.entropy.min() - 0.02), 1.01)
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="lower left")
    return figure


def skips(runs: Iterable[pd.DataFrame], paper: pd.DataFrame) -> pd.DataFrame:
    """Table 3 for each run, beside a uniform choice, and then as published."""
    rows, spread = [], "{:.2f} ({:.2f})".format
    for run in runs:
        found = run.set_index("metric").estimate
        row = {"data": source(run), "K": int(found["window"])}
        for agent in (*AGENT_COLOURS, "uniform"):
            row[agent] = spread(found[f"skip_mean/{agent}"], found[f"skip_sd/{agent}"])
        row["entropy"] = min(found[f"entropy/{agent}"] for agent in AGENT_COLOURS)
        row["responsiveness"] = max(found[f"responsiveness/{agent}"] for agent in AGENT_COLOURS)
        rows.append(row)
    printed = {row["agent"]: spread(row["mean"], row["sd"]) for _, row in paper.iterrows()}
    die = np.arange(1, 11)
    printed["uniform"] = spread(die.mean(), die.std())
    rows.append({"data": "Decompensation, as published", "K": len(die), **printed})
    return pd.DataFrame(rows).rename(columns={"uniform": "fair die"})


def planted_lag(policy: pd.DataFrame) -> Figure:
    """The primary agent's mean policy: a panel for each true lag and kind of label."""
    policy = policy[policy.agent == "primary"]
    shape = policy.labels.nunique(), policy.lag.nunique()
    figure, grid = style.subplots(*shape, (7, 4.2), sharex=True, sharey=True)
    looks = {"dr-agent": (style.RED, "o-"), "dr-agent/likelihood-reward": (style.BLUE, ".--")}
    for axes, ((labels, lag), rows) in zip(
        grid.flat, policy.groupby(["labels", "lag"]), strict=True
    ):
        axes.axvspan(lag - 0.4, lag + 0.4, color=style.GREY, alpha=0.2, lw=0)
        for model, (colour, line) in looks.items():
            mean = rows[rows.model == model].groupby("k").probability.mean()
            axes.plot(mean.index, mean, line, color=colour, ms=4, lw=1.2, label=style.label(model))
        axes.set(
            title=f"{labels.capitalize()} labels, lag {lag}", ylim=(0, 1.05), xticks=mean.index
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("Skip k, hours", size=10)
    figure.supylabel("Probability of choosing it", size=10)
    return figure
