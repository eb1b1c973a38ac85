"""Verdicts follow the numbers, by the paper's metric, and only from real data and three seeds."""

import pandas as pd
import pytest

from second_opinion.audit.claims import claims_table
from second_opinion.audit.results import Results
from second_opinion.icu.checks.claims import CENTRAL, claims
from second_opinion.icu.models import BASELINES

BEATEN = dict.fromkeys(BASELINES, (0.1, 0.09, 0.11))


def verdicts(found, cohort="physionet-2012", task="mortality", metric="auprc_lead", **about):
    """The claims' table, given (estimate, low, high) for each model."""
    rows = pd.DataFrame(found, index=["estimate", "low", "high"]).T.reset_index(names="model")
    rows = rows.assign(cohort=cohort, task=task, metric=metric, n=about.get("n", 5000))
    fits = pd.DataFrame(about.get("fits", [(1, 0), (1, 1), (1, 2)]), columns=["split", "seed"])
    results = Results(results=rows, splits=rows.merge(fits, how="cross"))
    return claims_table("icu", claims(results)).set_index("id")


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [
        ((0.02, 0.01, 0.03), "replicates"),
        ((0.0, -0.001, 0.001), "inconclusive"),
        ((-0.02, -0.03, -0.01), "does not replicate"),
    ],
)
def test_the_lead_is_judged_against_the_closest_baseline(lead, verdict):
    claim = verdicts(BEATEN | {"gru": lead, "xgboost": (-0.5, -0.6, -0.4)}).loc["icu-lead-auprc"]
    assert (claim.ours, claim.rival, claim.verdict) == (lead[0], "gru", verdict)
    assert claim.published == pytest.approx(0.5311 - 0.5104)


def test_a_lead_over_every_baseline_needs_every_interval_above_zero():
    found = verdicts(BEATEN | {"gru": (0.01, 0.005, 0.015), "lr": (0.03, -0.01, 0.07)})
    assert tuple(found.loc["icu-lead-auprc", ["rival", "verdict"]]) == ("lr", "inconclusive")


def test_a_missing_baseline_leaves_the_lead_untested():
    assert verdicts({"gru": BEATEN["gru"]}).verdict["icu-lead-auprc"] == "not testable"


@pytest.mark.parametrize(
    "about",
    [
        {"fits": [(1, 0), (1, 1)]},
        {"fits": [(1, 0), (2, 1), (3, 2), (4, 3), (5, 4)]},
        {"fits": []},
        {"n": 499},
    ],
)
def test_few_seeds_or_patients_give_no_decisive_verdict(about):
    claim = verdicts(BEATEN, **about).loc["icu-lead-auprc"]
    assert claim.verdict == "inconclusive"
    assert claim.rule.startswith("A verdict needs")


def test_our_control_is_answered_and_never_counted_against_the_paper():
    for high, verdict in ((0.004, "no"), (0.006, "inconclusive")):
        claim = verdicts({"dr-agent/random-skip": (0, -0.004, high)}).loc["icu-learned-skips"]
        assert (claim.asked_by, claim.verdict) == ("us", verdict)


def test_a_stand_in_task_never_judges_the_paper():
    rivals = dict.fromkeys([*BASELINES, "dr-agent/no-skip"], (-0.1, -0.2, -0.05))
    found = verdicts(rivals, cohort="physionet-2019", task="sepsis")
    assert set(found.query("evidence == 'real'").asked_by) == {"us"}
    assert found.verdict["icu-lead-sepsis"] == "no"


def test_ablations_are_judged_by_auprc_and_not_auroc():
    no_skip = {"dr-agent/no-skip": (0.02, 0.01, 0.03)}
    assert verdicts(no_skip).verdict["icu-skips-help"] == "replicates"
    assert verdicts(no_skip, metric="auroc_lead").verdict["icu-skips-help"] == "not testable"


@pytest.mark.parametrize(
    ("cohort", "verdict"), [("mimic-iii", "replicates"), ("physionet-2012", "not testable")]
)
def test_only_the_papers_cohort_can_match_its_auroc(cohort, verdict):
    found = verdicts({"dr-agent": (0.87, 0.85, 0.89)}, cohort=cohort, metric="auroc")
    assert found.verdict["icu-auroc"] == verdict


@pytest.mark.parametrize("cohort", ["simulated", "mimic-iii-demo"])
def test_neither_the_simulator_nor_the_demo_gives_a_verdict(cohort):
    found = verdicts(BEATEN, cohort=cohort)
    assert set(found.query("evidence != 'arithmetic'").verdict) == {"not testable"}


def test_arithmetic_on_the_papers_tables():
    found = verdicts(BEATEN)
    assert found.index.is_unique
    assert set(CENTRAL) <= set(found.index)
    assert tuple(found.loc["icu-all-metrics", ["ours", "verdict"]]) == (11, "inconsistent")
    assert found.ours["icu-gain-decompensation"] == pytest.approx(100 * (0.3074 / 0.2670 - 1))
    assert found.verdict["icu-nearest-slope"] == "consistent"
    assert found.low["icu-intervals-apart"] == pytest.approx(0.4955 - 0.5458)
    assert found.published["icu-best-calibrated"] == pytest.approx(0.0709 - 0.0226)
