"""The controls that the paper leaves out. Most take the cohort: simulated or MUSIC."""

from collections import defaultdict

import pandas as pd
import seaborn as sns

from second_opinion.audit.claims import wording
from second_opinion.audit.results import Results
from second_opinion.crt.checks.arithmetic import lvef_readings
from second_opinion.crt.checks.claims import AUROC_MARGIN
from second_opinion.crt.show.words import DATA, RULES, intervals, with_interval
from second_opinion.report import figures, style
from second_opinion.report.page import Page, shows

COHORTS = {"simulated": "Simulated hospital", "music": "MUSIC", "clinical-notes": "MTSamples"}
FEWEST = 11  # patients with each outcome, below which a group's AUROC is left out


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
    precision = results.row(model="other-splits/flag-rate", metric="precision")
    Page("simulated").figure(
        figure,
        f"{len(scores) // len(RULES)} test sets from the same patients; darker marks hold several. "
        f"At the paper's flag rate the precision averages {precision['estimate']:.2f}, and 95% of "
        f"the test sets give {precision['low']:.2f} to {precision['high']:.2f}.",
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
    standings = "".join(
        f" By AUROC, {words} {reference}: {', '.join(names)}." for words, names in alike.items()
    )
    Page(DATA[cohort]).table(
        table,
        f"{COHORTS[cohort]}, {aurocs[0]['n']:,.0f} patients: means over splits and seeds, with 95% "
        f"intervals.{standings}",
    )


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
        axes.set_title(f"Over {baseline} ({rows['auroc'].iloc[0]:.2f})", size=9)
    clear = gains.query("baseline == 'guideline criteria' and low > 0")["group"]
    page = Page(DATA[cohort])
    page.figure(
        figure,
        f"{COHORTS[cohort]}: paired gains with 95% intervals, and in brackets the AUROC that they "
        f"add to. Over the guideline criteria, the interval is above zero for: "
        f"{', '.join(clear) or 'no group'}.",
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
        "its LVEF row covers those who died."
    )


@shows
def leakage(results: Results) -> None:
    """AUROC of a model on bigrams, by when they were selected."""
    leak = results.table("leakage").sort_values("cohort", kind="stable")  # real notes first
    noise = leak.loc[leak["outcomes"] == "shuffled", "before"].max()
    notes = {"simulated": "simulated", "clinical-notes": "real (MTSamples)"}
    columns = {
        "notes": leak["cohort"].map(notes),
        "outcomes": leak["outcomes"],
        "inside each fold": leak["inside"],
        "before splitting": leak["before"],
        "inflation (95% interval)": intervals(leak, 3),
    }
    Page("mixed").table(
        pd.DataFrame(columns),
        "AUROC of a model on bigrams alone, by when they are selected. With shuffled outcomes, an "
        f"honest one differs from 0.5 only by chance, but a leaky one reaches {noise:.2f}.",
    )


@shows
def calibration(results: Results, cohort: str) -> None:
    """The observed share against the predicted risk."""
    curve = results.table("calibration", cohort=cohort)
    slope = results.row(cohort=cohort, model="selected", metric="calibration_slope")
    Page(DATA[cohort]).figure(
        figures.calibration({COHORTS[cohort]: curve}),
        f"Calibration of the chosen model in {slope['n']:,.0f} patients. The slope is "
        f"{with_interval(slope)}: 1 is ideal, less means that the risks are too extreme, and more "
        "that they are too timid.",
        "The observed share with the outcome against the predicted risk, beside the diagonal.",
    )


@shows
def decision_curve(results: Results, cohort: str) -> None:
    """Net benefit for each 100 patients of the model, and of flagging everyone or nobody."""
    table = results.table("decision-curve", cohort=cohort).set_index("threshold")
    curve = 100 * table[["model", "everyone"]]
    figure, axes = style.subplots(figsize=(5.6, 3.2))
    axes.plot(curve["model"], color=style.BLUE, label="Chosen model")
    axes.plot(curve["everyone"], "--", color=style.GREY, label="Flag everyone")
    axes.axhline(0, color=style.BLACK, lw=1, label="Flag nobody")
    top = 1.1 * curve["everyone"].max()
    axes.set(xlabel="Threshold of risk", xlim=(0, 1))
    axes.set(ylabel="Net true flags per 100 patients", ylim=(-top / 5, top))
    axes.legend()
    Page(DATA[cohort]).figure(
        figure,
        f"{COHORTS[cohort]}: the model is of use where its line is above both others. A reader who "
        "shares the paper's fear of false flags should look at the higher thresholds.",
        "Net benefit against the threshold for the model, for flagging all and for flagging none.",
    )


@shows
def groups(results: Results) -> None:
    """The chosen model within each sex and race."""
    table = results.table("groups")
    enough = (table["events"] >= FEWEST) & (table["n"] - table["events"] >= FEWEST)
    columns = {
        "group": table["trait"] + ": " + table["group"],
        "patients": table["n"],
        "observed share": table["events"] / table["n"],
        "mean risk": table["predicted"],
        "AUROC (95% interval)": intervals(table.where(enough)),
    }
    Page("simulated").table(
        pd.DataFrame(columns),
        "Each patient's held-out risk, by group. The AUROC is left out where fewer than "
        f"{FEWEST} patients have either outcome.",
        digits=2,
    )


@shows
def enrichment(results: Results) -> None:
    """All recipients beside those whom the cohort keeps."""
    table = results.table("enrichment")
    size = results.row(model="truth", metric="died_enrichment")["n"]
    Page("simulated").table(
        table,
        f"Shares of {size:,.0f} recipients. The precision is of one fixed rule, which flags the "
        "highest true risks.",
        digits=2,
    )


@shows
def device_effect(results: Results) -> None:
    """The same records, from two worlds."""
    Page("simulated").table(
        results.table("device-effect"),
        "The risk of death or a fall in LVEF. The worlds differ on what the flagged patients gain, "
        "yet a hospital's records hold only the first column, and so are the same in both.",
        digits=2,
    )
