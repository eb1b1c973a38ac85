from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from second_opinion import care
from second_opinion.errors import InputError
from second_opinion.runtime.building.listings import listings
from tests.care.helpers import FORCE, NONE, PREVENT, TALK, transitions, write_log

REWARDS = care.make_rewards()
STATES = ("va", "po", "sib", "pp")
CELLS = (TALK,), (NONE,), (FORCE,), (FORCE, TALK), (PREVENT, FORCE), (PREVENT,), ()
incidents = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.integers(0, 30).map(lambda n: 3 * n),  # ties and gaps of exactly nine days are common
        st.sampled_from(STATES),
        st.sampled_from([*CELLS, *CELLS[:4], *CELLS[:4]]),
    ),
    min_size=1,
    max_size=30,
)


def as_log(rows):
    client, day, state, cell = zip(*rows, strict=True)
    codes = np.array([STATES.index(s) for s in state]), np.array([CELLS.index(c) for c in cell])
    return care.Log(
        np.array(client), np.datetime64("2015-01-01") + day, *codes, STATES, CELLS, REWARDS
    )


def plain_episodes(rows, gap, min_length):
    """The episodes by the chapter's listing."""
    found = listings("care").make_episodes(as_log(rows).frame(), REWARDS.measures, gap)
    return [steps for steps in found if len(steps) >= min_length]


@settings(max_examples=120)
@given(incidents, st.sampled_from([0, 3, 9]), st.sampled_from([1, 1, 2]))
def test_episodes_equal_the_plain_rules(rows, gap, min_length):
    expected = plain_episodes(rows, gap, min_length)
    if not expected:
        with pytest.raises(InputError, match="no episode is left"):
            care.build_episodes(as_log(rows), gap, min_length=min_length)
        return
    episodes = care.build_episodes(as_log(rows), gap, min_length=min_length)
    mdp = episodes.mdp
    assert transitions(mdp) == Counter(step for episode in expected for step in episode)
    counted = listings("care").count(expected, mdp.states, mdp.measures)
    np.testing.assert_array_equal(listings("care").chances(counted), mdp.transitions)
    assert +Counter(dict(zip(mdp.states, mdp.starts, strict=True))) == Counter(
        e[0][0] for e in expected
    )
    assert (mdp.starts == mdp.counts.sum((1, 2)) - mdp.counts.sum((0, 1))[:-1]).all()
    flow = episodes.flow.query("unit == 'incidents'")
    assert (flow["remaining"] + flow["removed"].cumsum() == len(rows)).all()
    assert flow["remaining"].iloc[-1] == len(episodes.step)
    assert episodes.flow["remaining"].iloc[-1] == len(expected)


def test_each_filter_is_counted(tmp_path):
    rows = [
        ("a", 0, "va", TALK),
        ("a", 9, "pp", f"{FORCE}; {TALK}"),  # exactly nine days: the same episode
        ("a", 18 + 1 / 86_400, "po", TALK),  # one second more: a new one
        ("a", 19, "po", ""),
        ("a", 40, "sib", PREVENT),
        ("a", 60, "sib", f"{PREVENT} | {TALK}"),
        ("a", 80, "va", TALK),
        ("b", 0, "va", TALK),
    ]
    episodes = care.build_episodes(care.read_log(write_log(tmp_path, rows)))
    assert transitions(episodes.mdp) == {
        ("va", TALK, "pp"): 1,
        ("pp", TALK, "Tau"): 1,
        ("sib", TALK, "Tau"): 1,
    }
    flow = episodes.flow.groupby("unit")
    assert flow["removed"].agg(list).to_dict() == {
        "rows": [0],
        "incidents": [0, 2, 2, 0, 1],
        "episodes": [0, 2, 1, 1],
    }
    assert episodes.flow["changed"].sum() == 2


@pytest.mark.parametrize(
    ("reduction", "kept"), [("most-frequent", TALK), ("most-severe", FORCE), ("first-listed", NONE)]
)
def test_reductions(tmp_path, reduction, kept):
    path = write_log(tmp_path, [("a", 0, "va", f"{NONE},{FORCE},{TALK}"), ("a", 20, "va", TALK)])
    assert care.build_episodes(care.read_log(path), reduction=reduction).measures == (kept,)


@pytest.mark.parametrize(
    ("day", "measure", "blamed"),
    [(5, TALK, "incomplete"), (20, "", "missing measure"), (20, PREVENT, "excluded measure")],
)
def test_an_empty_log_names_the_filter_that_emptied_it(tmp_path, day, measure, blamed):
    path = write_log(tmp_path, [("a", 0, "va", measure), ("a", day, "va", TALK)])
    with pytest.raises(InputError, match=f"incidents.csv: no episode is left.*{blamed}"):
        care.build_episodes(care.read_log(path))


@pytest.mark.parametrize("wrong", [{"gap_days": -1}, {"reduction": "last"}])
def test_impossible_rules_are_refused(wrong):
    with pytest.raises(InputError, match="gap_days.*most-severe"):
        care.build_episodes(as_log([(0, 0, "va", CELLS[0])]), **wrong)
