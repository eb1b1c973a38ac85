"""The experiment grid, its scoring and its analyses, on the simulator with known answers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from second_opinion import icu
from second_opinion.errors import InputError
from second_opinion.icu import experiment, models
from second_opinion.icu.data.simulator import simulate_cohort, true_risk
from second_opinion.icu.tasks import bucket

PROTOCOL = icu.Protocol(epochs=1, splits=2, max_width=4, max_samples=200, resamples=50)
COHORT = simulate_cohort(500)


def made_up(task, cohort=COHORT, **predict):
    """A run whose models are functions of the true risk and the right answers."""
    (planned,) = icu.plan(cohort, PROTOCOL, [task])
    truth, target = true_risk(cohort, planned.task), planned.task.target
    tests = [planned.task.samples_of(split.test) for split in planned.splits]
    fits = {
        name.replace("_", "-"): [
            SimpleNamespace(test=f(truth[rows], target[rows]), parameters=1) for rows in tests
        ]
        for name, f in predict.items()
    }
    return experiment.Run(**vars(planned), fits=fits, settings={})


def indexed(results):
    return results.set_index(["model", "metric"])


def test_every_model_tries_two_settings_and_a_variant_changes_only_its_own():
    for task in models.TASK_SETTINGS:
        assert {len(models.settings_for(model, task)) for model in models.MODELS} == {2}
    first = models.settings_for("dr-agent", "mortality")[0]
    assert models.settings_for(models.UNTUNED, "mortality") == [first]
    assert models.settings_for("dr-agent/window-2", "mortality") == [first | {"window": 2}]
    assert models.settings_for("gru", "phenotyping", 16)[0]["hidden_size"] == 16


def test_each_split_keeps_the_setting_with_the_best_validation_score(monkeypatch):
    def run_jobs(function, jobs, shared, label):
        sign = {"1": 1, "2": -1}
        return [
            SimpleNamespace(score=sign[job["split"].name] * job["settings"]["learning_rate"])
            for job in jobs
        ]

    monkeypatch.setattr(experiment, "run_jobs", run_jobs)
    run = icu.run_models(icu.plan(COHORT, PROTOCOL, ["mortality"])[0], ["gru"])
    assert [each["learning_rate"] for each in run.settings["gru"]] == [0.003, 0.001]
    assert [each.score for each in run.fits["gru"]] == [0.003, -0.001]


def test_shuffling_keeps_each_parts_events_and_the_test_labels():
    (planned,) = icu.plan(COHORT, PROTOCOL, ["mortality"])
    task, split = planned.task, planned.splits[0]
    shuffled = experiment.shuffle_labels(task, split, 0).target
    for stays, same in ((split.train, False), (split.valid, False), (split.test, True)):
        rows = task.samples_of(stays)
        assert shuffled[rows].sum() == task.target[rows].sum()
        assert (shuffled[rows] == task.target[rows]).all() == same


def test_planted_lag_intervals_are_students():
    trials = pd.DataFrame({"repeat": range(3), "primary": [0.4, 0.5, 0.6]})
    (row,) = icu.planted_lag_results(trials.assign(labels="hourly", model="dr-agent")).itertuples()
    assert row.metric == "true_lag_primary/hourly"
    assert (row.low, row.high) == pytest.approx(
        ttest_1samp(trials.primary, 0).confidence_interval()
    )


def test_bad_requests_are_refused_before_any_training():
    with pytest.raises(InputError, match="epochs is 0"):
        icu.Protocol(epochs=0)
    with pytest.raises(InputError, match="no model 'lstm'"):
        models.settings_for("lstm", "mortality")
    with pytest.raises(InputError, match="one class"):
        icu.plan(replace(COHORT, stays=COHORT.stays.assign(mortality=0)), PROTOCOL, ["mortality"])


def test_scores_are_means_over_splits_and_leads_favour_the_reference():
    run = made_up("mortality", dr_agent=lambda p, y: p, gru=lambda p, y: 1 - p)
    results = icu.score(run)
    each = [
        roc_auc_score(run.task.target[run.task.samples_of(split.test)], fit.test)
        for split, fit in zip(run.splits, run.fits["dr-agent"], strict=True)
    ]
    found = indexed(results)
    assert found.estimate["dr-agent", "auroc"] == pytest.approx(np.mean(each))
    assert found.estimate["gru", "auroc_lead"] == pytest.approx(2 * np.mean(each) - 1)
    assert found.estimate["gru", "slope_error_lead"] > 0
    stays = np.union1d(*(split.test for split in run.splits))
    assert found.n["gru", "auroc"] == np.isin(run.task.stay, stays).sum()
    splits = icu.split_results(results).query("model == 'dr-agent' and metric == 'auroc'")
    assert list(splits.estimate) == pytest.approx(each)


def test_length_of_stay_forecasts_the_training_mean_of_the_likeliest_bucket():
    run = made_up("length_of_stay", dr_agent=lambda p, y: y, gru=lambda p, y: p)
    task, (split,), found = run.task, run.splits, indexed(icu.score(run)).estimate
    train, test = (task.remaining[task.samples_of(part)] for part in (split.train, split.test))
    means = pd.Series(train).groupby(bucket(train)).mean()
    assert found["dr-agent", "kappa"] == 1
    assert found["dr-agent", "mse"] == pytest.approx(np.mean((means[bucket(test)] - test) ** 2))
    guess = run.predictions("gru").argmax(axis=1)
    kappa = cohen_kappa_score(bucket(test), guess, labels=range(10), weights="linear")
    assert found["gru", "kappa"] == pytest.approx(kappa)
    assert found["gru", "mse_lead"] > 0


def test_resampling_hours_gives_narrower_intervals_than_resampling_patients():
    run = made_up("decompensation", dr_agent=lambda p, y: p)
    hours, patients = icu.intervals_by_row(run).iloc[0], indexed(icu.score(run)).iloc[0]
    assert hours.estimate == pytest.approx(patients.estimate)
    assert patients.high - patients.low > 2 * (hours.high - hours.low)


def test_subgroups_score_their_own_patients_and_leave_out_rare_ones():
    cohort = simulate_cohort(2500)
    unit = np.where(np.arange(2500) < 40, "rare", "common")
    cohort = replace(cohort, stays=cohort.stays.assign(icu_type=unit))
    run = made_up("mortality", cohort, dr_agent=lambda p, y: p)
    run = replace(run, splits=run.splits[:1], fits={"dr-agent": run.fits["dr-agent"][:1]})
    results, (samples, _) = icu.subgroups(run), run.test_samples()
    assert {"unit common", "unit rare"} & set(results.part) == {"unit common"}
    men = cohort.stays.sex.to_numpy()[run.task.stay[samples]] == "Male"
    expected = roc_auc_score(run.task.target[samples][men], run.predictions("dr-agent")[men])
    assert indexed(results).estimate["dr-agent", "auroc/sex male"] == pytest.approx(expected)


def test_bedside_scores_are_compared_on_the_stays_that_have_them():
    perfect = COHORT.stays.mortality.where(np.arange(500) % 2 == 0)
    cohort = replace(COHORT, stays=COHORT.stays.assign(sofa=perfect))
    run = made_up("mortality", cohort, dr_agent=lambda p, y: 0 * p)
    found = indexed(icu.bedside_scores(run))
    assert found.estimate["sofa", "auroc_lead"] == pytest.approx(-0.5)
    assert (
        found.n["sofa", "auroc"] == (np.unique(run.task.stay[run.test_samples()[0]]) % 2 == 0).sum()
    )


def test_private_curves_hold_no_small_count_and_private_stays_are_not_drawn():
    run = made_up("decompensation", dr_agent=lambda p, y: p)
    whole, kept = (icu.calibration_curves(run, least)["dr-agent"].events for least in (0, 11))
    assert whole.between(1, 10).any()
    assert list(kept) == list(whole[~whole.between(1, 10)])
    with pytest.raises(ValueError, match="open or simulated"):
        icu.example_stay(replace(run, cohort=replace(COHORT, data="own")))


def test_skip_measures_tell_a_die_from_a_choice():
    run = made_up("decompensation", dr_agent=lambda p, y: p)
    (fit,), n = run.fits["dr-agent"], len(run.predictions("dr-agent"))
    k = np.arange(n) % 10
    fit.skips = np.column_stack([np.full(n, 2), k + 1])
    fit.policy = np.stack([np.full((n, 10), 0.1), np.eye(10)[k]], axis=1)
    found = icu.skip_results(run).set_index("metric").estimate
    assert list(found[["entropy/primary", "responsiveness/primary"]]) == pytest.approx([1, 0])
    assert list(found[["entropy/history", "responsiveness/history"]]) == pytest.approx([0, 1], 1e-3)
    events = k[run.task.target[run.test_samples()[0], 0] == 1] + 1
    assert found["skip_gap"] == pytest.approx(events.mean() - 2)
    assert found["skip_sd/history"] == pytest.approx(events.std())
    assert icu.uniform_skip(10) == pytest.approx((5.5, np.arange(10).std()))


def test_a_model_trained_where_labels_are_reversed_loses_in_the_move():
    cohort = simulate_cohort(800)
    site = np.where(cohort.patient % 2, "A", "B")
    died = cohort.stays.mortality.where(site == "A", 1 - cohort.stays.mortality)
    cohort = replace(cohort, stays=cohort.stays.assign(hospital=site, mortality=died))
    run = made_up("mortality", cohort, xgboost=lambda p, y: p)
    found = indexed(icu.across_hospitals(run)).estimate
    assert found["xgboost/trained-at-a", "auroc/hospital a"] > 0.6
    assert found["xgboost/trained-at-a", "auroc_lead/hospital b"] > 0.2
