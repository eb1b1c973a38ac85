"""The evidence in the report on a user's hospital, drawn from the gate alone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.audit.papers import published
from second_opinion.audit.results import Missing
from second_opinion.crt.checks.controls import ALL_GROUPS
from second_opinion.crt.checks.own_data_tables import CELLS, CHOSEN
from second_opinion.crt.decisions import FLAG_RATE, f_beta, wilson
from second_opinion.crt.show.words import intervals, slope_sentence, with_interval
from second_opinion.report import Page, figures, interval, shows, style

RULES = {"half": "a risk of 0.5 or more", "flag-rate": f"the {FLAG_RATE:.0%} at highest risk"}
ROUNDING = 5  # the most that the gate moves a count
MARKS_PER_LINE = 12
_MARKS = {
    "tp": ("Flagged, reduced benefit", "^", style.RED, style.RED),
    "fp": ("Flagged, but benefited", "o", style.BLUE, style.BLUE),
    "fn": ("Not flagged, reduced benefit", "^", "white", style.RED),
    "tn": ("Not flagged, benefited", "o", "white", style.BLUE),
}
_CLASSIFIERS = {
    "lr": "logistic regression",
    "svm": "support vector machine",
    "random-forest": "random forest",
}
page = Page("own")


def classifier_name(model: str) -> str:
    """A kind of classifier, spelt out."""
    return _CLASSIFIERS.get(model, style.label(model))


def name_of(model: str) -> str:
    """A model's name in a table or figure."""
    names = {
        CHOSEN: "Whole record",
        "guideline criteria": "Guideline criteria",
        "baseline LVEF": "Baseline LVEF",
    }
    return names.get(model, f"Whole record, always {classifier_name(model)}")


def share(yes: int, no: int) -> tuple[float, float, float]:
    """``yes / (yes + no)`` of two rounded counts, with a 95% interval that allows for rounding."""
    _, low, _ = wilson(yes - ROUNDING, yes + no)
    _, _, high = wilson(yes + ROUNDING, yes + no)
    return yes / (yes + no), low, high


def flag_scores(cells: pd.Series) -> dict[str, tuple[float, float, float]]:
    """Precision, recall and accuracy with their intervals, from rounded ``tp, fp, fn, tn``."""
    tp, fp, fn, tn = cells[CELLS]
    return {
        "precision": share(tp, fp),
        "recall": share(tp, fn),
        "accuracy": share(tp + tn, fp + fn),
    }


def _intervals(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(intervals(rows), rows.index)


@shows
def ranking(gate: Gate) -> None:
    """Every model's AUROC, and its lead over the guideline criteria."""
    rival = gate.table("settings")["rival"][0]
    table = _intervals(gate.table("auroc").set_index("model")).to_frame("AUROC (95% interval)")
    table[f"lead over the {rival}"] = _intervals(gate.table("leads").set_index("model"))
    page.table(
        table.rename(index=name_of).rename_axis("predicted from"),
        "How well each model ranks held-out patients. The first row is the search's choice, and "
        "is the fair estimate: the best of the rows below it is partly the luckiest.",
    )


@shows
def flags(gate: Gate, prefix: str = "") -> None:
    """The paper's four scores under each rule. A rule's figures are its own, or are withheld."""
    settings = gate.table("settings").iloc[0]
    rows, withheld = [], []
    for rule, words in RULES.items():
        for model in (CHOSEN, settings["rival"]):
            try:
                cells = gate.table(prefix + "flags", model=model, rule=rule).iloc[0]
            except Missing:
                withheld.append(f"{name_of(model)}, {words}")
                continue
            row = {"flagging": f"{name_of(model)}: {words}", "flagged": cells["tp"] + cells["fp"]}
            row |= {name: interval(*score, 2) for name, score in flag_scores(cells).items()}
            row["Fβ"] = f_beta(cells["tp"], cells["fp"], cells["fn"], settings["beta"])
            rows.append(row)
    if rows:
        page.table(
            pd.DataFrame(rows),
            "What flagging would do. Precision is the share of flags that are right, and recall "
            "the share of patients with reduced benefit who are flagged. Accuracy is the share who "
            "are rightly flagged or rightly not. The 95% intervals allow for the rounding of "
            "counts.",
            digits=2,
        )
    if withheld:
        page.say(
            f"{'; '.join(withheld)}. In each, one of the four groups (flagged or not, reduced "
            f"benefit or not) has fewer than {SMALLEST} people.",
            lead="Withheld:",
        )


@shows
def pictograph(gate: Gate) -> None:
    """The paper's Figure 3, for each rule whose figures passed the gate."""
    try:
        rows = gate.table("flags", model=CHOSEN)
    except Missing:
        raise Missing("For the same reason, there is no pictograph of the model's flags.") from None
    patients = gate.table("cohort")["patients"][0]
    per_mark = 10 * int(np.ceil(patients / 1500))
    lines = np.ceil(patients / per_mark / MARKS_PER_LINE)
    size = (3.5 * len(rows), 1.5 + 0.2 * lines)
    figure, grid = style.subplots(1, len(rows), size, squeeze=False)
    for axes, (_, cells) in zip(grid.flat, rows.iterrows(), strict=True):
        _draw_marks(axes, cells, per_mark)
    page.figure(
        figure,
        f"Whom the model flags, and how they did. Each mark is about {per_mark} patients.",
        "A grid of marks for the patients flagged or not, with reduced benefit or not.",
    )


def _draw_marks(axes: Axes, cells: pd.Series, per_mark: int) -> None:
    drawn = 0
    for cell, (words, marker, fill, edge) in _MARKS.items():
        places = drawn + np.arange(max(1, round(cells[cell] / per_mark)))
        line, column = np.divmod(places, MARKS_PER_LINE)
        label = f"{words}: {page.count(cells[cell])}"
        axes.scatter(column, -line, 70, fill, marker=marker, edgecolors=edge, label=label)
        drawn += len(places)
    axes.set(title=f"Flagging {RULES[cells['rule']]}", xlim=(-0.6, MARKS_PER_LINE))
    axes.set_ylim(-line[-1] - 0.6, 0.6)
    axes.set_axis_off()
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0), borderaxespad=0.2)


@shows
def calibration(gate: Gate, prefix: str = "") -> None:
    """Whether a predicted risk is the share of such patients who have reduced benefit."""
    scores = gate.table(prefix + "calibration").set_index("metric")
    slope = slope_sentence(scores.loc["calibration_slope"])
    level = _level(scores.loc["calibration_intercept"])
    page.say(f"{slope} {level}")
    bins = gate.table(prefix + "bins")
    if len(bins) < 2:
        raise Missing(f"The curve is left out: a point would rest on under {SMALLEST} people.")
    observed = [share(row.events, row.others) for row in bins.itertuples()]
    bins[["observed", "low", "high"]] = np.array(observed, float)
    page.figure(
        figures.calibration({name_of(CHOSEN): bins}),
        "Patients in groups of equal size by predicted risk, and the share of each with reduced "
        "benefit. True risks would lie on the dashed line. Bars are 95% intervals.",
        "Observed against predicted risk.",
    )


def _level(intercept: pd.Series) -> str:
    if intercept[["estimate", "low", "high"]].isna().any():
        return "The intercept cannot be estimated."
    if intercept["high"] < 0:
        meaning = "too high"
    elif intercept["low"] > 0:
        meaning = "too low"
    else:
        meaning = "not clearly too high or too low"
    value = with_interval(intercept)
    return f"The intercept is {value}, where 0 is ideal: on average they are {meaning}."


@shows
def gains(gate: Gate) -> None:
    """What each group of features adds to the guideline criteria."""
    rows = gate.table("gains")
    rival = rows["baseline"][0]
    names = {"bigrams": "wording of notes", "cardiology": "findings in reports"}
    rows["label"] = rows["group"].replace(names).str.capitalize()
    helps = rows.loc[(rows["low"] > 0) & (rows["group"] != ALL_GROUPS), "label"]
    if len(helps):
        page.say(f"These clearly add to the {rival}: {', '.join(helps).lower()}.")
    else:
        page.say(f"No single group clearly adds to the {rival}.")
    page.figure(
        figures.forest(rows, "Gain in AUROC", reference=0),
        f"What each group of features adds to the {rival} in a logistic regression, with its 95% "
        "interval. Groups overlap in what they tell, so their gains do not add up.",
        "The gain in AUROC from each group of features.",
    )


def _percent(yes: int, no: int) -> str:
    return f"{yes / (yes + no):.0%}"


def _trait_row(row: pd.Series) -> dict[str, object]:
    having = row["events_with"] + row["others_with"]
    lacking = row["events_without"] + row["others_without"]
    return {
        "known for": having + lacking,
        "all": _percent(having, lacking),
        "reduced benefit": _percent(row["events_with"], row["events_without"]),
        "benefit": _percent(row["others_with"], row["others_without"]),
        "p-value": row["p"],
    }


def _total_row(row: pd.Series) -> dict[str, object]:
    return {
        "known for": row["having"] + row["lacking"],
        "all": _percent(row["having"], row["lacking"]),
    }


def _measurement_row(row: pd.Series) -> dict[str, object]:
    return {
        "known for": row["events"] + row["others"],
        "all": f"{row['all']:.1f} ± {row['sd']:.1f}",
        "reduced benefit": f"{row['reduced_benefit']:.1f}",
        "benefit": f"{row['benefit']:.1f}",
        "p-value": row["p"],
    }


@shows
def table_2(gate: Gate) -> None:
    """The patients before the implant, by outcome, beside the paper's."""
    parts = {"measurements": _measurement_row, "traits": _trait_row, "totals": _total_row}
    rows = {}
    for name, as_text in parts.items():
        for _, row in gate.tables.get(name, pd.DataFrame()).iterrows():
            rows[row["place"]] = {"before the implant": row["row"]} | as_text(row)
    if not rows:
        raise Missing(f"This is left out: every row would rest on under {SMALLEST} people.")
    table = pd.DataFrame.from_dict(rows, "index").sort_index().set_index("before the implant")
    # A sum of rounded counts can exceed the rounded total.
    table["known for"] = table["known for"].clip(upper=gate.table("cohort")["patients"][0])
    paper = published("crt_table2").set_index("row")
    unit = np.where(paper["sd"].isna(), "%", "")
    table["published: all"] = paper["all"].astype(str) + unit
    page.table(
        table,
        "Your patients, as in the paper's Table 2, whose published figure is in the last column. "
        "A measurement is a mean ± its standard deviation. Shares are made from the rounded "
        "counts. The p-value compares the two outcomes on the exact values, by a χ² or Welch's "
        "t-test.",
    )
    if "totals" in gate.tables or gate.thinned("measurements"):
        page.say(
            "A row is left out, or is not split by outcome, if your tables do not record it, or "
            f"if a part of it would rest on fewer than {SMALLEST} people."
        )


@shows
def groups(gate: Gate) -> None:
    """The model's results by sex and race."""
    rows = gate.table("groups")
    patients = rows["events"] + rows["others"]
    table = pd.DataFrame(
        {
            "group": rows["trait"].str.title() + ": " + rows["group"],
            "patients": patients,
            "share with reduced benefit": (rows["events"] / patients).astype(float),
            "mean risk": rows["predicted"],
            "AUROC (95% interval)": _intervals(rows),
        }
    )
    page.table(
        table,
        f"The model in each group that has at least {SMALLEST} patients with each outcome.",
        digits=2,
    )
