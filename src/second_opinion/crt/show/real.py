"""The method on real patients and real notes."""

import pandas as pd
import seaborn as sns

from second_opinion.audit.results import Results
from second_opinion.crt.classifiers import MODELS
from second_opinion.crt.selection import best_first
from second_opinion.crt.show.words import FINDINGS, with_interval
from second_opinion.report import style
from second_opinion.report.page import Page, shows


def _exclusions(flow: pd.DataFrame) -> str:
    steps = [f"{row['step'].lower()}, {row['remaining']:,}" for row in flow.to_dict("records")]
    return "; ".join(steps)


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
            "whole record": with_interval(whole, 3),
            "guideline criteria": with_interval(rival, 3),
            "difference": with_interval(lead, 3),
        }
    page = Page("real")
    page.table(
        pd.DataFrame(rows).T.rename_axis("score"),
        f"Death within 18 months in MUSIC: {whole['events']:.0f} of {whole['n']:,.0f} patients. "
        f"Another {flow['removed'].sum()} were lost or had a transplant in that time, and are left "
        "out. The 95% intervals resample patients and seeds.",
    )
    searches = results.table("music-search", model=list(MODELS))
    wins = best_first(searches).drop_duplicates(["seed", "split"])["model"].value_counts()
    winners = ", ".join(f"{style.label(str(model))} {count}" for model, count in wins.items())
    shuffled = results.row(cohort="music", model="lr/shuffled-outcomes", metric="auroc")
    page.say(
        f"The winners of the {wins.sum()} searches were: {winners}. As a control, a search of "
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
    where = {"precision": "Its test set", "others_precision": "All the others"}
    long = table.rename(columns=where).melt("seed", list(where.values()), "on", "precision")
    figure, axes = style.subplots(figsize=(5.8, 3.6))
    look = {"palette": [style.ORANGE, style.BLUE], "binwidth": 0.02, "binrange": (0, 1)}
    sns.histplot(long, x="precision", hue="on", alpha=0.7, ax=axes, **look)
    lowest, highest = long["precision"].min(), long["precision"].max()
    axes.set(xlabel="Precision", ylabel="Studies", xlim=(lowest - 0.08, min(highest + 0.08, 1)))
    sns.move_legend(axes, "upper left", title="A study's model on")
    page = Page("real")
    page.figure(
        figure,
        f"{len(table)} studies. On their own {table['tested'].median():.0f} test patients, with "
        f"{table['flagged'].median():.0f} flags, they report precisions from "
        f"{table['precision'].min():.2f} to {table['precision'].max():.2f}. On the "
        f"{table['others'].median():,.0f} other patients, the same models have "
        f"{table['others_precision'].min():.2f} to {table['others_precision'].max():.2f}.",
        "Two histograms of precision: in each study's test set, and in all the other patients.",
    )
    page.say(
        f"A Wilson interval, like the one that we gave the paper's precision, holds the value for "
        f"the other patients in {covered['estimate']:.0%} of the studies. Of all the patients, "
        f"{covered['events'] / covered['n']:.0%} were readmitted. The stays left at each step: "
        f"{_exclusions(results.table('real-flow', **keys))}."
    )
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
        rules,
        "The rules against model-labelled passages of MTSamples, which no clinician has checked. "
        "The rules were written with these passages in view, so expect less on new notes.",
        digits=2,
    )
    page.say(
        f"Of {bigrams['n']:,.0f} notes, {bigrams['events']:.0f} are filed under surgery. Bigrams "
        f"find them with an AUROC of {with_interval(bigrams)}, and note vectors with "
        f"{with_interval(vectors)}."
    )


def held_out_fragments(accuracy: pd.DataFrame) -> None:
    """The last row of ``held_out_accuracy``, in a sentence."""
    total = accuracy.iloc[-1]
    page = Page("simulated")
    page.say(
        f"Of {total['fragments']} hard, invented fragments, the rules read {total['right']} "
        f"rightly, give no value for {total['no_value']}, and give a wrong one for "
        f"{total['wrong']}. The fragments are model-written and model-labelled."
    )
    page.download(accuracy, "held-out-fragments", "By kind of fragment:")
