"""The paper's claims, each with the rule that judges it.

Their words are in ``data/published/icu_claims.csv``. Claims about the paper's own figures are
arithmetic. The others read a results frame, and use real data where it has some. The MIMIC-III demo
is too small to judge anything, so it is never evidence.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from second_opinion.audit.claims import Rule, above, below, claim, covers, within
from second_opinion.audit.papers import published
from second_opinion.icu.checks.skips import uniform_skip
from second_opinion.icu.experiment import Experiment, Protocol
from second_opinion.icu.models import BASELINES, INSTANT
from second_opinion.icu.scoring import LOWER_IS_BETTER, MARGIN, METRICS

#: A claim's name, its rule, and its numbers with the kind of ``data`` behind them, if any.
Test = tuple[str, Rule, dict[str, Any]]

#: The task and metric of each claimed lead over every baseline.
LEADS = {
    "auroc": ("mortality", "auroc"),
    "auprc": ("mortality", "auprc"),
    "min-re-p": ("mortality", "min_re_p"),
    "decompensation": ("decompensation", "auprc"),
    "decompensation-min-re-p": ("decompensation", "min_re_p"),
    "length-of-stay": ("length_of_stay", "kappa"),
    "phenotyping": ("phenotyping", "macro_auroc"),
    "sepsis": ("sepsis", "auprc"),
    "hospital-stay": ("hospital_stay", "kappa"),
}
#: The variants that Dr. Agent must beat in mortality AUROC.
PARTS = {
    "learned-skips": ["random-skip"],
    "skips-help": ["no-skip"],
    "two-agents": ["primary-only", "history-only"],
    "demographics": ["no-demographics"],
    "window": ["window-2", "window-20"],
}
ENTROPY = "entropy/(primary|history)"
#: With fewer test patients than this, a percentile interval is too rough to judge by.
FEWEST_PATIENTS = 500
ALIKE = Rule(
    f"Holds if our interval lies within ±{MARGIN}; fails if it lies wholly outside.",
    lambda _, ours, low, high: (low > -MARGIN and high < MARGIN, low > MARGIN or high < -MARGIN),
)
NARROWER = Rule(
    "Holds if under 0.9. Otherwise inconclusive: a useful policy can be uniform on average.",
    lambda _, ours, low, high: (ours < 0.9, False),
)


def smallest(
    results: pd.DataFrame, metric: str, models: Sequence[str] = ("dr-agent",), task: str = ""
) -> pd.Series | None:
    """Among ``models``, the row with the least estimate: for a lead, the closest rival's.

    ``metric`` is a regular expression. The row comes from the first cohort and task that has one,
    and from real data if possible.
    """
    rows = results[results.model.isin(models) & ((results.task == task) | (not task))]
    rows = rows[rows.metric.astype(str).str.fullmatch(metric) & (rows.cohort != "mimic-iii-demo")]
    if (rows := rows.dropna(subset="estimate")).empty:
        return None
    first = rows.iloc[(rows.cohort == "simulated").argmin()]
    rows = rows[(rows.cohort == first.cohort) & (rows.task == first.task)]
    return rows.iloc[rows.estimate.argmin()]


def _found(row: pd.Series | None, **numbers: float) -> dict[str, Any]:
    if row is None:
        return numbers
    evidence = "simulated" if row.data == "simulated" else "real"
    return {"evidence": evidence, "ours": row.estimate, "low": row.low, "high": row.high} | numbers


def _half_width(row: pd.Series | None, unit: float = 1) -> dict[str, Any]:
    if row is None:
        return {}
    return {"evidence": _found(row)["evidence"], "ours": (row.high - row.low) / 2 / unit}


def _signed(paper: pd.DataFrame) -> pd.DataFrame:
    """Tables 1 and 2 with a column for each model, signed so that higher is better."""
    table = paper.pivot(index=["task", "metric"], columns="model", values="estimate")
    metric = table.index.get_level_values("metric")
    table.loc[metric.isin(LOWER_IS_BETTER)] *= -1
    table.loc[metric == "line_slope"] = -(table.loc[metric == "line_slope"] - 1).abs()
    return table


def _arithmetic(paper: pd.DataFrame) -> Iterator[Test]:
    table, rivals = _signed(paper), list(BASELINES)
    first = table.drop(["line_slope", "line_intercept"], level="metric")
    yield "all-metrics", within(0), {"ours": (first.idxmax(axis=1) == "dr-agent").sum()}
    gains = 100 * (first["dr-agent"] / first[rivals].max(axis=1) - 1)
    for name in (
        "auprc",
        "decompensation",
        "decompensation-min-re-p",
        "length-of-stay",
        "phenotyping",
    ):
        yield f"gain-{name}", within(0.5), {"ours": gains[LEADS[name]]}
    wins = first[rivals].idxmax(axis=1).isin(["dipole", "sand"]).sum()
    yield "best-baselines", above(len(first) / 2), {"ours": wins}
    wins = (table.xs("line_slope", level="metric").idxmax(axis=1) == "dr-agent").sum()
    yield "nearest-slope", within(0), {"ours": wins}
    cells = paper.query("task == 'mortality' and metric == 'auroc'").set_index("model")
    agent, rival = cells.loc["dr-agent"], cells.loc[cells.estimate[rivals].idxmax()]
    gaps = {"low": agent.low - rival.high, "high": agent.high - rival.low}
    yield "intervals-apart", above(0), {"ours": agent.estimate - rival.estimate} | gaps
    yield "table-3", NARROWER, {"ours": published("icu_skips").sd.min() / uniform_skip(10)[1]}


def _performance(results: pd.DataFrame, paper: pd.DataFrame) -> Iterator[Test]:
    table = _signed(paper)
    lead = table["dr-agent"] - table[list(BASELINES)].max(axis=1)
    for name, (task, metric) in LEADS.items():
        row = smallest(results, f"{metric}_lead", BASELINES, task)
        yield (
            f"lead-{name}",
            above(0),
            _found(row, published=lead.get((task, metric), float("nan"))),
        )
    theirs = table.loc["mortality", "auroc"]
    row = smallest(results, "auroc", task="mortality")
    yield "auroc", covers(), _found(row, published=theirs["dr-agent"])
    row = smallest(results, "auroc_lead", ["lr", "mlp"], "mortality")
    gap = theirs["dr-agent"] - theirs[["lr", "mlp"]].max()
    yield "summaries-trail", above(0), _found(row, published=gap)
    yield "trees", above(0), _found(smallest(results, "auroc_lead", ["xgboost"], "mortality"))
    row = smallest(results, "slope_error_lead", BASELINES, "mortality")
    yield "best-calibrated", above(0), _found(row)


def _mechanism(results: pd.DataFrame) -> Iterator[Test]:
    for name, variants in {**PARTS, "mixing-rule": ["paper-mix"]}.items():
        row = smallest(results, "auroc_lead", [f"dr-agent/{v}" for v in variants], "mortality")
        yield name, above(0, MARGIN) if name in PARTS else ALIKE, _found(row)
    headline = "|".join(f"{metrics[0]}_lead" for metrics in METRICS.values())
    row = smallest(results, headline, [INSTANT])
    # The margin is in units of AUROC, and says nothing about kappa.
    margin = MARGIN if row is not None and "auroc" in row.metric else 0
    yield "long-term-reward", above(0, margin), _found(row)
    row = smallest(results, ENTROPY, task="mortality")
    yield "agents-prefer", below(0.95), _found(row)
    # Table 3 is of decompensation, so that task comes first if its data is real, then its stand-in.
    hourly = pd.concat(results[results.task == task] for task in ("decompensation", "sepsis"))
    gap = published("icu_skips").set_index("agent")["mean"].diff()["history"]
    yield "history-looks-further", above(0), _found(smallest(hourly, "skip_gap"), published=gap)
    yield "agents-prefer-hourly", below(0.95), _found(smallest(hourly, ENTROPY))


def _uncertainty(results: pd.DataFrame, paper: pd.DataFrame) -> Iterator[Test]:
    slope = paper.set_index(["task", "model", "metric"]).eval("(high - low) / 2")
    theirs = round(slope["mortality", "dr-agent", "line_slope"], 4)
    ours = _half_width(smallest(results, "line_slope", task="mortality"))
    yield "slope-precision", below(2 * theirs), ours | {"published": theirs}
    ratio = {}
    if (row := smallest(results, "auroc/by row")) is not None and row.high > row.low:
        by_patient = smallest(results[results.cohort == row.cohort], "auroc", task=row.task)
        ratio = _half_width(by_patient, (row.high - row.low) / 2)
    yield "row-intervals", below(1.25), ratio
    row = smallest(results, "sampled_range/most", task="mortality")
    yield "sampled-risk", below(0.01), _found(row)


def shortfall(experiment: Experiment) -> str:
    """Why an experiment is too slight to judge the paper, or nothing if it is not."""
    stays = experiment.task.stay[experiment.test_samples()[0]]
    if experiment.protocol.epochs < Protocol.epochs:
        return f"A rehearsal gives no verdict: the paper trains for up to {Protocol.epochs} epochs."
    if len(set(experiment.cohort.patient[stays])) < FEWEST_PATIENTS:
        return f"A verdict needs at least {FEWEST_PATIENTS} test patients."
    return ""


def paper_claims(results: pd.DataFrame, withheld: str = "") -> list[dict[str, Any]]:
    """Every claim with its verdict on ``results``, unless ``withheld`` gives a reason for none."""
    paper = published("icu_results")
    measured = [*_performance(results, paper), *_mechanism(results), *_uncertainty(results, paper)]
    tests: dict[str, dict[str, Any]] = {
        name: numbers | {"rule": rule} for name, rule, numbers in measured
    }
    for name, rule, numbers in _arithmetic(paper):
        tests[name] = numbers | {"rule": rule, "evidence": "arithmetic"}
    claims = []
    for row in published("icu_claims").itertuples():
        test = {"evidence": "none", "published": row.published, **tests.get(row.name, {})}
        if test["evidence"] == "none":
            test["why"] = "This run had no data to test it." if row.name in tests else row.why
        elif test["evidence"] == "real" and withheld:
            test |= {"evidence": "none", "why": withheld}
        claims.append(claim(f"icu-{row.name}", row.claim, row.source, row.section, **test))
    return claims
