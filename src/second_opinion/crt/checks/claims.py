"""Our number and rule for each claim. The claims' wording is in ``crt_claims.csv``."""

from collections.abc import Iterator
from math import nan
from typing import Any

import pandas as pd

from second_opinion.audit.claims import Rule, above, below, claim, covers, within
from second_opinion.audit.papers import published
from second_opinion.crt.checks import arithmetic

Claim = dict[str, Any]


def _claim(
    name: str, printed: float, rule: Rule | None, *ours: float, evidence: str = "arithmetic"
) -> Claim:
    """``ours`` is our value, and then its interval if it has one."""
    text, source, section, why = published("crt_claims", index_col="name").fillna("").loc[name]
    numbers = dict(zip(("ours", "low", "high"), ours, strict=False), published=printed)
    return claim(
        f"crt-{name}",
        text.format(printed),
        source,
        section,
        evidence=evidence,
        rule=rule,
        why=why,
        **numbers,
    )


def _description(paper: pd.Series) -> Iterator[Claim]:
    table, lvef = arithmetic.recomputed_table_2(), arithmetic.lvef_readings()["pooled_mean"]
    died, fell = 100 * paper[["died", "lvef_fell"]] / paper["included"]
    yield _claim("cohort-size", paper["included"], within(0), paper["eligible"] - paper["excluded"])
    yield _claim("outcome-share", paper["reduced_benefit_percent"], within(0.05), died + fell)
    yield _claim("abstract-lvef-fell", paper["abstract_lvef_fell_percent"], within(0.05), fell)
    yield _claim("abstract-died", paper["abstract_died_percent"], within(0.05), died)
    # A pooled mean carries its groups' rounding as well as the printed mean's own.
    pooled, rounding = table["pooled"]["ACE inhibitor or ARB"], within(0.1)
    yield _claim("ace-arb", paper["ace_arb_percent"], rounding, pooled)
    yield _claim("mean-lvef", table["all"]["LVEF (%)"], rounding, lvef.iloc[0])
    yield _claim("mean-lvef-survivors", table["all"]["LVEF (%)"], rounding, lvef.iloc[1])
    marked = table["recomputed_p"][table["p"] == "<0.001"]
    for name, row in {
        "p-sex": "Female",
        "p-race": "Non-Hispanic white",
        "p-arrhythmia": "Ventricular arrhythmia",
        "p-qrs": "QRS duration (ms)",
    }.items():
        yield _claim(name, 0.001, below(0.001), marked.pop(row))
    yield _claim("p-others", 0.001, below(0.001), marked.max())


def _model(paper: pd.Series) -> Iterator[Claim]:
    matrices, implied = arithmetic.confusion_matrices(), arithmetic.lvef_readings()["AUROC"]
    precision = matrices.iloc[0][["estimate", "low", "high"]]
    chance = round(paper["reduced_benefit"] / paper["included"], 3)
    yield _claim("scores-agree", nan, above(0), len(matrices))
    yield _claim("precision-above-chance", paper["precision"], above(chance), *precision)
    # The model and implanting everyone differ only on the flagged patients, so the gain is paired.
    gain = (2 * precision - 1) * matrices.eval("tp + fp").iloc[0] / paper["test_patients"]
    yield _claim("accuracy-gain", paper["accuracy"] - paper["physician_accuracy"], above(0), *gain)
    yield _claim("f-beta-few", paper["f_beta"], above(paper["f_beta"]), arithmetic.f_beta_of_few())
    yield _claim("baseline-lvef", nan, above(0.5), implied.mean(), implied.min(), implied.max())
    numbered = published("crt_bigrams")["bigram"].str.contains(r"\d").sum()
    yield _claim("bigram-numbers", 0, within(0), numbered)


def arithmetic_claims() -> list[Claim]:
    """The claims that the paper's own figures can settle."""
    paper = arithmetic.paper_figures()
    return [*_description(paper), *_model(paper)]


def model_claims(results: pd.DataFrame, simulated: bool = True) -> list[Claim]:
    """The claims that need patients. A user's ``results`` test them; simulated ones cannot."""
    paper, rows = arithmetic.paper_figures(), results.set_index(["model", "metric"])
    scores = ("precision", "recall", "f_beta", "accuracy")
    measured = {
        **{m.replace("_", "-"): (paper[m], covers(), "selected", m) for m in scores},
        "boosting-best": (nan, below(0), "lr", "auroc_less_xgboost"),
        "beyond-guidelines": (nan, above(0), "lr/guideline-criteria-all-groups", "auroc_gain"),
        "notes-add": (nan, above(0), "lr/guideline-criteria-bigrams", "auroc_gain"),
        "death-enrichment": (nan, None, "truth", "died_enrichment"),
    }
    claims = []
    for name, (printed, rule, model, metric) in measured.items():
        ours = rows.reindex([(model, metric)]).iloc[0][["estimate", "low", "high"]]
        evidence = "real" if rule and not simulated else "simulated"
        claims.append(_claim(name, printed, rule, *ours, evidence=evidence))
    return [
        *claims,
        _claim("prognosis-not-benefit", nan, None, evidence="none"),
        _claim("bigrams-relevant", nan, None, evidence="none"),
        _claim("notes-per-patient", paper["notes_per_patient"], None, evidence="none"),
    ]
