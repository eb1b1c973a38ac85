"""What the paper says and what we ask, each with its rule.

Their words are in ``data/published/care_claims.csv``. The published counts had been explored before
any of these rules was written, so none is ``prespecified``.
"""

from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.claims import Claim, Rule, above, beats, below
from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.care.checks.best_trained import READINGS
from second_opinion.care.checks.uncertainty import ESTIMATE
from second_opinion.care.data.sources import COHORTS, COUNTS
from second_opinion.care.learners import LEARNERS
from second_opinion.care.mdp import NO_MEASURE, TALK

CENTRAL = ("care-similar", "care-optimal", "care-seeds")
#: A claim's rule, numbers, rival and part, as arguments of ``Claim``.
Test = dict[str, Any]
MARGIN = 0.05  # of return in an episode
AS_GOOD = above(-MARGIN)
SURE = 0.95
PAPER_DIFFERENCES = 2  # "only two differences", in its qualitative results
PAPER_ONE_STEP = 12  # the four commonest variants of three policies
#: By the kind of evidence.
DATA_SETS = {
    "published": "the counts of Koorn et al.",
    "simulated": "simulated logs",
    "arithmetic": "the paper's figures",
}

NEARLY_ALWAYS = Rule(
    f"Holds if ours is {SURE:g} or more throughout its range; fails if {1 - SURE:.2f} or less.",
    lambda published, ours, low, high: (low >= SURE, high <= 1 - SURE),
    f"Holds if ours is {SURE:g} or more; fails if it is {1 - SURE:.2f} or less.",
)
AT_MOST = Rule(
    "Holds if our range goes no higher than the published value; fails if it lies wholly above.",
    lambda published, ours, low, high: (high <= published, low > published),
)
AT_LEAST = Rule(
    "Holds if our range goes no lower than the published value; fails if it lies wholly below.",
    lambda published, ours, low, high: (low >= published, high < published),
)


def paper_lengths() -> pd.Series:
    """What the paper's counts imply about the lengths of its episodes.

    These are the mean length of those ``dropped`` for a missing measure and of those ``kept``, and
    the share of its final episodes that have a ``single`` incident.
    """
    flow = published("care_flow", index_col="step")[["incidents", "episodes"]]
    kept = flow.loc["Every measure reported"]
    dropped = flow.loc["Complete episodes"] - kept
    final = flow.loc["No preventive measures"]
    short = final - flow.loc["Three or more incidents"]
    # A short episode has one incident or two, so its two totals fix the number of each.
    single = 2 * short["episodes"] - short["incidents"]
    return pd.Series(
        {
            "dropped": dropped["incidents"] / dropped["episodes"],
            "kept": kept["incidents"] / kept["episodes"],
            "single": single / final["episodes"],
        }
    )


def _numbers(row: pd.Series) -> Test:
    estimate, low, high = row[ESTIMATE]
    return {"ours": estimate, "low": low, "high": high}


def _spanning(readings: list[pd.Series]) -> Test:
    """The median over seeds in the first reading, and a range with the central 95% of each."""
    return {
        "ours": readings[0].median(),
        "low": min(values.quantile(0.025, "lower") for values in readings),
        "high": max(values.quantile(0.975, "higher") for values in readings),
    }


def _both_learners(results: Results, column: str) -> list[pd.Series]:
    """For each reading, each repeat's sum of ``column`` over the two best-trained agents."""
    tables = [results.table("best_trained", reading=reading) for reading in READINGS]
    return [table.groupby("seed")[column].sum() for table in tables]


def _suggests_no_measure(results: Results, learner: str, state: str) -> Test:
    """The share of repeats in which it does so, in the first reading and over both."""
    shares = []
    for reading in READINGS:
        picked = results.table("best_trained", learner=learner, reading=reading)
        shares.append((picked[state] == NO_MEASURE).mean())
    return {"rule": NEARLY_ALWAYS, "ours": shares[0], "low": min(shares), "high": max(shares)}


def _of_best_trained(results: Results) -> dict[str, Test]:
    differences = _spanning(_both_learners(results, "differences"))
    one_step = []
    for column in ("one step, observed starts", "one step, equal starts"):
        usual = results.table("current")[column].item()
        one_step += [usual + learned for learned in _both_learners(results, column)]
    tests = {
        "similar": {"rule": AT_MOST, "published": PAPER_DIFFERENCES, **differences},
        "variants": {"rule": AT_LEAST, "published": PAPER_ONE_STEP, **_spanning(one_step)},
        "q-learning-advice": _suggests_no_measure(results, "q-learning", "va"),
        "sarsa-advice": _suggests_no_measure(results, "sarsa", "sib"),
    }
    for learner in LEARNERS:
        for name, reading in zip([learner, f"{learner}-evaluated"], READINGS, strict=True):
            gain = results.row(model=f"{learner}/{reading}", metric="gain_over_current")
            tests[name] = {"rule": AS_GOOD, **_numbers(gain)}
    return tests


def _no_measure_against_talk(results: Results, state: str) -> Test:
    """Gains are recorded over the current measure, so they serve if that is one of the two."""
    none = results.table("measures", state=state, measure=NO_MEASURE).iloc[0]
    talk = results.table("measures", state=state, measure=TALK).iloc[0]
    test: Test = {"rule": beats(), "ours": none["estimate"] - talk["estimate"]}
    if none["current"] or talk["current"]:
        test["low"] = none["low"] - talk["high"]
        test["high"] = none["high"] - talk["low"]
    return test


def _tests(results: Results) -> dict[str, Test]:
    def of(model: str, metric: str) -> Test:
        return _numbers(results.row(model=model, metric=metric))

    lengths = paper_lengths()
    commonest = np.max([of(learner, "share_commonest")["ours"] for learner in LEARNERS])
    return _of_best_trained(results) | {
        "one-step": {"rule": above(0.5), **of("current", "share_one_step")},
        "optimal": {"rule": NEARLY_ALWAYS, **of("current", "chance_optimal")},
        "va-no-measure": _no_measure_against_talk(results, "va"),
        "sib-no-measure": _no_measure_against_talk(results, "sib"),
        "costs": {"rule": below(1), **of("optimal", "changes_without_costs")},
        "seeds": {"rule": above(0.5), "ours": commonest},
        "one-incident": {"rule": above(0.5), "ours": lengths["single"]},
        "missing-measures": {"rule": below(1.25), "ours": lengths["dropped"] / lengths["kept"]},
    }


def claims(results: Results) -> list[Claim]:
    """Every claim, with its numbers from ``results``."""
    cohort = results.parameters["cohort"]
    tests = _tests(results)
    found = []
    for row in published("care_claims", keep_default_na=False).to_dict("records"):
        evidence = row["evidence"]
        if evidence == "published":
            evidence = COHORTS[cohort]
        found.append(
            Claim(
                row["id"],
                row["claim"],
                row["source"],
                row["section"],
                asked_by=row["asked_by"],
                evidence=evidence,
                why=row["why"],
                measured=row["measured"],
                rival=row["rival"],
                data_set=DATA_SETS.get(evidence, ""),
                rests_on=tuple(row["rests_on"].replace(COUNTS, cohort).split()),
                **tests.get(row["id"].removeprefix("care-"), {}),
            )
        )
    return found
