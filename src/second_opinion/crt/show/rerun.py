"""The paper's tables and figures, on the simulated hospital."""

from typing import Any

import pandas as pd

from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.crt.checks.arithmetic import confusion_matrices, paper_figures
from second_opinion.crt.show.words import RULES, with_interval
from second_opinion.report import style
from second_opinion.report.markup import Pictograph, number, p_value
from second_opinion.report.page import Page, shows

METRICS = {"precision": "Precision", "recall": "Recall", "f_beta": "Fβ", "accuracy": "Accuracy"}
CELLS = {
    "tn": "Not flagged, benefited",
    "tp": "Flagged, reduced benefit",
    "fp": "Flagged, but benefited",
    "fn": "Not flagged, reduced benefit",
}


@shows
def table_2(results: Results) -> None:
    """Our Table 2, with the paper's beside it."""
    ours = results.table("table-2").set_index("row")
    paper = published("crt_table2", index_col="row").reindex(ours.index)
    included = results.row(model="cohort", metric="included")["estimate"]
    columns = {
        "simulated: reduced benefit": ours["reduced_benefit"],
        "simulated: benefit": ours["benefit"],
        "simulated: p": ours["p"].map(p_value),
        "published: reduced benefit": paper["reduced_benefit"],
        "published: benefit": paper["benefit"],
    }
    page = Page("mixed")
    page.table(
        pd.DataFrame(columns).rename_axis("before the implant"),
        f"{included:,.0f} simulated patients beside the paper's. A row with a unit, and NYHA "
        "class, is a mean; the rest are percentages. The p-values are from χ² and Welch's t-tests.",
        digits=1,
    )
    page.download(ours, "table-2", "With the means and standard deviations of all patients:")


@shows
def test_scores(results: Results) -> None:
    """The paper's four scores by both rules, beside its own."""
    rules = results.table("test-rules").set_index("rule")
    columns = {}
    for rule, name in RULES.items():
        scores = {"Patients flagged": f"{rules['tp'][rule] + rules['fp'][rule]}"}
        for metric, label in METRICS.items():
            scores[label] = with_interval(results.row(model=f"selected/{rule}", metric=metric))
        columns[f"simulated, at {name}"] = scores
    printed = confusion_matrices().iloc[0]
    columns["published"] = {"Patients flagged": f"{printed['tp'] + printed['fp']:.0f}"}
    for metric, label in METRICS.items():
        columns["published"][label] = f"{paper_figures()[metric]:.2f}"
    tested = rules[list(CELLS)].iloc[0].sum()
    Page("mixed").table(
        pd.DataFrame(columns).rename_axis("score"),
        f"{style.label(rules['model'].iloc[0])} on {tested} simulated test patients, with 95% "
        "intervals. The simulator decides how high these can be, so a gap to the published "
        "scores says nothing about the paper.",
    )


@shows
def curves(results: Results) -> None:
    """The paper's Figure 2: precision against recall, and the ROC curve."""
    rules = results.table("test-rules").set_index("rule")
    model = rules["model"].iloc[0]
    colour = style.colour(model)
    looks: dict[str, dict[str, Any]] = {
        "selected": {"color": colour, "label": style.label(model)},
        "truth": {"color": style.BLACK, "ls": "--", "lw": 1, "label": "True risk"},
    }
    figure, (left, right) = style.subplots(1, 2, (6.2, 3.5))
    for name, look in looks.items():
        points = results.table("thresholds", model=name)
        left.plot(points["recall"], points["precision"], **look)
        right.plot(points["false_positive_rate"], points["recall"], **look)
    for (rule, name), marker in zip(RULES.items(), "os", strict=True):
        at = rules.loc[rule]
        look = {"marker": marker, "ls": "", "color": colour, "mec": style.BLACK, "clip_on": False}
        left.plot(at["recall"], at["precision"], label=f"At {name}", **look)
        right.plot(at["false_positive_rate"], at["recall"], **look)
    right.plot([0, 1], [0, 1], ":", color=style.GREY)
    limits = {"xlim": (0, 1), "ylim": (0, 1.02)}
    left.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", **limits)
    right.set(title="ROC", xlabel="False positive rate", ylabel="Recall", **limits)
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    ours = results.row(cohort="simulated", model="selected", metric="auroc")
    truth = results.row(model="truth", metric="auroc")
    Page("simulated").figure(
        figure,
        f"As in the paper's Figure 2, for {ours['n']:.0f} test patients. The false positive rate "
        "is the share flagged of those who benefited. The dotted line is chance. The area under "
        "the right-hand curve, the receiver operating characteristic (ROC), is the AUROC: "
        f"{with_interval(ours)} for the model, and {with_interval(truth)} for true risk.",
        "Precision against recall, and recall against the false positive rate.",
    )


@shows
def slider(results: Results) -> None:
    """The paper's Figure 3, with one mark for each test patient, at every threshold."""
    points = results.table("thresholds", model="selected").set_index("threshold")
    frames = {}
    for threshold, at in points.to_dict("index").items():
        scores = (
            f"{at['tp'] + at['fp']} flagged. Precision {number(at['precision'], 2)}, "
            f"recall {at['recall']:.2f}, Fβ {at['f_beta']:.2f}."
        )
        marks = Pictograph({name: at[cell] for cell, name in CELLS.items()})
        frames[(threshold,)] = [scores, marks]
    Page("simulated").explorer(
        {"Flag a risk of at least": list(points.index)},
        frames,
        "The test patients at each threshold. To pick one here would be to tune on the test set.",
        start=(0.5,),
    )


@shows
def bigrams(results: Results) -> None:
    """The paper's Table 3, beside ours."""
    ours = results.table("bigrams")
    columns = {
        "simulated bigram": ours["bigram"],
        "its LMI × 1,000": 1000 * ours["lmi"],
        "published bigram": published("crt_bigrams")["bigram"],
    }
    Page("mixed").table(
        pd.DataFrame(columns),
        "The top bigrams of the simulated training patients, beside the paper's own list.",
        digits=2,
    )
