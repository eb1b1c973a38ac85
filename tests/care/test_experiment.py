from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.oneway import anova_oneway

from second_opinion import care
from second_opinion.care.checks.stability import anova_by_runs
from second_opinion.care.experiment import anova, commonest_variants, reward_table, tukey
from tests.care.helpers import TALK, small_mdp


def test_played_episodes_agree_with_the_exact_figures(experiment):
    table = reward_table(experiment)
    assert len(experiment.runs) == 1500
    assert ((table["estimate"] - table["exact"]).abs() < table["high"] - table["low"]).all()
    expected = experiment.variants["probability"] * 150_000
    assert ((experiment.variants["played"] - expected).abs() < 4 * expected**0.5).all()


def test_the_commonest_variants_are_those_of_a_full_listing(mdp, policies):
    policy, chances = policies["current"], []
    step = (policy[..., None] * mdp.transitions).sum(1)
    for length in range(1, 6):
        for path in product(range(4), repeat=length):
            chances.append(
                mdp.starts[path[0]] / mdp.starts.sum() * step[path, (*path[1:], 4)].prod()
            )
    found = [chance for chance, _ in commonest_variants(mdp, policy, 10)]
    assert found == pytest.approx(sorted(chances, reverse=True)[:10])


def test_a_process_may_have_fewer_than_five_variants():
    mdp = small_mdp([[[0, 1]]], [1], {"s": 0, "Tau": 1}, {"a": -3})
    means, variants = care.play(mdp, np.ones((1, 1)), runs=2)
    assert means.tolist() == [-2, -2]
    assert variants[["probability", "played"]].to_numpy().tolist() == [[1, 200]]


def test_variants_are_written_out_uncut(experiment):
    variants = experiment.variants.query("policy == 'current'")["variant"]
    assert variants.iloc[3] == f"(pp, {TALK}, pp) (pp, {TALK}, pp) (pp, {TALK}, Tau)"


def test_the_tests_agree_with_statsmodels():
    runs = pd.DataFrame(
        np.random.default_rng(0).normal([0, 0.2, 0.6], size=(50, 3)), columns=[*"abc"]
    )
    long = runs.melt()
    theirs, ours = pairwise_tukeyhsd(long["value"], long["variable"]), tukey(runs)
    assert (ours["policy"] + ours["minus"]).tolist() == ["ba", "ca", "cb"]
    expected = np.column_stack([theirs.meandiffs, theirs.confint, theirs.pvalues])
    np.testing.assert_allclose(ours[["estimate", "low", "high", "p"]], expected, atol=1e-5)
    assert anova(runs) == pytest.approx(anova_oneway(runs.T.to_numpy(), use_var="equal").pvalue)
    by_runs = anova_by_runs(runs).set_index("runs")["p"]
    assert (by_runs[10], by_runs[50]) == (anova(runs.head(10)), anova(runs))
