"""The paper's Table 1, rerun: how well each model ranks patients."""

import pandas as pd

from second_opinion.audit.papers import published
from second_opinion.audit.results import Missing, Results
from second_opinion.icu.checks.protocol import PAPERS_TASKS
from second_opinion.icu.labels import RULES
from second_opinion.icu.models import MODELS
from second_opinion.icu.scoring import METRICS
from second_opinion.icu.show.names import HEADLINE, SLIGHT, Shown, find, kind_of_data, name, wide
from second_opinion.report import style
from second_opinion.report.markup import number
from second_opinion.report.page import Page, shows

RIVALS = [model for model in MODELS if model != "dr-agent"]


def beside_the_paper(
    shown: Shown, table: pd.DataFrame, caption: str, metric: str, digits: int
) -> None:
    """Show a table of models with one more column: the paper's value, if it has this task."""
    paper = published("icu_results")
    paper = paper[(paper.task == shown.task) & (paper.metric == metric)]
    if paper.empty:
        shown.page.table(table, caption)
        return
    printed = table.model.map(paper.set_index("model").estimate)
    table = table.assign(**{f"paper's {name(metric)}": [number(x, digits) for x in printed]})
    caption += (
        f" Our columns are {kind_of_data(shown.cohort)} data. The last is published, from "
        "the different patients of MIMIC-III, so its level may differ."
    )
    Page("mixed").table(table, caption)


@shows
def discrimination(results: Results, task: str) -> None:
    """Table 1's metrics for one task, and which model is highest."""
    shown = find(results, task)
    rows = shown.rows([*shown.models, "true risk"])
    table = wide(rows, METRICS[RULES[shown.task].kind])
    caption = f"{shown.title}, with 95% intervals from {shown.size}."
    beside_the_paper(shown, table, caption, shown.headline, 4)
    scores = shown.rows(shown.models, metric=shown.headline).set_index("model").estimate
    highest = style.label(str(scores.idxmax()))
    shown.page.say(f"The highest {name(shown.headline)} is that of {highest}.")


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
