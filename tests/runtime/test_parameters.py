import pytest

from second_opinion import STUDIES
from second_opinion.audit import load_study
from second_opinion.errors import InputError
from second_opinion.runtime.parameters import defaults, overrides

KNOWN = {
    "cohort": "",
    "epochs": 3,
    "gap": 9.0,
    "flag": False,
    "sizes": [1],
    "names": [],
    "rewards": {},
}


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("cohort", "007", "007"),
        ("epochs", "10", 10),
        ("gap", "7", 7.0),
        ("flag", "True", True),
        ("sizes", "1, 2", [1, 2]),
        ("sizes", "[1, 2]", [1, 2]),
        ("names", "gru,lr", ["gru", "lr"]),
        ("names", "", []),
        ("rewards", '{"va": -1}', {"va": -1}),
    ],
)
def test_a_value_takes_the_type_of_its_default(name, text, value):
    assert repr(overrides([(name, text)], KNOWN)) == repr({name: value})


@pytest.mark.parametrize(
    "pair",
    [
        ("epochs", "1.5"),
        ("gap", "nan"),
        ("flag", "maybe"),
        ("sizes", "a"),
        ("rewards", "[1]"),
        ("rewards", '{"client": null}'),
    ],
)
def test_a_value_of_another_type_is_refused(pair):
    with pytest.raises(InputError, match=f"{pair[0]} needs"):
        overrides([pair], KNOWN)


def test_a_mistyped_name_lists_the_valid_ones():
    with pytest.raises(InputError, match="Did you mean 'epochs'.*cohort, epochs, gap"):
        overrides([("epoch", "1")], KNOWN)


@pytest.mark.parametrize("study", STUDIES)
def test_the_small_parameters_keep_each_defaults_type(study):
    known = defaults(study)
    assert "cohort" in known
    assert all(type(value) is type(known[name]) for name, value in load_study(study).small.items())
