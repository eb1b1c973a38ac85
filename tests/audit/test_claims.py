from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.audit import (
    Claim,
    above,
    alike,
    beats,
    below,
    covers,
    undecided,
    within,
    wording,
)


def claim(evidence="real", asked_by="paper", **fields):
    return Claim("icu-x", "", "", "", asked_by=asked_by, evidence=evidence, **fields)


@pytest.mark.parametrize(
    ("rule", "numbers", "verdict"),
    [
        (above(0), (nan, 0.02, 0.01, 0.03), "replicates"),
        (above(0), (nan, 0.01, -0.01, 0.03), "inconclusive"),
        (above(0), (nan, -0.02, -0.03, -0.01), "does not replicate"),
        (above(0), (nan, 0.5, nan, nan), "replicates"),
        (above(0), (nan, nan, nan, nan), "inconclusive"),
        (beats(0.005), (nan, 0.001, -0.002, 0.004), "does not replicate"),
        (beats(0.005), (nan, -0.004, -0.01, 0.004), "inconclusive"),
        (alike(0.005), (nan, 0.002, 0.001, 0.004), "replicates"),
        (alike(0.005), (nan, 0.008, 0.006, 0.01), "does not replicate"),
        (undecided("One seed."), (nan, 0.02, 0.01, 0.03), "inconclusive"),
        (below(1), (nan, 0.5, 0.2, 0.9), "replicates"),
        (below(1), (nan, 1.5, 1.0, 1.9), "does not replicate"),
        (covers(), (0.86, 0.87, 0.85, 0.89), "replicates"),
        (covers(), (0.84, 0.87, 0.85, 0.89), "does not replicate"),
        (within(0.1), (0.2, 0.1 + 0.2, nan, nan), "replicates"),
        (within(0.1), (0.2, 0.31, nan, nan), "does not replicate"),
        (within(0.1), (nan, 0.31, nan, nan), "inconclusive"),
    ],
)
def test_the_rule_makes_the_verdict(rule, numbers, verdict):
    values = dict(zip(["published", "ours", "low", "high"], numbers, strict=True))
    assert claim(rule=rule, **values).verdict == verdict


@pytest.mark.parametrize(
    ("asked_by", "evidence", "verdict"),
    [
        ("paper", "arithmetic", "consistent"),
        ("paper", "simulated", "not testable"),
        ("us", "none", "not testable"),
        ("us", "real", "yes"),
    ],
)
def test_who_asks_and_the_evidence_limit_the_verdict(asked_by, evidence, verdict):
    assert claim(evidence, asked_by, ours=1, rule=above(0)).verdict == verdict


def test_a_rule_speaks_of_an_interval_only_if_there_is_one():
    point = claim(ours=0.99, rule=below(0.95))
    assert point.judge() == ("does not replicate", "Holds if ours is below 0.95.")
    assert "interval" in claim(ours=1, low=0.9, high=1, rule=below(0.95)).judge()[1]


@given(st.integers(-8, 8), st.integers(0, 8), st.integers(0, 5))
def test_a_lead_has_the_same_verdict_on_a_card_and_in_a_sentence(low, width, margin):
    verdict = claim(ours=low, low=low, high=low + width, rule=beats(margin)).verdict
    first_word = wording(low, low + width, margin).split()[0]
    assert first_word in {"replicates": ["better"], "inconclusive": ["not"]}.get(
        verdict, ["worse", "no"]
    )
