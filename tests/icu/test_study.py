"""The study's plan, its parts, and what a changed parameter refits."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from second_opinion import icu
from second_opinion.audit import recording, verify
from second_opinion.audit.record import file_sums, load_record, update_record
from second_opinion.audit.results import PART
from second_opinion.audit.verify import verify_record
from second_opinion.errors import InputError
from second_opinion.icu.checks import parts
from second_opinion.icu.checks.protocol import SOURCES, parts_behind
from second_opinion.icu.labels import task_names
from second_opinion.runtime.parameters import defaults

MINE = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, n_inputs, n_static, n_outputs):
        super().__init__()
        self.layer = nn.Linear(n_inputs, n_outputs)

    def forward(self, values, static, lengths):
        return self.layer(values)
"""
#: These hold the numerical libraries to the instructions of an old CPU, which round differently.
CAPPED = {
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "OPENBLAS_CORETYPE": "Nehalem",
}


def recipes(**changes):
    return {part.name: part.recipe() for part in icu.STUDY.parts(defaults("icu") | changes)}


def retrained(**changes):
    """The parts that train and that differ from the record's."""
    usual = recipes()
    planned = icu.STUDY.parts(defaults("icu") | changes)
    return {part.name for part in planned if part.trains and usual.get(part.name) != part.recipe()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("icu") / "record"
    recording.record(icu.STUDY, "quick", folder)
    return folder


@pytest.fixture
def results(folder, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(folder))
    return load_record().of("icu")


@pytest.mark.parametrize("change", [{"window": 2}, {"mix": 0.5}, {"discount": 0.5}])
def test_dr_agents_parameters_refit_only_dr_agent(change):
    names = retrained(**change)
    assert "physionet-2012/mortality/dr-agent" in names
    assert all(name.startswith("physionet-2012/") and "/dr-agent" in name for name in names)


def test_other_parameters_refit_only_what_uses_them():
    assert "physionet-2012/mortality/dr-agent/window-2" not in retrained(window=7)
    assert {name.split("/")[-1] for name in retrained(max_samples=50_000)} == {
        "lr",
        "mlp",
        "xgboost",
    }
    assert all(name.startswith("simulated/") for name in retrained(stays=500))
    assert not retrained(models=["gru", "dr-agent/random-skip"], tasks=["mortality"]) - {
        "physionet-2019/sepsis/dr-agent/random-skip"
    }


def test_a_users_model_refits_no_recorded_one(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    names = retrained(models=["gru", f"{tmp_path}/mine.py:Mine"])
    assert names == {"physionet-2012/mortality/Mine", "physionet-2012/hospital_stay/Mine"}


def test_the_playground_needs_no_data_set():
    planned = icu.STUDY.parts(defaults("icu") | {"cohort": "simulated"})
    assert not any(part.data for part in planned)
    assert (
        recipes(cohort="simulated", splits=2)["simulated/mortality/gru"]["arguments"]["splits"] == 2
    )


def test_every_part_comes_after_those_that_it_needs():
    for cohort in SOURCES:
        seen = set()
        for part in icu.STUDY.parts(defaults("icu") | {"cohort": cohort}):
            assert set(part.needs) <= seen
            assert part.name not in seen
            seen.add(part.name)


@pytest.mark.parametrize(
    "bad",
    [
        {"models": ["lstm"]},
        {"models": ["absent.py:Mine"]},
        {"variants": ["best"]},
        {"tasks": ["sepsis"]},
        {"further_cohorts": ["eicu"]},
        {"window": 1},
        {"mix": 1.5},
        {"discount": -0.1},
        {"seeds": 0},
        {"stays": 0},
        {"lag_stays": 3},
        {"lag_repeats": 0},
        {"seed": -1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_refused_by_the_plan(bad):
    with pytest.raises(InputError):
        recipes(**bad)


@pytest.mark.parametrize(
    "name", ["simulated", "physionet-2012", "physionet-2019", "mimic-iii-demo"]
)
@pytest.mark.slow
def test_the_plan_knows_each_cohorts_shape(name, data):
    source = SOURCES[name]
    for each in source.data:
        data(each)
    cohort = icu.load_cohort(name, stays=50)
    assert (cohort.inputs.shape[1], cohort.static.shape[1]) == (source.n_inputs, source.n_static)
    assert tuple(task_names(cohort)) == source.tasks


def test_recorded_scores_are_those_of_the_recorded_predictions(results):
    stays = icu.load_cohort("simulated", stays=results.parameters["stays"]).stays
    fits = results.predictions["simulated-mortality"].merge(stays).groupby(["model", "seed"])
    auroc = fits.apply(lambda fit: roc_auc_score(fit["mortality"], fit["risk"])).unstack()
    assert auroc.shape == (6, 2)
    for model, mean in auroc.mean(axis=1).items():
        assert results.row(task="mortality", model=model, metric="auroc").estimate == pytest.approx(
            mean
        )
    lead = results.row(task="mortality", model="dr-agent/no-skip", metric="auroc_lead").estimate
    expected = (auroc.loc["dr-agent/untuned"] - auroc.loc["dr-agent/no-skip"]).mean()
    assert lead == pytest.approx(expected)


def test_leads_from_kept_resamples_equal_those_from_predictions():
    small = {"models": ["gru"], "tasks": ["decompensation"], "epochs": 1, "settings": 1}
    small |= {"hourly_variants": [], "all_epochs": [], "seeds": 2, "max_width": 4, "resamples": 200}
    cohort = icu.load_cohort("simulated", stays=200)
    ours = icu.rerun(cohort, **small).row(model="gru", metric="auroc_lead")
    protocol = icu.Protocol(epochs=1, settings=1, max_width=4, resamples=200, seeds=2)
    run = icu.run_models(icu.plan(cohort, protocol, small["tasks"])[0], ["gru", "dr-agent"])
    expected = icu.score(run).query("model == 'gru' and metric == 'auroc_lead'").iloc[0]
    columns = ["estimate", "low", "high"]
    assert list(ours[columns]) == pytest.approx(list(expected[columns]), abs=2e-5)


def test_a_claim_rests_on_the_parts_that_hold_its_number(results):
    for task, model in ("mortality", "dr-agent/no-skip"), ("decompensation", "gru"):
        behind = parts_behind(results, "simulated", task, [model])
        assert results.row(task=task, model=model, metric="auroc_lead")[PART] in behind
        assert set(behind) < set(load_record().parts("icu"))
        assert len(behind) == 3


def test_the_best_window_is_the_better_of_two_against_the_better_of_two():
    arguments = {"cohort": "simulated", "task": "mortality", "stays": 600, "splits": 1}
    experiment = parts.experiment_of(**arguments)
    tested = parts.stays_tested(experiment).assign(seed=experiment.seed(experiment.splits[0]))
    died = experiment.task.target[experiment.test_samples()[0], 0]
    noise = np.random.default_rng(0).random((4, len(died)))
    names = [*parts.BEST_WINDOWS, *parts.OTHER_WINDOWS]
    risks = (noise + np.outer([0.1, 0.6, 0.3, 0.0], died)) / 2
    stored = pd.concat(tested.assign(model=m, risk=r) for m, r in zip(names, risks, strict=True))
    earlier = parts.Results(predictions={"simulated-mortality": stored})
    found = parts.best_window(earlier, resamples=50, **arguments).row(metric="auroc_lead")
    auroc = [roc_auc_score(died, risk) for risk in risks]
    assert found.estimate == pytest.approx(max(auroc[:2]) - max(auroc[2:]))


def test_the_record_verifies_from_its_predictions(folder):
    found = verify_record(folder, "icu", "", scores=True, use_cache=False)
    assert found.equal > 500
    assert not found.differences


@pytest.mark.parametrize("columns", [["estimate", "low", "high"], ["model"]], ids=str)
def test_a_swap_of_two_models_scores_fails(folder, tmp_path, columns):
    record = load_record(folder)
    swapped = record.of("icu")
    rows = swapped.results.query("metric == 'auroc' and model in ('gru', 'lr')")
    rows = rows.sort_values("task", kind="stable")
    swapped.results.loc[rows.index, columns] = rows[columns].to_numpy()[[1, 0, 3, 2]]
    update_record(tmp_path / "record", "icu", swapped, record.runs["icu"])
    found = verify_record(tmp_path / "record", "icu", "", scores=True, use_cache=False)
    for model in "gru", "lr":
        assert any(f"mortality {model} auroc: " in line for line in found.differences)


@pytest.mark.slow
@pytest.mark.parametrize("caps", [{}, CAPPED], ids=["the same CPU", "capped vectors"])
def test_a_refit_agrees_with_an_untouched_record(folder, caps):
    command = [sys.executable, "-m", "second_opinion", "verify", "icu", "--record", folder]
    done = subprocess.run(command, env=os.environ | caps, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert bool(re.search(r"[1-9][\d,]* more lie within", done.stdout)) == bool(caps)


@pytest.mark.slow
def test_parts_side_by_side_give_the_same_record(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_WORKERS", "2")
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))
    assert sum(part.narrow for part in icu.STUDY.parts(defaults("icu") | icu.STUDY.small)) > 2
    recording.record(icu.STUDY, "quick", tmp_path / "record")
    assert file_sums(tmp_path / "record") == file_sums(folder)
    assert list(load_record(tmp_path / "record").parts("icu")) == list(
        load_record(folder).parts("icu")
    )


@pytest.mark.slow
def test_a_refit_on_another_cpu_finds_a_planted_fault(folder, monkeypatch):
    """The fault is in the code: the logistic regression's risks come out reversed."""
    monkeypatch.setattr(verify, "machine", lambda: {"cpu": "another", "versions": {}})
    right = icu.Run.predictions

    def faulty(run, model, repeat=0):
        risks = right(run, model, repeat)
        return 1 - risks if model == "lr" else risks

    monkeypatch.setattr(icu.Run, "predictions", faulty)
    differences = verify_record(folder, "icu", "", scores=False, use_cache=True).differences
    assert all(" lr " in line for line in differences)
    for task in "mortality", "decompensation":  # the second has one seed of this model
        assert any(f"{task} lr " in line for line in differences)


def test_a_variant_may_be_asked_for_as_a_model(results):
    changed = icu.STUDY.results(models=["dr-agent/random-skip"])
    for task in "mortality", "decompensation":
        assert changed.row(task=task, model="dr-agent/random-skip", metric="auroc_lead").n > 0


def test_editing_a_users_file_refits_its_model(results, tmp_path):
    scores = []
    for source in MINE, MINE.replace("layer(values)", "layer(-values)"):
        (tmp_path / "mine.py").write_text(source)
        changed = icu.STUDY.results(models=["gru", f"{tmp_path}/mine.py:Mine"])
        assert all(name.endswith("/Mine") for name in changed.refitted)
        scores.append(changed.row(task="mortality", model="Mine", metric="brier_lead").estimate)
    assert scores[0] != scores[1]
