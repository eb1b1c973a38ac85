"""The paper's claims and our own questions, each with the rule that judges it.

Their words, and who asks, are in ``data/published/icu_claims.csv``. A claim of the paper is judged
on its own task, by the metric in which it states its gain: AUPRC for mortality, and the slope of
the line for calibration. A stand-in task can only answer a question of ours. Simulated patients
and the MIMIC-III demo are never evidence.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from second_opinion.audit.claims import Claim, Rule, alike, beats, below, covers, undecided
from second_opinion.audit.papers import published
from second_opinion.audit.results import KEYS, Missing, Results, matching
from second_opinion.icu.checks.claims_arithmetic import arithmetic, published_lead
from second_opinion.icu.checks.protocol import parts_behind
from second_opinion.icu.models import BASELINES

#: The ids of the three headline claims.
CENTRAL = ("icu-lead-auprc", "icu-skips-help", "icu-learned-skips")
#: A difference in AUPRC that is too small to matter. It is 1% of the paper's mortality AUPRC, and
#: 1% is the smallest gain that the paper reports.
MARGIN = 0.005
#: With fewer training seeds than this on a split, a difference may be the luck of training.
FEWEST_SEEDS = 3
#: With fewer test samples than this, a percentile interval is too rough to judge by.
FEWEST_SAMPLES = 500
NO_EVIDENCE = ("simulated", "mimic-iii-demo")
PAPERS_COHORT = "mimic-iii"
DATA_SETS = {
    "physionet-2012": "PhysioNet 2012",
    "physionet-2019": "PhysioNet 2019",
    PAPERS_COHORT: "MIMIC-III",
}

#: The task and metric of each lead over every baseline. The paper's own leads are as small as the
#: margin, so these have none: one fails only if a baseline is shown to be better.
LEADS = {
    "lead-auprc": ("mortality", "auprc"),
    "lead-auroc": ("mortality", "auroc"),
    "lead-min-re-p": ("mortality", "min_re_p"),
    "best-calibrated": ("mortality", "line_error"),
    "lead-decompensation": ("decompensation", "auprc"),
    "lead-decompensation-min-re-p": ("decompensation", "min_re_p"),
    "lead-length-of-stay": ("length_of_stay", "kappa"),
    "lead-phenotyping": ("phenotyping", "macro_auroc"),
    "lead-sepsis": ("sepsis", "auprc"),
    "lead-hospital-stay": ("hospital_stay", "kappa"),
}
#: The task, rivals and rule of each other contrast in AUPRC.
CONTRASTS = {
    "summaries-trail": ("mortality", ["lr", "mlp"], beats()),
    "trees": ("mortality", ["xgboost"], beats(MARGIN)),
    "skips-help": ("mortality", ["dr-agent/no-skip"], beats(MARGIN)),
    "two-agents": ("mortality", ["dr-agent/primary-only", "dr-agent/history-only"], beats(MARGIN)),
    "demographics": ("mortality", ["dr-agent/no-demographics"], beats(MARGIN)),
    # A tie is no fault in a best window, so this has no margin either.
    "window": ("mortality", ["dr-agent/best-window"], beats()),
    "long-term-reward": ("mortality", ["dr-agent/instant-reward"], beats(MARGIN)),
    "learned-skips": ("mortality", ["dr-agent/random-skip"], beats(MARGIN)),
    "mixing-rule": ("mortality", ["dr-agent/paper-mix"], alike(MARGIN)),
    "learned-skips-sepsis": ("sepsis", ["dr-agent/random-skip"], beats(MARGIN)),
    "skips-help-sepsis": ("sepsis", ["dr-agent/no-skip"], beats(MARGIN)),
}
ENTROPIES = ["entropy/primary", "entropy/history"]
#: The task, metrics and rule of each question about Dr. Agent alone. The least value counts.
HABITS = {
    "table-3-order": ("decompensation", ["skip_gap"], beats()),
    "history-looks-further": ("sepsis", ["skip_gap"], beats()),
    "agents-prefer": ("mortality", ENTROPIES, below(0.95)),
    "agents-prefer-hourly": ("sepsis", ENTROPIES, below(0.95)),
    "sampled-risk": ("mortality", ["sampled_range/median"], below(0.01)),
}

#: Some of a ``Claim``'s fields, by name.
Fields = dict[str, Any]


def real_rows(results: Results, task: str, **keys: Any) -> pd.DataFrame:
    """A task's results on the first cohort that can be evidence."""
    rows = results.select(task=task, **keys).dropna(subset="estimate")
    rows = rows[~rows.cohort.isin(NO_EVIDENCE)]
    if rows.empty:
        raise Missing("This run has no real data to test it.")
    return rows[rows.cohort == rows.cohort.iloc[0]]


def closest(leads: pd.DataFrame) -> pd.Series:
    """The lead over the closest rival, so that it lies above 0 only if every lead does."""
    not_beaten = leads[~(leads.low > 0)]
    if len(not_beaten):
        leads = not_beaten
    return leads.iloc[leads.estimate.argmin()]


def seeds_behind(results: Results, row: pd.Series) -> int:
    """The fewest training seeds that any split has for a row of results."""
    fits = matching(results.splits, row[KEYS].to_dict())
    if fits.empty:
        return 1
    return int(fits.groupby("split").seed.nunique().min())


def _fields(results: Results, row: pd.Series, rule: Rule, models: Sequence[str]) -> Fields:
    """A row of results as a claim's numbers. It is undecided if it rests on too little."""
    if row.n < FEWEST_SAMPLES:
        rule = undecided(f"A verdict needs at least {FEWEST_SAMPLES} test samples.")
    if seeds_behind(results, row) < FEWEST_SEEDS:
        rule = undecided(f"A verdict needs {FEWEST_SEEDS} training seeds, and this has fewer.")
    return {
        "evidence": "real",
        "rule": rule,
        "ours": row.estimate,
        "low": row.low,
        "high": row.high,
        "data_set": DATA_SETS.get(row.cohort, row.cohort),
        "rests_on": parts_behind(results, row.cohort, row.task, models),
    }


def _lead(results: Results, task: str, metric: str, rivals: Sequence[str], rule: Rule) -> Fields:
    leads = real_rows(results, task, metric=f"{metric}_lead", model=rivals)
    if absent := set(rivals) - set(leads.model):
        raise Missing(f"This run did not fit {min(absent)}.")
    row = closest(leads)
    # The best window's row holds a lead between two pairs of models, and so has no one rival.
    rival = "" if row.model == "dr-agent/best-window" else row.model
    return _fields(results, row, rule, rivals) | {"rival": rival}


def _habit(results: Results, task: str, metrics: Sequence[str], rule: Rule) -> Fields:
    rows = real_rows(results, task, model="dr-agent", metric=metrics)
    return _fields(results, rows.iloc[rows.estimate.argmin()], rule, ["dr-agent"])


def _auroc(results: Results) -> Fields:
    if results.select(cohort=PAPERS_COHORT).empty:
        raise Missing("This run is not on the paper's cohort.")
    return _habit(results, "mortality", ["auroc"], covers())


def _slope_precision(results: Results, theirs: float) -> Fields:
    fields = _habit(results, "mortality", ["line_slope"], below(2 * theirs))
    half_width = (fields.pop("high") - fields.pop("low")) / 2
    return fields | {"ours": half_width}


def _row_intervals(results: Results) -> Fields:
    """The same fits are resampled both ways, so the ratio is no contrast between trainings."""
    hourly = real_rows(results, "sepsis", model="dr-agent", metric="auroc/by row").iloc[0]
    fields = _habit(results, "sepsis", ["auroc"], below(1.25))
    by_patient = real_rows(results, "sepsis", model="dr-agent", metric="auroc/by patient").iloc[0]
    del fields["low"], fields["high"]
    ratio = (by_patient.high - by_patient.low) / (hourly.high - hourly.low)
    return fields | {"ours": ratio}


def _published_values() -> dict[str, float]:
    """The paper's own figure for each claim that a rerun measures."""
    values = {
        name: published_lead(task, metric, BASELINES) for name, (task, metric) in LEADS.items()
    }
    values["summaries-trail"] = published_lead("mortality", "auprc", ["lr", "mlp"])
    table = published("icu_results").set_index(["task", "model", "metric"])
    values["auroc"] = table.estimate["mortality", "dr-agent", "auroc"]
    slope = table.loc["mortality", "dr-agent", "line_slope"]
    values["slope-precision"] = round((slope.high - slope.low) / 2, 4)
    skips = published("icu_skips").set_index("agent")["mean"]
    values["table-3-order"] = skips["history"] - skips["primary"]
    return values


def claims(results: Results) -> list[Claim]:
    """Every claim, with its numbers from ``results``."""
    printed = _published_values()
    tests: dict[str, Callable[[], Fields]] = {
        "auroc": partial(_auroc, results),
        "slope-precision": partial(_slope_precision, results, printed["slope-precision"]),
        "row-intervals": partial(_row_intervals, results),
    }
    for name, (task, metric) in LEADS.items():
        tests[name] = partial(_lead, results, task, metric, BASELINES, beats())
    for name, (task, rivals, rule) in CONTRASTS.items():
        tests[name] = partial(_lead, results, task, "auprc", rivals, rule)
    for name, (task, metrics, rule) in HABITS.items():
        tests[name] = partial(_habit, results, task, metrics, rule)
    sums = arithmetic()

    found = []
    for row in published("icu_claims").fillna({"why": "", "measured": ""}).to_dict("records"):
        name = row["name"]
        fields = {"evidence": "none", "why": row["why"], "measured": row["measured"]}
        fields["published"] = printed.get(name, row["published"])
        if name in sums:
            fields |= sums[name] | {"evidence": "arithmetic", "data_set": "the paper's tables"}
        elif name in tests:
            try:
                fields |= tests[name]()
            except Missing as gap:
                fields["why"] = row["why"] or str(gap)
        fields["asked_by"] = row["asked_by"]
        fields["prespecified"] = row["prespecified"] == "yes"
        found.append(Claim(f"icu-{name}", row["claim"], row["source"], row["section"], **fields))
    return found
