"""The controls that the paper leaves out. Most take the cohort: simulated or MUSIC."""

from collections import defaultdict

import pandas as pd
import seaborn as sns

from second_opinion.audit.claims import wording
from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.results import Results
from second_opinion.crt.checks.arithmetic import lvef_readings
from second_opinion.crt.checks.claims import AUROC_MARGIN
from second_opinion.crt.show.words import (
    DATA,
    RULES,
    intervals,
    slope_sentence,
    with_interval,
)
from second_opinion.report import figures, style
from second_opinion.report.markup import listed, number
from second_opinion.report.page import Page, shows

COHORTS = {"simulated": "Simulated hospital", "music": "MUSIC"}


@shows
def spread(results: Results) -> None:
    """Each split's recall and precision, by both rules."""
    scores = results.table("spread")
    scores["Flag at"] = scores["rule"].map(RULES)
    figure, axes = style.subplots(figsize=(5.6, 3.4))
    sns.scatterplot(
        scores,
        x="recall",
        y="precision",
        hue="Flag at",
        style="Flag at",
        palette=[style.BLUE, style.ORANGE],
        alpha=0.6,
        clip_on=False,
        ax=axes,
    )
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, None), ylim=(0, 1))
    sns.move_legend(axes, "lower right", frameon=True)  # so that its marks are not taken for data
    precision = results.row(model="other-splits/flag-rate", metric="precision")
    Page("simulated").figure(
        figure,
        f"{len(scores) // len(RULES)} test sets from the same patients; a darker mark is several "
        f"alike. At the paper's flag rate the precision averages {precision['estimate']:.2f}, and "
        f"95% of the test sets give {precision['low']:.2f} to {precision['high']:.2f}.",
        "A scatter plot of precision against recall, with one point for each split and rule.",
    )


@shows
def classifiers(results: Results, cohort: str) -> None:
    """Each classifier's AUROC and precision, paired with XGBoost or whichever stands in for it."""
    rows = results.select(cohort=cohort)
    rows = rows[~rows["model"].isin(["selected", "guideline-criteria"])]
    leads = rows[rows["metric"].str.startswith("auroc_less_")]
    leads = leads[leads["metric"] != "auroc_less_guideline-criteria"].set_index("model")
    precise = rows[(rows["metric"] == "precision") & ~rows["model"].str.contains("/")]
    models = list(precise["model"]) or ["xgboost"]
    aurocs = [results.row(cohort=cohort, model=model, metric="auroc") for model in models]
    precisions = [results.row(cohort=cohort, model=model, metric="precision") for model in models]
    table = pd.DataFrame({"model": models, "AUROC": [with_interval(row, 3) for row in aurocs]})
    (reference,) = (style.label(model) for model in models if model not in leads.index)
    table[f"lead over {reference}"] = intervals(leads.reindex(models), 3)
    table["precision at the flag rate"] = [with_interval(row) for row in precisions]
    alike = defaultdict(list)
    for model, lead in leads.iterrows():
        alike[wording(lead["low"], lead["high"], AUROC_MARGIN)].append(style.label(str(model)))
    caption = (
        f"{COHORTS[cohort]}, {aurocs[0]['n']:,.0f} patients: means over splits and seeds, with 95% "
        "intervals."
    )
    for words, names in alike.items():
        caption += f" For {listed(names)}, the AUROC is {words} {reference}'s."
    Page(DATA[cohort]).table(table, caption)


@shows
def added_value(results: Results, cohort: str) -> None:
    """One panel for each baseline, with each group's gain in AUROC."""
    gains = results.table("added-value", cohort=cohort)
    baselines = gains.groupby("baseline", sort=False)
    size = (3.6 + 1.3 * len(baselines), 3.2)
    figure, grid = style.subplots(1, len(baselines), size, sharex=True, sharey=True, squeeze=False)
    for axes, (baseline, rows) in zip(grid.flat, baselines, strict=True):
        labels = [group[0].upper() + group[1:] for group in rows["group"]]
        figures.draw_intervals(axes, rows.assign(model="lr", label=labels), "Gain in AUROC", 0)
        axes.set_title(f"Added to {baseline}\n(AUROC {rows['auroc'].iloc[0]:.2f} alone)", size=9)
    clear = gains.query("baseline == 'guideline criteria' and low > 0")["group"]
    page = Page(DATA[cohort])
    page.figure(
        figure,
        f"{COHORTS[cohort]}: each group's gain, with its 95% interval. Those that clearly add to "
        f"the guideline criteria, with an interval above zero: {'; '.join(clear) or 'none'}.",
        "Intervals for the gain in AUROC, with one row for each group of features.",
    )
    page.download(gains, f"added-value-{cohort}", "The numbers behind this figure:")


@shows
def baseline_alone(results: Results) -> None:
    """How well the baseline LVEF predicts each outcome, and how much of that is its error."""
    alone = results.table("baseline-alone")
    true = results.row(model="truth", metric="auroc_of_true_lvef")
    measured = results.row(model="truth", metric="auroc_of_measured_lvef")
    implied = lvef_readings()["AUROC"]
    table = alone[["outcome", "events"]].rename(columns={"events": "patients"})
    table["AUROC (95% interval)"] = intervals(alone)
    page = Page("simulated")
    page.table(
        table,
        "The baseline LVEF alone, for each outcome against the patients who benefited. Above 0.5, "
        "a higher baseline goes with that outcome.",
    )
    page.say(
        f"Among {true['n']:,.0f} simulated recipients, the true LVEF has an AUROC of "
        f"{true['estimate']:.2f} for a fall, and the measured one {measured['estimate']:.2f}: the "
        "difference is all measurement error. The paper's own means imply an AUROC of "
        f"{implied.min():.2f} to {implied.max():.2f} for the baseline alone, depending on whether "
        "the LVEF row of its Table 2 covers those who died."
    )


@shows
def leakage(results: Results) -> None:
    """AUROC of a model on bigrams, by when they were selected."""
    leak = results.table("leakage").sort_values("cohort", kind="stable")  # real notes first
    noise = leak.loc[leak["outcomes"] == "shuffled", "before"].max()
    notes = {"simulated": "simulated", "clinical-notes": "real"}
    columns = {
        "notes and outcomes": leak["cohort"].map(notes) + ", " + leak["outcomes"],
        "ranked in each fold": leak["inside"],
        "ranked before splitting": leak["before"],
        "inflation (95% interval)": intervals(leak, 3),
    }
    Page("mixed").table(
        pd.DataFrame(columns),
        "AUROC of a model on bigrams alone, by when they are ranked. With shuffled outcomes, an "
        f"honest one differs from 0.5 only by chance, but a leaky one reaches {noise:.2f}.",
    )


@shows
def calibration(results: Results, cohort: str) -> None:
    """The observed share against the predicted risk."""
    curve = results.table("calibration", cohort=cohort)
    slope = results.row(cohort=cohort, model="selected", metric="calibration_slope")
    Page(DATA[cohort]).figure(
        figures.calibration({COHORTS[cohort]: curve}),
        f"{slope['n']:,.0f} patients, grouped by the chosen model's risk, with 95% "
        f"intervals. True risks would lie on the dashed line. {slope_sentence(slope)}",
        "The observed share with the outcome against the predicted risk, beside the diagonal.",
    )


@shows
def decision_curve(results: Results) -> None:
    """Net benefit for each 100 MUSIC patients of the model, and of flagging everyone or nobody."""
    table = results.table("decision-curve", cohort="music").set_index("threshold")
    curve = 100 * table[["model", "everyone"]]
    figure, axes = style.subplots(figsize=(5.6, 3.2))
    axes.plot(curve["model"], color=style.BLUE, label="Chosen model")
    axes.plot(curve["everyone"], "--", color=style.GREY, label="Flag everyone")
    axes.axhline(0, color=style.BLACK, lw=1, label="Flag nobody")
    top = 1.1 * curve["everyone"].max()
    axes.set(xlabel="Threshold of risk", xlim=(0, 1))
    axes.set(ylabel="Net benefit per 100 patients", ylim=(-top / 5, top))
    axes.legend()
    Page("real").figure(
        figure,
        "MUSIC: the model is of use where its line is above both others. At a threshold of 0.2 its "
        f"net benefit is {number(curve['model'][0.2], 1)} per 100 patients. At 0.5, where a false "
        f"flag costs as much as a true one gains, it is {number(curve['model'][0.5], 1)}.",
        "Net benefit against the threshold for the model, for flagging all and for flagging none.",
    )


@shows
def groups(results: Results) -> None:
    """The chosen model within each sex and race."""
    table = results.table("groups")
    enough = (table["events"] >= SMALLEST) & (table["n"] - table["events"] >= SMALLEST)
    columns = {
        "group": table["trait"].str.title() + ": " + table["group"].str.title(),
        "patients": table["n"],
        "share with reduced benefit": table["events"] / table["n"],
        "mean predicted risk": table["predicted"],
        "AUROC (95% interval)": intervals(table.where(enough)),
    }
    Page("simulated").table(
        pd.DataFrame(columns),
        "Each risk comes from a model that did not see the patient. The AUROC is left out where "
        f"fewer than {SMALLEST} patients have either outcome.",
        digits=2,
    )


@shows
def enrichment(results: Results) -> None:
    """All recipients beside those whom the cohort keeps."""
    table = results.table("enrichment")
    size = results.row(model="truth", metric="died_enrichment")["n"]
    everyone, cohort = table["precision"]
    Page("simulated").table(
        table,
        f"Shares among {size:,.0f} recipients, and among those whom the cohort keeps. One fixed "
        f"rule, which flags the highest true risks, has a precision of {everyone:.2f} in the "
        f"first and {cohort:.2f} in the second.",
        digits=2,
    )


@shows
def device_effect(results: Results) -> None:
    """The same records, from two worlds."""
    table = results.table("device-effect")
    flagged = table.set_index("patients").loc["flagged"]
    change = flagged["with the device"] - flagged
    Page("simulated").table(
        table,
        "The risk of death or a fall in LVEF. The device changes the flagged patients' risk by "
        f"{number(change['without, world A'], 2)} in world A, and by "
        f"{number(change['without, world B'], 2)} in B. Yet a hospital's records show only the "
        "risk with the device, which is the same in both.",
        digits=2,
    )
