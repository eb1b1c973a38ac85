"""On MIMIC-III, the paper's own cohort: its tables and claims beside the published values."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from second_opinion.audit.disclosure import Gate
from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.icu.checks import own_data_evidence as evidence
from second_opinion.icu.checks.claims import FEWEST_SAMPLES, LEADS, PAPERS_COHORT
from second_opinion.icu.experiment import Experiment, Protocol
from second_opinion.icu.study import rerun


def release(
    gate: Gate, experiments: Sequence[Experiment], models: Sequence[str], papers: Protocol
) -> None:
    """Run the book's study on the cohort. Fits that the report has made come from the cache.

    A verdict needs the ``papers`` protocol, and enough test patients in every task.
    """
    protocol = experiments[0].protocol
    tasks = [experiment.task.name for experiment in experiments]
    results = rerun(
        replace(experiments[0].cohort, name=PAPERS_COHORT),
        tasks=tasks,
        seeded_tasks=tasks,
        models=list(models),
        hourly_variants=[],
        all_epochs=[],
        ensembles=[],
        **asdict(protocol),
    )
    sizes = pd.DataFrame([_size(experiment) for experiment in experiments])
    digits = int(sizes.pop("digits").min())
    cells = _beside(results).merge(sizes).assign(digits=digits)
    claims = results.claims[results.claims["evidence"] == "real"]
    if digits < evidence.MOST_DIGITS:
        # min(Re, P+) is one count of patients over another; in a small test set it shows both.
        shares = [f"icu-{name}" for name, (_, metric) in LEADS.items() if metric == "min_re_p"]
        cells = cells[cells["metric"] != "min_re_p"]
        claims = claims[~claims["id"].isin(shares)]
    gate.release("paper/tables", cells, evidence.SIDES, digits=digits, settings=["digits"])

    too_few = bool(sizes["patients"].min() < FEWEST_SAMPLES)
    other_effort = replace(protocol, seed=papers.seed) != papers
    claims = claims[["claim", "asked_by", "published", "ours", "low", "high", "verdict"]]
    if too_few or other_effort:
        claims["verdict"] = "inconclusive"
    facts = {"patients": int(sizes["patients"].min())}
    facts |= {"too_few": too_few, "other_effort": other_effort, "digits": digits}
    gate.release(
        "paper/claims",
        claims.assign(**facts),
        "patients",
        digits=digits,
        settings=["published", "digits"],
    )


def _size(experiment: Experiment) -> dict[str, object]:
    cohort, task = experiment.cohort, experiment.task
    samples = task.samples_of(experiment.splits[0].test)
    digits = evidence.digits(cohort, task, samples)
    return {"task": task.name, "digits": digits, **evidence.people(cohort, task, samples)}


def _beside(results: Results) -> pd.DataFrame:
    """Each cell of Tables 1 to 3 that was rerun. The paper's value is text, so keeps its digits."""
    skips = published("icu_skips").melt("agent", ["mean", "sd"], value_name="estimate")
    skips["metric"] = "skip_" + skips["variable"] + "/" + skips["agent"]
    skips = skips.assign(task="decompensation", model="dr-agent")
    keys = ["task", "model", "metric"]
    theirs = pd.concat([published("icu_results"), skips])
    theirs = theirs[keys].assign(published=theirs["estimate"].map("{:g}".format))
    return theirs.merge(results.results[[*keys, *evidence.INTERVAL]])
