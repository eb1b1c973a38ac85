"""The paper's Table 1, rerun: how well each model ranks patients."""

import pandas as pd

from second_opinion.audit.papers import published
from second_opinion.audit.results import Missing, Results
from second_opinion.icu.checks.protocol import PAPERS_TASKS
from second_opinion.icu.labels import RULES
from second_opinion.icu.models import MODELS
from second_opinion.icu.scoring import METRICS
from second_opinion.icu.show.names import HEADLINE, SLIGHT, find, name, wide
from second_opinion.report import style
from second_opinion.report.markup import number
from second_opinion.report.page import Page, shows

RIVALS = [model for model in MODELS if model != "dr-agent"]


def with_published(table: pd.DataFrame, task: str, metric: str, digits: int) -> pd.DataFrame:
    """A table of models with one more column: the paper's value, if it has this task."""
    paper = published("icu_results").query("task == @task and metric == @metric")
    if paper.empty:
        return table
    printed = table.model.map(paper.set_index("model").estimate)
    return table.assign(**{f"paper's {name(metric)}": [number(x, digits) for x in printed]})


@shows
def discrimination(results: Results, task: str) -> None:
    """Table 1's metrics for one task."""
    shown = find(results, task)
    rows = shown.rows([*shown.models, "true risk"])
    table = wide(rows, METRICS[RULES[shown.task].kind])
    caption = f"{shown.title}, with 95% intervals from {shown.size}."
    if shown.task in PAPERS_TASKS:
        caption += " The paper's column is from MIMIC-III, so compare the order, not the level."
    shown.page.table(with_published(table, shown.task, shown.headline, 4), caption)


def _compact(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """For each of the paper's tasks: Dr. Agent, and the best of its rivals."""
    lines = []
    for task in PAPERS_TASKS:
        metric = HEADLINE[RULES[task].kind]
        scores = rows[(rows.task == task) & (rows.metric == metric)].set_index("model").estimate
        rivals = scores.reindex(RIVALS).dropna()
        if "dr-agent" in scores and len(rivals):
            line = {"task": f"{name(task)}: {name(metric)}", "data": source}
            line["Dr. Agent"] = scores["dr-agent"]
            line["best rival"] = f"{rivals.max():.3f} {style.label(str(rivals.idxmax()))}"
            lines.append(line)
    return pd.DataFrame(lines)


@shows
def other_tasks(results: Results) -> None:
    """The paper's four tasks: as published, on the simulator, and on the MIMIC-III demo."""
    ours = results.select(cohort=SLIGHT, task=PAPERS_TASKS)
    if ours.empty:
        raise Missing("This run has neither the simulator nor the MIMIC-III demo.")
    paper = published("icu_results")
    sources = {
        "published": paper,
        "simulated": ours[ours.cohort == "simulated"],
        "real: the demo": ours[ours.cohort == "mimic-iii-demo"],
    }
    table = pd.concat(_compact(rows, source) for source, rows in sources.items())
    page = Page("mixed")
    page.table(
        table.sort_index(kind="stable").reset_index(drop=True),
        "The paper's four tasks. The simulator and the demo show that each runs, and support no "
        "ranking.",
    )
    columns = ["cohort", "task", "model", "metric", "estimate", "low", "high", "n", "events"]
    page.download(ours[columns], "four-tasks", "Every model and metric of those runs:")
    page.download(paper, "published", "The paper's Tables 1 and 2:")
