"""The study's parts, on its small record."""

import re

import pytest
from sklearn import metrics

from second_opinion.audit.record import load_record
from second_opinion.audit.recording import record
from second_opinion.audit.verify import Comparison, verify_study
from second_opinion.crt import STUDY, show
from second_opinion.errors import InputError
from second_opinion.runtime.parameters import defaults
from second_opinion.runtime.paths import ROOT
from tests.pages import shown


def differing(**changes):
    """The parts that a change of the chapter's parameters touches directly."""
    before = {part.name: part.recipe() for part in STUDY.parts(defaults("crt"))}
    return {part.name for part in STUDY.parts(defaults("crt") | changes) if not part.is_in(before)}


def test_a_parameter_touches_only_the_parts_that_read_it():
    assert differing(dimensions=8) == {"simulated/added-value"}
    assert differing(repeats=2) == {"simulated/spread"}
    assert differing(real_models=["lr"]) == {"music/scores"}
    assert differing(studies=5) == {"uci-diabetes-130/studies"}
    assert all(name.startswith("simulated/") for name in differing(seed=1, beta=1, notes=2))


@pytest.mark.parametrize(
    "changes", [{"beta": 0}, {"repeats": 0}, {"models": ["boosting"]}, {"real_models": ["a.py:B"]}]
)
def test_a_bad_parameter_is_refused_before_any_work(changes):
    with pytest.raises(InputError):
        STUDY.parts(defaults("crt") | changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crt") / "record"
    record(STUDY, "quick", folder)
    return folder


@pytest.mark.slow
def test_recorded_scores_are_scikit_learns_of_the_recorded_risks(folder):
    results = load_record(folder).of("crt")
    rule = results.table("test-rules", rule="flag-rate").iloc[0]
    risks = results.predictions["crt-simulated-test"].query("model == @rule.model")
    y = results.table("patients").set_index("patient_id")["y"][risks["stay_id"]]
    auroc = results.row(model="selected", metric="auroc")["estimate"]
    assert auroc == pytest.approx(metrics.roc_auc_score(y, risks["risk"]))
    precision = metrics.precision_score(y, risks["risk"] >= rule["threshold"])
    assert results.claim("crt-precision")["ours"] == pytest.approx(precision)
    assert results.row(model="cohort", metric="agreement_with_truth")["estimate"] == 1


@pytest.mark.slow
def test_a_users_classifier_joins_the_tables_and_refits_no_recorded_model(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(folder))
    manual = (ROOT / "book/own-data/models.md").read_text("utf-8")
    section = manual.partition("## A classifier for CRT")[2]
    code = re.findall("```python\n(.*?)```", section, re.S)[0]
    mine = tmp_path / "trees.py"
    leads = []
    for source in (code, code.replace("(100,", "(5,")):
        mine.write_text(source)
        results = STUDY.results(models=["lr", "xgboost", f"{mine}:Trees"])
        assert results.refitted == ("simulated/model/Trees", "simulated/comparison")
        leads.append(results.row(model="Trees", metric="auroc_less_xgboost")["estimate"])
    assert leads[0] != leads[1]
    assert set(results.claims["verdict"]) == {"no verdict"}
    assert "Trees" in shown(show.search, results).text
    assert "Trees" in shown(show.classifiers, results, "simulated").text


@pytest.mark.slow
def test_the_scores_follow_from_the_recorded_risks_and_a_swap_is_found(folder):
    record = load_record(folder)
    found = Comparison()
    verify_study(STUDY, record, found, scores=True)
    assert found.equal > 500 and not found.differences

    risks = record.predictions["crt-simulated-splits"]
    risks["model"] = risks["model"].map({"lr": "xgboost", "xgboost": "lr"})
    verify_study(STUDY, record, found, scores=True)
    assert any("xgboost auroc: estimate" in line for line in found.differences)
