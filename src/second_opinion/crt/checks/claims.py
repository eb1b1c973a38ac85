"""Our number and rule for each claim. Its words, and who asks, are in ``crt_claims.csv``.

The checks by arithmetic were written with the paper's figures in view, so none is prespecified.
Nor are ``music-whole-record`` and the two on test sets: rough trials came before their rules.
"""

from math import nan
from typing import Any

import pandas as pd

from second_opinion.audit.claims import Claim, Rule, above, alike, beats, below, undecided, within
from second_opinion.audit.papers import published
from second_opinion.audit.results import PART, Results
from second_opinion.crt.checks import arithmetic

CENTRAL = ("crt-precision-above-chance", "crt-precision", "crt-prognosis-not-benefit")
AUROC_MARGIN = 0.02  # a smaller lead would not be worth a whole record
PRECISION_MARGIN = 0.05  # about one flag in a test set of the paper's size
ROUNDING = 0.1  # a pooled mean carries its groups' rounding, as well as the printed mean's own
DATA_SETS = {
    "simulated": "a simulated hospital",
    "music": "MUSIC",
    "uci-diabetes-130": "UCI diabetes",
}


def _claim(name: str, evidence: str, printed: float = nan, **fields: Any) -> Claim:
    words = published("crt_claims", index_col="name").fillna("").loc[name]
    return Claim(
        f"crt-{name}",
        words["claim"].format(printed),
        words["source"],
        words["section"],
        asked_by=words["asked_by"],
        evidence=evidence,
        why=words["why"],
        measured=words["measured"],
        published=printed,
        **fields,
    )


def _by_arithmetic(name: str, printed: float, rule: Rule, ours: float, **fields: Any) -> Claim:
    data_set = "the paper's figures"
    return _claim(name, "arithmetic", printed, rule=rule, ours=ours, data_set=data_set, **fields)


def _both_readings(printed: float, ours: float, low: float, high: float) -> tuple[bool, bool]:
    agrees = [abs(reading - printed) <= ROUNDING for reading in (low, high)]
    return all(agrees), not any(agrees)


def _of_the_cohort(paper: pd.Series) -> list[Claim]:
    table = arithmetic.recomputed_table_2()
    left = paper["eligible"] - paper["excluded"]
    died = 100 * paper["died"] / paper["included"]
    fell = 100 * paper["lvef_fell"] / paper["included"]
    treated = table["pooled"]["ACE inhibitor or ARB"]
    lvef = arithmetic.lvef_readings()["pooled_mean"]
    words = f"Holds if both readings are within {ROUNDING} of it; fails if neither is."
    return [
        _by_arithmetic("cohort-size", paper["included"], within(0), left),
        _by_arithmetic(
            "outcome-share", paper["reduced_benefit_percent"], within(0.05), died + fell
        ),
        _by_arithmetic("abstract-died", paper["abstract_died_percent"], within(0.05), died),
        _by_arithmetic("ace-arb", paper["ace_arb_percent"], within(ROUNDING), treated),
        _by_arithmetic(
            "mean-lvef",
            table["all"]["LVEF (%)"],
            Rule(words, _both_readings),
            lvef["all with reduced benefit"],
            low=lvef.min(),
            high=lvef.max(),
        ),
    ]


def _of_the_p_values() -> list[Claim]:
    table = arithmetic.recomputed_table_2()
    marked = table["recomputed_p"][table["p"] == "<0.001"]
    reaches = below(0.001)
    unnamed = undecided("The paper names no test, and a test of ranks cannot be redone from means.")
    return [
        _by_arithmetic("p-sex", 0.001, reaches, marked.pop("Female")),
        _by_arithmetic("p-race", 0.001, reaches, marked.pop("Non-Hispanic white")),
        _by_arithmetic("p-arrhythmia", 0.001, reaches, marked.pop("Ventricular arrhythmia")),
        _by_arithmetic("p-qrs", 0.001, unnamed, marked.pop("QRS duration (ms)")),
        _by_arithmetic("p-others", 0.001, reaches, marked.max()),
    ]


def _of_the_model(paper: pd.Series) -> list[Claim]:
    matrices = arithmetic.confusion_matrices()
    test = matrices.iloc[0]
    precision = test[["estimate", "low", "high"]]
    chance = round(paper["reduced_benefit"] / paper["included"], 3)
    # The model and implanting everyone differ only on the flagged patients, so the gain is paired.
    gain = (2 * precision - 1) * (test["tp"] + test["fp"]) / paper["test_patients"]
    implied = arithmetic.lvef_readings()["AUROC"]
    numbered = published("crt_bigrams")["bigram"].str.contains(r"\d").sum()
    return [
        _by_arithmetic("scores-agree", nan, above(0), len(matrices)),
        _by_arithmetic(
            "precision-above-chance",
            paper["precision"],
            above(chance),
            **_numbers(precision),
            rival="flagging at random",
        ),
        _by_arithmetic("accuracy-gain", nan, above(0), **_numbers(gain), rival="flagging nobody"),
        _by_arithmetic(
            "f-beta-few", paper["f_beta"], above(paper["f_beta"]), arithmetic.f_beta_of_few()
        ),
        _by_arithmetic(
            "baseline-lvef", nan, above(0.5), implied.mean(), low=implied.min(), high=implied.max()
        ),
        _by_arithmetic("bigram-numbers", 0, within(0), numbered),
    ]


def _numbers(row: pd.Series) -> dict[str, Any]:
    return {"ours": row["estimate"], "low": row["low"], "high": row["high"]}


def _measured(results: Results, cohort: str, model: str, metric: str) -> dict[str, Any]:
    """A result as a claim's fields; empty if this run left it out."""
    rows = results.select(cohort=cohort, model=model, metric=metric)
    if rows.empty:
        return {}
    row = rows.iloc[0]
    parts = (*_fits(results, row[PART]), row[PART])
    return _numbers(row) | {"data_set": DATA_SETS[cohort], "rests_on": parts}


def _fits(results: Results, part: str) -> list[str]:
    """The parts that fitted the models, if ``part`` only scores their stored risks."""
    read = {
        "simulated/test-set": "search",
        "music/scores": "music-search",
        "uci-diabetes-130/scores": "studies",
    }
    if part not in read:
        return []
    fits = list(results.tables[read[part]][PART].unique())
    if part == "music/scores":
        fits.append("music/guideline")
    return fits


def _boosting_lead(results: Results) -> dict[str, Any]:
    """XGBoost's lead in the search, by the paper's own score."""
    best = results.table("search").groupby("model")["f_beta"].max()
    if "xgboost" not in best or len(best) < 2:
        return {}
    others = best.drop("xgboost")
    return {
        "ours": best["xgboost"] - others.max(),
        "rival": others.idxmax(),
        "data_set": DATA_SETS["simulated"],
        "rests_on": tuple(f"simulated/model/{name}" for name in best.index),
    }


def _illustrated(results: Results, paper: pd.Series) -> list[Claim]:
    """The claims that need CRT patients. A simulation gives a number, but never a verdict."""
    found = []
    for metric in ("precision", "recall", "f_beta", "accuracy"):
        ours = _measured(results, "simulated", "selected/flag-rate", metric)
        found.append(_claim(metric.replace("_", "-"), "simulated", paper[metric], **ours))
    found.append(_claim("boosting-best", "simulated", **_boosting_lead(results)))
    for name, group in {"beyond-guidelines": "all-groups", "notes-add": "bigrams"}.items():
        ours = _measured(results, "simulated", f"lr/guideline-criteria-{group}", "auroc_gain")
        found.append(_claim(name, "simulated", rival="guideline criteria", **ours))
    rise = _measured(results, "simulated", "truth", "died_enrichment")
    return [
        *found,
        _claim("death-enrichment", "simulated", **rise),
        _claim("prognosis-not-benefit", "none"),
        _claim("bigrams-relevant", "none"),
        _claim("notes-per-patient", "none", paper["notes_per_patient"]),
    ]


def _reversed(fields: dict[str, Any]) -> dict[str, Any]:
    """A less B as B less A."""
    if not fields:
        return {}
    return fields | {"ours": -fields["ours"], "low": -fields["high"], "high": -fields["low"]}


def _on_real_patients(results: Results) -> list[Claim]:
    """Our own questions. One is left out of a run that lacks its data."""
    uci = "uci-diabetes-130"
    guideline = "guideline criteria"
    measured = {
        "music-whole-record": _measured(
            results, "music", "selected", "auroc_less_guideline-criteria"
        ),
        "music-precision": _measured(
            results, "music", "selected", "precision_less_guideline-criteria"
        ),
        "music-boosting": _reversed(_measured(results, "music", "lr", "auroc_less_xgboost")),
        "test-set-error": _measured(results, uci, "xgboost", "precision_absolute_error"),
        "test-set-bias": _measured(results, uci, "xgboost", "precision_error"),
    }
    rules = {  # each with its rival, and whether it was fixed before any result was seen
        "music-whole-record": (beats(AUROC_MARGIN), guideline, False),
        "music-precision": (beats(PRECISION_MARGIN), guideline, True),
        "music-boosting": (beats(AUROC_MARGIN), "lr", True),
        "test-set-error": (below(PRECISION_MARGIN), "", False),
        "test-set-bias": (alike(PRECISION_MARGIN), "", False),
    }
    found = []
    for name, (rule, rival, prespecified) in rules.items():
        if measured[name]:
            fields = measured[name]
            fields.update(rule=rule, rival=rival, prespecified=prespecified)
            found.append(_claim(name, "real", **fields))
    return found


def claims(results: Results) -> list[Claim]:
    """Every claim of the paper's that we examine, and every question of our own."""
    paper = arithmetic.paper_figures()
    return [
        *_of_the_cohort(paper),
        *_of_the_p_values(),
        *_of_the_model(paper),
        *_illustrated(results, paper),
        *_on_real_patients(results),
    ]
