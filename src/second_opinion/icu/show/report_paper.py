"""In a full report on MIMIC-III: the paper's tables and claims beside the published values."""

import pandas as pd

from second_opinion.audit.disclosure import Gate
from second_opinion.icu.checks.claims import FEWEST_SAMPLES
from second_opinion.icu.checks.own_data_evidence import MOST_DIGITS
from second_opinion.icu.show import names
from second_opinion.icu.show.report import TASKS, heading, intervals, page
from second_opinion.report import shows, style

NAMES = names.NAMES | {
    "kappa": "kappa",
    "line_slope": "slope",
    "line_intercept": "intercept",
    "skip_mean/primary": "primary agent, mean",
    "skip_sd/primary": "primary agent, SD",
    "skip_mean/history": "history agent, mean",
    "skip_sd/history": "history agent, SD",
}
CAPTIONS = {
    1: "Table 1 of Gao et al. (2020), {task}",
    2: "Table 2, {task}: a line through the calibration curve, which is our reading of it",
    3: "Table 3, {task}: the hours skipped before a death",
}


def answer(gate: Gate) -> None:
    """How many of the paper's claims get each verdict, if they were tested."""
    if "paper/claims" not in gate.tables:
        return
    claims = gate.tables["paper/claims"]
    verdicts = claims.loc[claims["asked_by"] == "paper", "verdict"].value_counts()
    if len(verdicts):
        tally = "; ".join(f"{verdict}, {count}" for verdict, count in verdicts.items())
        page.say(f"Verdicts on the claims that this run tests: {tally}.", lead="The paper.")


def beside_the_paper(gate: Gate) -> None:
    """The verdicts and tables, if this was the paper's cohort and the full profile."""
    if "paper/tables" not in gate.tables:
        return
    heading("Beside the paper", level=2)
    _verdicts(gate)
    cells = gate.tables["paper/tables"]
    number = cells["metric"].map(_table_number)
    if (cells["digits"] < MOST_DIGITS).any():
        page.say("min(Re, P+) is left out: with so few test patients, it would show their counts.")
    for table, caption in CAPTIONS.items():
        for task, (name, _) in TASKS.items():
            rows = cells[(number == table) & (cells["task"] == task)]
            if len(rows):
                _table(rows, caption.format(task=name.lower()))


def _table_number(metric: str) -> int:
    """Which of the paper's tables holds a metric."""
    if metric.startswith("line_"):
        return 2
    if metric.startswith("skip_"):
        return 3
    return 1


@shows
def _verdicts(gate: Gate) -> None:
    claims = gate.table("paper/claims")
    facts = claims.iloc[0]
    if facts["too_few"]:
        page.say(f"A task has under {FEWEST_SAMPLES} test patients, so no claim is decided.")
    if facts["other_effort"]:
        page.say("The training was not the full profile's, so no claim is decided.")
    captions = {
        "paper": "The paper's claims. A lead is Dr. Agent's over its closest rival.",
        "us": "Our own questions, which count neither for nor against the paper.",
    }
    for asked_by, rows in claims.groupby("asked_by"):
        table = {
            "claim": rows["claim"],
            "published": rows["published"].map("{:.4g}".format).replace("nan", "–"),
            "your data": intervals(rows.assign(estimate=rows["ours"]), facts["digits"]),
            "verdict": rows["verdict"],
        }
        page.table(pd.DataFrame(table), captions[str(asked_by)], data="mixed")


def _table(rows: pd.DataFrame, caption: str) -> None:
    digits = int(rows["digits"].iloc[0])
    table = {
        "model": rows["model"].map(style.label),
        "metric": rows["metric"].map(NAMES),
        "published": rows["published"].str.replace("-", "−"),
        "your data": intervals(rows, digits),
    }
    page.table(pd.DataFrame(table), f"{caption}.", data="mixed")
