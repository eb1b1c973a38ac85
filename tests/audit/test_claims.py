from math import nan

import pytest

from second_opinion.audit import above, below, claim, covers, within


@pytest.mark.parametrize(
    ("rule", "numbers", "verdict"),
    [
        (above(0), (nan, 0.02, 0.01, 0.03), "replicates"),
        (above(0), (nan, 0.01, -0.01, 0.03), "inconclusive"),
        (above(0), (nan, -0.02, -0.03, -0.01), "does not replicate"),
        (above(0, 0.005), (nan, 0.001, -0.002, 0.004), "does not replicate"),
        (above(0, 0.005), (nan, 0.001, -0.002, 0.006), "inconclusive"),
        (above(0), (nan, 0.5, nan, nan), "replicates"),
        (above(0), (nan, nan, nan, nan), "inconclusive"),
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
    assert claim("icu-x", "", "", "", evidence="real", rule=rule, **values)["verdict"] == verdict


@pytest.mark.parametrize(
    ("evidence", "verdict"),
    [("arithmetic", "consistent"), ("simulated", "not testable"), ("none", "not testable")],
)
def test_the_evidence_limits_the_verdict(evidence, verdict):
    assert (
        claim("crt-x", "", "", "", evidence=evidence, ours=1, rule=above(0))["verdict"] == verdict
    )


def test_a_rule_speaks_of_an_interval_only_if_there_is_one():
    words = "icu-a", "A", "s", "h"
    point = claim(*words, evidence="real", ours=0.99, rule=below(0.95))
    spread = claim(*words, evidence="real", ours=1, low=0.9, high=1, rule=below(0.95))
    assert (point["rule"], point["verdict"]) == (
        "Holds if ours is below 0.95.",
        "does not replicate",
    )
    assert "interval" in spread["rule"]
