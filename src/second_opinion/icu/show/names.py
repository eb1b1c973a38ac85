"""How the ICU study's metrics, cohorts and results are named and printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from second_opinion.audit.claims import wording
from second_opinion.audit.results import Missing, Results, matching
from second_opinion.icu.checks.claims import FEWEST_SEEDS, seeds_behind
from second_opinion.icu.labels import RULES
from second_opinion.icu.own_models import model_name
from second_opinion.report import claims, style
from second_opinion.report.markup import interval
from second_opinion.report.page import Page

NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "min_re_p": "min(Re, P+)",
    "macro_auroc": "macro AUROC",
    "micro_auroc": "micro AUROC",
    "weighted_auroc": "weighted AUROC",
    "mse": "MSE, hours²",
    "mape": "MAPE, %",
    "brier": "Brier score",
    "calibration_slope": "logistic slope",
    "calibration_intercept": "in the large",
    "auroc_lost": "AUROC lost",
    "true_lag_primary": "primary agent",
    "true_lag_history": "history agent",
    "physionet-2012": "PhysioNet 2012",
    "physionet-2019": "PhysioNet 2019",
    "mimic-iii": "MIMIC-III",
    "mimic-iii-demo": "the MIMIC-III demo",
    "simulated": "the simulator",
    "own": "your cohort",
}
DIGITS = {"mse": 0, "mape": 1, "parameters": 0}
DIGITS |= dict.fromkeys(["calibration_slope", "calibration_intercept"], 2)
DIGITS |= dict.fromkeys(["line_slope", "line_intercept"], 2)
#: For each kind of task, the metric in which the paper states its gain.
HEADLINE = {"binary": "auprc", "multiclass": "kappa", "multilabel": "macro_auroc"}
#: The paper's task that each stand-in takes the place of.
STANDS_FOR = {"sepsis": "decompensation", "hospital_stay": "length_of_stay"}
#: The cohorts that only show that the pipeline runs, unless one is the first cohort.
SLIGHT = ("simulated", "mimic-iii-demo")
AGENT_COLOURS = {"primary": style.BLUE, "history": style.ORANGE}


def name(key: str) -> str:
    """The printed name of a metric, task or cohort."""
    if key.endswith("_lead"):
        return f"lead in {name(key.removesuffix('_lead'))}"
    return NAMES.get(key, key.replace("_", " "))


def value(row: pd.Series, digits: int = 3) -> str:
    """A row of results as its estimate and interval. A lead is printed as its claim prints it."""
    if row.metric.endswith("_lead"):
        return claims.ours({"ours": row.estimate, "low": row.low, "high": row.high})
    return interval(row.estimate, row.low, row.high, DIGITS.get(row.metric, digits))


def against(results: Results, lead: pd.Series, rival: str, margin: float = 0) -> str:
    """A lead in words, such as "better than GRU", by the rule that gives its verdict."""
    if seeds_behind(results, lead) >= FEWEST_SEEDS:
        return f"{wording(lead.low, lead.high, margin)} {rival}"
    side = "ahead of" if lead.estimate > 0 else "behind"
    return f"{side} {rival}, on too few seeds to judge"


def wide(
    rows: pd.DataFrame, metrics: Sequence[str], by: Sequence[str] = ("model",), digits: int = 3
) -> pd.DataFrame:
    """A row for each value of ``by``, in order, and a column of intervals for each metric."""
    rows = rows[rows.metric.isin(metrics)]
    if rows.empty:
        raise Missing(f"This run has no {name(metrics[0])} to show here.")
    rows = rows.assign(cell=[value(row, digits) for _, row in rows.iterrows()])
    table = rows.pivot_table("cell", list(by), "metric", "first", sort=False)
    table = table[[metric for metric in metrics if metric in table]].fillna("–")
    return table.rename(columns=name).rename_axis(columns=None).reset_index()


def kind_of_data(cohort: str) -> str:
    """The badge of a named cohort."""
    return "simulated" if cohort == "simulated" else "real"


@dataclass(frozen=True)
class Shown:
    """One task of one cohort, as the chapter shows it."""

    results: Results
    cohort: str
    task: str

    @property
    def title(self) -> str:
        """Such as "Mortality on PhysioNet 2012"."""
        return f"{name(self.task).capitalize()} on {name(self.cohort)}"

    @property
    def page(self) -> Page:
        """A page that marks this cohort's kind of data."""
        return Page(kind_of_data(self.cohort))

    @property
    def headline(self) -> str:
        """The metric in which the paper states its gain on such a task."""
        return HEADLINE[RULES[self.task].kind]

    @property
    def size(self) -> str:
        """How much was tested, such as "4,955 test stays"."""
        unit = "hours" if RULES[self.task].hourly else "stays"
        return f"{self.row('dr-agent', self.headline).n:,.0f} test {unit}"

    @property
    def models(self) -> list[str]:
        """The models of the comparison, a user's among them, in the order of the parameter."""
        asked = [*map(model_name, self.results.parameters["models"]), "dr-agent"]
        fitted = set(self.results.select(cohort=self.cohort, task=self.task).model)
        return [model for model in dict.fromkeys(asked) if model in fitted]

    def row(self, model: str, metric: str) -> pd.Series:
        """One result."""
        return self.results.row(cohort=self.cohort, task=self.task, model=model, metric=metric)

    def rows(self, models: Sequence[str], **keys: Any) -> pd.DataFrame:
        """The results of ``models``, in that order."""
        own = self.results.select(cohort=self.cohort, task=self.task, **keys)
        rows = pd.concat(matching(own, {"model": model}) for model in models)
        if rows.empty:
            raise Missing(f"This run has no such results for {name(self.task)}.")
        return rows

    def table(self, table: str, **keys: Any) -> pd.DataFrame:
        """This task's rows of a table."""
        return self.results.table(table, cohort=self.cohort, task=self.task, **keys)


def leading_cohorts(results: Results) -> list[str]:
    """The first cohort, and any further one that is large enough to rank models."""
    further = [each for each in results.parameters["further_cohorts"] if each not in SLIGHT]
    return list(dict.fromkeys([results.parameters["cohort"], *further]))


def every_task(results: Results) -> list[Shown]:
    """Each task of the ``leading_cohorts``."""
    found = []
    for cohort in leading_cohorts(results):
        tasks = set(results.select(cohort=cohort, model="dr-agent").task)
        found += [Shown(results, cohort, task) for task in RULES if task in tasks]
    if not found:
        raise Missing("This run has no results for Dr. Agent.")
    return found


def find(results: Results, task: str) -> Shown:
    """A task; or, on a cohort that has the paper's own, the task that it stands in for."""
    for shown in every_task(results):
        if shown.task in (task, STANDS_FOR.get(task)):
            return shown
    raise Missing(f"This run has no results for {name(task)}.")
