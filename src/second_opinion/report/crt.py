"""Figures, tables and slider frames of the CRT chapter."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from second_opinion.report import figures, style
from second_opinion.report.markup import Pictograph, interval, number, p_value

METRICS = {
    "precision": "Precision",
    "recall": "Recall",
    "f_beta": "Fβ",
    "accuracy": "Accuracy",
}
FINDINGS = {
    "lvef": "LVEF",
    "qrs": "QRS",
    "nyha": "NYHA class",
    "lbbb": "LBBB",
    "sinus_rhythm": "Sinus rhythm",
}


def flow_diagram(flow: pd.DataFrame, counts: Mapping[str, int]) -> Figure:
    """From recipients, through each exclusion in ``flow``, to the outcomes in ``counts``."""
    figure, axes = style.subplots(figsize=(7, 4.2))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()

    def box(x: float, y: float, text: str, colour: str, align: str = "center") -> Any:
        frame = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": colour}
        return axes.text(x, y, text, ha=align, va="center", bbox=frame)

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate(
            "", end, start, arrowprops={"arrowstyle": "->", "color": style.GREY}, zorder=0
        )

    box(0.17, 0.94, f"{counts['eligible']:,} CRT recipients", style.BLACK)
    for y, step in zip((0.8, 0.67, 0.54), flow.tail(3).to_dict("records"), strict=True):
        arrow((0.17, y), (0.28, y))
        box(
            0.295,
            y,
            f"{step['removed']:,} excluded: {step['step'][0].lower()}{step['step'][1:]}",
            style.GREY,
            "left",
        )
    arrow((0.17, 0.94), (0.17, 0.435))
    box(0.17, 0.39, f"{counts['included']:,} included", style.BLACK)
    outcomes = (
        (
            0.17,
            counts["included"] - counts["reduced_benefit"],
            "benefited:\nLVEF held or rose",
            style.BLUE,
        ),
        (0.52, counts["lvef_fell"], "reduced benefit:\nLVEF fell", style.RED),
        (0.84, counts["died"], "reduced benefit:\ndied by 18 months", style.RED),
    )
    axes.plot([0.17, 0.17, 0.84], [0.39, 0.26, 0.26], color=style.GREY, lw=1, zorder=0)
    for x, count, text, colour in outcomes:
        arrow((x, 0.265), (x, 0.145))
        box(x, 0.08, f"{count:,} {text}", colour)
    return figure


def timeline(notes: pd.DataFrame) -> Figure:
    """One patient's notes and LVEFs against the two windows; see ``crt.example_patient``."""
    figure, axes = style.subplots(figsize=(7, 2.9))
    months, lvef = notes["day"] / 30.44, notes["lvef"]
    axes.axvspan(-60 / 30.44, 0, color=style.SKY, alpha=0.4, lw=0, label="Baseline window")
    axes.axvspan(6, 18, color=style.ORANGE, alpha=0.25, lw=0, label="Follow-up window")
    axes.axvline(0, color=style.BLACK, lw=1)
    axes.plot(months, lvef, "o", color=style.BLUE, label="LVEF in a report")
    axes.plot(
        months[lvef.isna()],
        [3] * lvef.isna().sum(),
        "|",
        color=style.GREY,
        ms=11,
        mew=1.5,
        label="Other note",
    )
    axes.set(xlabel="Months from the implant", ylabel="LVEF (%)", ylim=(0, lvef.max() + 8))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _mean_and_sd(table: pd.DataFrame) -> list[str]:
    return [
        number(mean, 1) + (f" ({sd:.1f})" if pd.notna(sd) else "")
        for mean, sd in table[["all", "sd"]].to_numpy()
    ]


def table_2(ours: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Our Table 2 with the paper's rows beside it."""
    paper, groups = paper.reindex(ours.index), ["reduced_benefit", "benefit"]
    beside = paper[groups].add_prefix("paper: ")
    table = ours[groups].round(1).assign(p=ours["p"].map(p_value))
    table.insert(0, "all (SD)", _mean_and_sd(ours))
    beside.insert(0, "paper: all (SD)", _mean_and_sd(paper))
    return table.join(beside).rename_axis("before the implant")


def rechecked_table_2(table: pd.DataFrame) -> pd.DataFrame:
    """The paper's overall means and p-values, each beside the one that its two groups give."""
    columns = {"all": "printed for all", "pooled": "pooled from groups", "p": "printed p"}
    return (
        table[list(columns)]
        .rename(columns=columns)
        .assign(recomputed_p=table["recomputed_p"].map(p_value))
    )


def with_intervals(
    table: pd.DataFrame, name: str, prefix: str = "", digits: int = 3
) -> pd.DataFrame:
    """The table with ``estimate, low, high``, each after ``prefix``, as one column of text."""
    columns = [prefix + part for part in ("estimate", "low", "high")]
    texts = [
        interval(estimate, low, high, digits) for estimate, low, high in table[columns].to_numpy()
    ]
    return table.drop(columns=columns).assign(**{name: texts})


def test_scores(scores: Mapping[float, pd.DataFrame], paper: pd.Series) -> pd.DataFrame:
    """A column of scores for each threshold, and one for the paper's."""
    printed = paper[paper.index.isin(METRICS)].rename("published")
    ours = [with_intervals(table, f"threshold {t:.2f}", digits=2) for t, table in scores.items()]
    return pd.concat([*ours, printed], axis=1).rename(index=METRICS).rename_axis("score")


def leakage(table: pd.DataFrame) -> pd.DataFrame:
    """The result of ``crt.leakage`` under plain headings."""
    headings = {"inside": "inside each fold", "before": "before splitting"}
    return with_intervals(table, "inflation (95% interval)").rename(columns=headings)


def curves(points: Mapping[str, pd.DataFrame], threshold: float, paper: pd.Series) -> Figure:
    """Precision-recall and ROC curves. The first model's ``threshold`` is marked."""
    figure, (left, right) = style.subplots(1, 2, (7, 3.7))
    for (model, rows), line in zip(points.items(), ("-", "--"), strict=False):
        look = {
            "color": style.colour(model),
            "ls": line,
            "marker": "." if rows["tp"].nunique() < 15 else "",
        }
        left.plot(rows["recall"], rows["precision"], label=style.label(model), **look)
        right.plot(rows["false_positive_rate"], rows["recall"], **look)
    model, rows = next(iter(points.items()))
    if threshold in rows.index:
        at, mark = rows.loc[threshold], {"color": style.colour(model), "ms": 8, "clip_on": False}
        left.plot(at["recall"], at["precision"], "o", label="Chosen threshold", **mark)
        right.plot(at["false_positive_rate"], at["recall"], "o", **mark)
    left.plot(
        paper["recall"], paper["precision"], "*", color=style.RED, ms=11, label="The paper's result"
    )
    right.plot([0, 1], [0, 1], ":", color=style.GREY)
    limits = {"xlim": (0, 1), "ylim": (0, 1.02)}
    left.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", **limits)
    right.set(title="ROC", xlabel="False positive rate", ylabel="Recall", **limits)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def threshold_frames(points: pd.DataFrame) -> dict[tuple[float], list[Any]]:
    """For each threshold, a sentence and the paper's Figure 3: one mark for each patient."""
    names = {
        "tn": "Not flagged, benefited",
        "tp": "Flagged, reduced benefit",
        "fp": "Flagged, but benefited",
        "fn": "Not flagged, reduced benefit",
    }
    return {
        (threshold,): [
            f"{at['tp'] + at['fp']} flagged. Precision {number(at['precision'], 2)}, "
            f"recall {at['recall']:.2f}, Fβ {at['f_beta']:.2f}.",
            Pictograph({name: at[cell] for cell, name in names.items()}),
        ]
        for threshold, at in points.to_dict("index").items()
    }


def split_spread(scores: pd.DataFrame, model: str) -> Figure:
    """Each split's recall and precision, under each rule."""
    import seaborn as sns

    figure, axes = style.subplots(figsize=(7, 3.4))
    look = {"palette": [style.colour(model), style.BLACK], "alpha": 0.55, "clip_on": False}
    sns.scatterplot(scores, x="recall", y="precision", hue="rule", style="rule", ax=axes, **look)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, None), ylim=(0, 1))
    axes.legend(title="Flag by", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def added_value(gains: pd.DataFrame) -> Figure:
    """One panel for each baseline, with each group's gain in AUROC."""
    figure, grid = style.subplots(1, 2, (7, 3.3), sharex=True, sharey=True)
    for axes, (baseline, rows) in zip(grid, gains.groupby("baseline", sort=False), strict=True):
        rows = rows.assign(model="lr", label=rows["group"].str.capitalize())
        figures.draw_intervals(axes, rows, "Gain in AUROC", 0)
        axes.set_title(f"Over {baseline} (AUROC {rows['auroc'].iloc[0]:.2f})", size=9)
    return figure


def decision_curve(curve: pd.DataFrame, model: str) -> Figure:
    """Net benefit per 100 patients of the model, of flagging everyone and of flagging nobody."""
    figure, axes = style.subplots(figsize=(6, 3.2))
    own = 100 * curve["model"].dropna()
    axes.plot(
        own,
        ".-" if len(own) < len(curve) else "-",
        color=style.colour(model),
        label=style.label(model),
    )
    axes.plot(100 * curve["everyone"], "--", color=style.GREY, label="Flag everyone")
    axes.axhline(0, color=style.BLACK, lw=1, label="Flag nobody")
    top = 110 * curve["everyone"].max()
    axes.set(
        xlabel="Threshold of risk",
        ylabel="Net true flags per 100 patients",
        xlim=(0, 1),
        ylim=(-top / 5, top),
    )
    axes.legend()
    return figure
