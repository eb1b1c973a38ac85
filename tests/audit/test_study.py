import pandas as pd
import pytest

from second_opinion import report
from second_opinion.audit import Missing, load_record, recording
from second_opinion.errors import InputError

from ..pages import shown
from . import toy


@pytest.mark.parametrize("given", [{}, {"noise": 1}, {"unused": 5}])
def test_parameters_that_change_no_part_give_the_record(folder, given):
    results = toy.STUDY.results(**given)
    assert (toy.CALLS, results.changed) == ([], ())
    assert results.claim("care-lead").verdict == "replicates"
    assert shown(report.notice, results).text == ""


def test_a_change_refits_what_depends_on_it_and_gives_no_verdict(folder, capsys):
    results = toy.STUDY.results(noise=9.0)
    assert toy.CALLS == ["new", "scores"]
    assert "Refitting: new, scores" in capsys.readouterr().err
    recorded = toy.STUDY.results()
    assert results.row(model="rival").estimate == recorded.row(model="rival").estimate
    assert results.claim("care-lead").ours < 0 < recorded.claim("care-lead").ours
    assert "noise is 9.0, not 1.0" in shown(report.notice, results).text
    card = shown(report.verdicts, results, "leads").text
    assert "no verdict" in card and "replicate" not in card
    assert f"The record {recorded.claim('care-lead').ours:.3f}" in card


def test_a_fresh_run_and_its_record_hold_the_same_values(folder):
    done = {}
    for part in toy.plan(toy.DEFAULTS):
        done[part.name] = part.run("care", done)
    fresh, stored = toy.STUDY.judged(done, toy.DEFAULTS), toy.STUDY.results()
    for name in ("results", "splits", "claims"):
        pd.testing.assert_frame_equal(getattr(fresh, name), getattr(stored, name), check_exact=True)
    pd.testing.assert_frame_equal(fresh.table("settings"), stored.table("settings"))
    pd.testing.assert_frame_equal(fresh.predictions["toy-death"], stored.predictions["toy-death"])


def test_one_part_is_recorded_again_with_those_that_need_it(folder):
    before = load_record(folder)
    recording.record(toy.STUDY, "full", folder, ["riv"])
    assert toy.CALLS == ["rival", "scores"]
    assert load_record(folder).results.equals(before.results)
    recording.record(toy.STUDY, "full", folder, ["claims"])
    assert toy.CALLS == ["rival", "scores"]


@pytest.mark.parametrize(
    ("given", "message"),
    [({"seed": -1}, "seed"), ({"cohort": "my.csv"}, "build a report"), ({"nois": 1}, "'nois'")],
)
def test_a_bad_parameter_is_refused_before_any_work(folder, given, message):
    with pytest.raises(InputError, match=message):
        toy.STUDY.results(**given)
    assert toy.CALLS == []


def test_a_missing_table_becomes_a_sentence(folder):
    results = toy.STUDY.results()
    with pytest.raises(Missing):
        results.table("settings", model="other")
    sentence = shown(report.shows(lambda: results.table("risk_curves"))).text
    assert sentence == "This run has no table of risk curves."
