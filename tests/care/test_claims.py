import re

import pandas as pd
import pytest

from second_opinion import care
from second_opinion.runtime.paths import ROOT


@pytest.fixture(scope="module")
def claims(mdp, policies, experiment):
    draws = care.posterior(mdp, 1000)
    gains = care.policy_values(mdp, draws, experiment.policies, "current")
    found = care.seed_policies(mdp, care.Settings(), 100)
    measures = care.measure_values(mdp, draws, policies["current"])
    return pd.DataFrame(care.paper_claims(experiment, found, gains, measures)).set_index("id")


def test_claims_carry_the_independently_known_numbers(claims):
    known = {
        "care-current": 3,
        "care-costs": 3,
        "care-one-incident": 4915 / 7812,
        "care-missing-measures": (4384 / 787) / (15_464 / 8013),
    }
    assert claims["ours"][list(known)].to_dict() == pytest.approx(known)
    bounded = claims.dropna(subset="low")
    assert bounded["ours"].between(bounded["low"], bounded["high"]).all()
    assert claims["verdict"][
        ["care-sib-no-measure", "care-va-no-measure", "care-confounding"]
    ].tolist() == [
        "replicates",
        "inconclusive",
        "not testable",
    ]


def test_every_claim_points_to_a_heading(claims):
    headings = re.findall(r"^# #+ (.*)", (ROOT / "notebooks" / "care.py").read_text("utf-8"), re.M)
    slugs = {"-".join(re.findall("[a-z0-9]+", heading.lower())) for heading in headings}
    assert len(claims) >= 10 and set(claims["section"]) <= slugs
