import re
from dataclasses import replace

import pandas as pd
import pytest

from second_opinion import care
from second_opinion.runtime.paths import ROOT


def test_claims_carry_the_independently_known_numbers(results):
    claims = results.claims.set_index("id")
    known = {
        "care-costs": 3,
        "care-one-incident": 4915 / 7812,
        "care-missing-measures": (4384 / 787) / (15_464 / 8013),
    }
    assert claims["ours"][list(known)].to_dict() == pytest.approx(known)
    assert claims["ours"]["care-optimal"] == pytest.approx(0.75, abs=0.1)
    bounded = claims.dropna(subset="low")
    assert bounded["ours"].between(bounded["low"], bounded["high"]).all()
    assert claims["verdict"]["care-sib-no-measure"] == "yes"
    assert claims["verdict"]["care-va-no-measure"] == "inconclusive"


def test_only_what_the_paper_says_and_our_data_can_test_is_judged_against_it(results):
    claims = results.claims.set_index("id")
    assert set(claims["asked_by"][["care-seeds", "care-q-learning", "care-costs"]]) == {"us"}
    assert set(claims["verdict"][["care-current", "care-anova"]]) == {"not testable"}
    assert (claims["claim"].str.endswith("?") == (claims["asked_by"] == "us")).all()


@pytest.mark.parametrize(
    ("by_training", "by_evaluation", "verdict"),
    [
        ([1, 1, 0, 1], [0, 0, 0, 0], "replicates"),
        ([1, 1, 0, 2], [0, 0, 0, 0], "inconclusive"),  # one seed differs
        ([2, 2, 3, 2], [0, 0, 0, 0], "inconclusive"),  # one reading differs
        ([2, 2, 3, 2], [2, 2, 2, 2], "does not replicate"),
    ],
)
def test_a_verdict_holds_across_seeds_and_readings(results, by_training, by_evaluation, verdict):
    each_learner = by_training + by_evaluation
    picked = results.table("best_trained").assign(differences=each_learner * 2)
    planted = replace(results, tables=results.tables | {"best_trained": picked})
    verdicts = {claim.id: claim.verdict for claim in care.STUDY.claims(planted)}
    assert verdicts["care-similar"] == verdict


def test_every_claim_is_printed_in_its_section_and_rests_on_parts_of_the_study(results):
    chapter = (ROOT / "notebooks" / "care.py").read_text("utf-8")
    printed = set()
    for heading, text in re.findall(r"^# #+ (.*)\n((?:(?!# #).*\n)*)", chapter, re.M):
        anchor = "-".join(re.findall("[a-z0-9]+", heading.lower()))
        if f'report.verdicts(results, "{anchor}")' in text:
            printed.add(anchor)
    assert set(results.claims["section"]) <= printed
    named = pd.Series(results.claims["rests_on"]).dropna().str.split(";").explode()
    assert set(named) <= {part.name for part in care.STUDY.plan(results.parameters)}
