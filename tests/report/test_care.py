import pandas as pd

from second_opinion.report import care

TALK = "talk to the client"


def test_a_policy_table_names_the_states_and_shortens_the_measures():
    table = pd.DataFrame({"policy": ["current"], "sib": [TALK], "threat": ["seclusion"]})
    assert care.policies(table, [TALK, "seclusion"]).to_dict("records") == [
        {"policy": "current", "self-injury (sib)": "talk", "threat": "seclusion"}
    ]


def test_two_measures_never_share_a_short_name():
    table = pd.DataFrame({"va": [TALK, "talk"]})
    assert care.policies(table, [TALK, "talk"]).iloc[:, 0].tolist() == [TALK, "talk"]


def test_each_step_of_a_variant_is_shortened():
    table = pd.DataFrame({"variant": [f"(va, {TALK}, pp) (pp, {TALK}, Tau)"]})
    assert care.variants(table, [TALK])["variant"][0] == "(va, talk, pp) (pp, talk, Tau)"


def test_no_p_value_is_shown_as_zero():
    tukey = pd.DataFrame({"comparison": "sarsa minus current", "p": [0, 0.25, float("nan")]})
    shown = care.comparisons(tukey)
    assert shown["p"].tolist() == ["<0.001", "0.250", "–"]
    assert set(shown["comparison"]) == {"SARSA minus Current"}
