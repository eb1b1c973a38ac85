from collections import Counter

import pytest

from second_opinion import care
from second_opinion.care.checks import stability
from tests.care.helpers import NONE, TALK, write_log


def test_the_seed_tables_summarise_the_agents(mdp, policies):
    found = stability.seed_policies(mdp, "sarsa", care.Settings(), seeds=200)
    agents = care.learn(mdp, "sarsa", care.Settings(), agents=200)
    regrets = care.exact_return(mdp, policies["optimal"]) - care.exact_return(mdp, agents.policies)
    row = stability.regret_table(found).iloc[0]
    assert (row.estimate, row.optimal) == pytest.approx((regrets.mean(), (regrets < 1e-9).mean()))
    assert row.commonest == max(Counter(map(bytes, agents.policies)).values()) / 200


def test_only_decaying_rates_remove_the_regret(mdp):
    regrets = stability.regret_curves(mdp, care.Settings(), [50_000], seeds=10).groupby("rates")[
        "estimate"
    ]
    assert regrets.max()["decaying rates"] < 0.03 < 0.2 < regrets.min()["fixed rates"]


def test_the_reward_grid_holds_the_optimum_of_each_rescaling(mdp):
    grid = stability.advice_by_rewards(mdp, [1, 2], [0, 1]).set_index(["costs", "penalties"])
    assert grid.loc[1, 1].to_dict() == care.paper_policy() | {
        "return": pytest.approx(-1.8855, abs=1e-4)
    }
    assert grid.loc[(2, 0), "return"] == pytest.approx(1)  # free measures, and only Tau counts


def test_each_rule_is_changed_alone_and_one_that_empties_the_log_has_no_row(tmp_path):
    rows = [("a", 0, "pp", TALK), ("a", 5, "pp", NONE), ("a", 25, "va", TALK)]
    log = care.read_log(write_log(tmp_path, rows))
    table = stability.advice_by_preprocessing(log, 9, "most-frequent", 3).set_index("rule")["pp"]
    assert (table["unchanged"], table["gap of 3 days"]) == (NONE, TALK)
    assert not {"gap of 28 days", "long episodes only"} & set(table.index)
