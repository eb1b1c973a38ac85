from dataclasses import replace

import pytest

from second_opinion import care
from second_opinion.audit.results import Results
from second_opinion.care import show
from second_opinion.care.checks import parts
from second_opinion.errors import InputError
from second_opinion.runtime.parameters import defaults
from tests.pages import shown

LIVE = {"advice", "agreement", "diagram", "paper_flow", "timeline"}
FROM_RESULTS = sorted(set(show.__all__) - LIVE)
ON_THE_COUNTS = {"exact", "experiment", "seeds", "best-trained"}


@pytest.mark.parametrize(
    ("change", "refitted"),
    [
        ({"state_rewards": {"pp": -8}}, ON_THE_COUNTS | {"log", "long-episodes"}),
        ({"cohort": "simulated"}, ON_THE_COUNTS),
        ({"gap_days": 5.0}, {"log", "long-episodes"}),
        ({"alpha": 0.1}, {"seeds", "best-trained"}),
        ({"logs": 20}, {"intervals"}),
    ],
)
def test_a_parameter_changes_only_the_parts_that_depend_on_it(change, refitted):
    usual = {part.name: part.recipe() for part in care.STUDY.parts(defaults("care"))}
    changed = [
        part for part in care.STUDY.parts(defaults("care") | change) if not part.is_in(usual)
    ]
    assert {part.name.partition("/")[2] for part in changed} == refitted


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state_rewards": {"ppp": -8}}, "'ppp', which no incident has"),
        ({"measure_rewards": {"seclusion": "bad"}}, "measure_rewards"),
        ({"draws": 0}, "draws is 0"),
        ({"min_length": 0}, "min_length is 0"),
        ({"alpha": 2.0}, "alpha is 2"),
        ({"reduction": "last"}, "most-frequent"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_work(change, message):
    with pytest.raises(InputError, match=message):
        care.STUDY.parts(defaults("care") | change)


@pytest.mark.parametrize("change", [{"state_rewards": {"pp": -8}}, {"cohort": "simulated"}])
def test_a_changed_run_has_its_own_numbers_and_no_verdict(small_record, monkeypatch, change):
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(small_record))
    monkeypatch.setattr(parts, "BUDGETS", (100, 300))
    mine = care.STUDY.results(**change)
    assert set(mine.claims["verdict"]) == {"no verdict"}
    keys = {"model": "current", "metric": "exact_return"}
    assert mine.recorded.row(**keys).estimate == pytest.approx(-1.8855, abs=1e-4)
    assert abs(mine.row(**keys).estimate + 1.8855) > 0.01
    kind = care.STUDY.cohorts[mine.parameters["cohort"]]
    assert shown(show.fixed_policies, mine).select_one(".so-badge")["data-source"] == kind


def test_a_log_without_long_episodes_leaves_that_analysis_out():
    assert not parts.long_episodes({}, {}, min_length=500, effort={}, seed=0).tables


@pytest.mark.parametrize("name", FROM_RESULTS)
def test_everything_is_shown_from_the_record_or_said_to_be_missing(results, name):
    page = shown(getattr(show, name), results)
    assert page.text and not page.select(".so-missing")
    assert "nan" not in page.text.split()
    assert shown(getattr(show, name), Results(parameters=results.parameters)).select(".so-missing")


def test_the_answer_needs_no_table(results):
    page = shown(show.answer, replace(results, tables={}))
    assert "current practice" in page.text and not page.select(".so-missing")


def test_the_summary_calls_usual_only_what_the_counts_report_most(results):
    page = shown(show.briefing, results)
    [row] = [row for row in page.select("tr") if "self-injury" in row.text]
    assert [cell.text for cell in row.select("td")[1:3]] == ["talk", "no measure"]
    assert "1,048" in page.text and "1,146" in page.text


def test_an_edited_listing_is_said_to_differ():
    assert "differ on 1 of 2" in shown(show.agreement, [1, 2], [1, 2.001], "values").text
    assert "agree on all 2" in shown(show.agreement, [1, 2], [1, 2], "values").text
