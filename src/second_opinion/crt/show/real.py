"""The method on real patients and real notes."""

import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.crt.classifiers import MODELS
from second_opinion.crt.selection import best_first
from second_opinion.crt.show.words import FINDINGS, with_interval
from second_opinion.report import style
from second_opinion.report.markup import listed
from second_opinion.report.page import Page, shows


@shows
def music(results: Results) -> None:
    """The whole record against the guideline criteria, and the negative control."""
    flow = results.table("real-flow", cohort="music")
    rows = {}
    for metric, label in {"auroc": "AUROC", "precision": "Precision at the flag rate"}.items():
        whole = results.row(cohort="music", model="selected", metric=metric)
        rival = results.row(cohort="music", model="guideline-criteria", metric=metric)
        lead = results.row(
            cohort="music", model="selected", metric=f"{metric}_less_guideline-criteria"
        )
        rows[label] = {
            "Whole record": with_interval(whole, 3),
            "Guideline criteria": with_interval(rival, 3),
            "Lead": with_interval(lead, 3),
        }
    page = Page("real")
    page.table(
        pd.DataFrame(rows).rename_axis("predicted from"),
        f"Death within 18 months in MUSIC: {whole['events']:.0f} of {whole['n']:,.0f} patients. "
        f"Another {flow['removed'].sum()} were lost or had a transplant in that time, and are left "
        "out. The 95% intervals resample patients and seeds.",
    )
    searches = results.table("music-search", model=list(MODELS))
    wins = best_first(searches).drop_duplicates(["seed", "split"])["model"].value_counts()
    winners = listed(f"{style.label(str(model))} won {count}" for model, count in wins.items())
    shuffled = results.row(cohort="music", model="lr/shuffled-outcomes", metric="auroc")
    page.say(
        f"Of the {wins.sum()} searches, {winners}. In the control, a search of "
        "logistic regressions on shuffled outcomes has a mean AUROC of "
        f"{shuffled['estimate']:.2f}, where chance is 0.5; 95% of the shuffles give "
        f"{shuffled['low']:.2f} to {shuffled['high']:.2f}."
    )


@shows
def studies(results: Results) -> None:
    """Each paper-sized study's reported precision, beside its model's on everyone else."""
    table = results.table("studies")
    keys = {"cohort": "uci-diabetes-130"}
    covered = results.row(metric="interval_covers", **keys)
    ordered = table.sort_values("precision", kind="stable")
    rank = range(1, len(table) + 1)
    figure, axes = style.subplots(figsize=(5.8, 3.6))
    axes.plot(rank, ordered["precision"], "o", ms=4, color=style.ORANGE, label="On its test set")
    axes.plot(
        rank, ordered["others_precision"], "x", ms=4, color=style.BLUE, label="On all the others"
    )
    axes.set(xlabel="Studies, in order of the precision that they report", ylabel="Precision")
    figure.legend(loc="outside upper center", ncols=2)
    page = Page("real")
    page.figure(
        figure,
        f"{len(table)} studies. On their own {table['tested'].median():.0f} test patients, with "
        f"{table['flagged'].median():.0f} flags, they report precisions from "
        f"{table['precision'].min():.2f} to {table['precision'].max():.2f}. On the "
        f"{table['others'].median():,.0f} other patients, the same models have "
        f"{table['others_precision'].min():.2f} to {table['others_precision'].max():.2f}.",
        "Two marks for each study: its precision in its test set, and in all the other patients.",
    )
    page.say(
        f"A Wilson interval, like the one that we gave the paper's precision, holds the value for "
        f"the other patients in {covered['estimate']:.0%} of the studies. Of all the patients, "
        f"{covered['events'] / covered['n']:.0%} were readmitted."
    )
    page.download(results.table("real-flow", **keys), "uci-flow", "Who was included:")
    page.download(table, "studies", "Each study's scores:")


@shows
def real_notes(results: Results) -> None:
    """The text rules, bigrams and note vectors on MTSamples."""
    rules = results.table("rules")
    bigrams = results.row(cohort="clinical-notes", model="lr/bigrams", metric="auroc")
    vectors = results.row(cohort="clinical-notes", model="lr/note-vectors", metric="auroc")
    rules.insert(0, "finding", rules.pop("concept").map(FINDINGS))
    page = Page("real")
    page.table(
        rules.astype({"precision": float, "recall": float}),
        "Passages of MTSamples, with the number of values labelled in them, found by the rules, "
        "and agreed by both. They are model-labelled, and no clinician has checked them. "
        "The rules were written with these passages in view, so expect less on new notes.",
        digits=2,
    )
    page.say(
        f"Of {bigrams['n']:,.0f} notes, {bigrams['events']:.0f} are filed under surgery. Bigrams "
        f"find them with an AUROC of {with_interval(bigrams)}, and note vectors with "
        f"{with_interval(vectors)}."
    )
