"""The checks that the paper lacks, on the simulator with known answers."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from second_opinion import icu
from second_opinion.icu.checks import controls, description, skips
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.training import Skips
from tests.icu.runs import COHORT, indexed, made_up


def test_resampling_hours_gives_narrower_intervals_than_resampling_patients():
    run = made_up("decompensation", dr_agent=lambda p, y: p)
    hours, patients = controls.intervals_by_row(run, run.predictions("dr-agent")).itertuples()
    assert hours.estimate == pytest.approx(patients.estimate)
    assert patients.high - patients.low > 2 * (hours.high - hours.low)


def test_subgroups_score_their_own_patients_and_leave_out_rare_ones():
    cohort = simulate_cohort(2500)
    unit = np.where(np.arange(2500) < 40, "rare", "common")
    cohort = replace(cohort, stays=cohort.stays.assign(icu_type=unit))
    run = made_up("mortality", cohort, dr_agent=lambda p, y: p)
    run = replace(run, splits=run.splits[:1], fits={"dr-agent": run.fits["dr-agent"][:1]})
    results = icu.subgroups(run, {"dr-agent": run.predictions("dr-agent")})
    samples, _ = run.test_samples()
    assert {"unit common", "unit rare"} & set(results.part) == {"unit common"}
    men = cohort.stays.sex.to_numpy()[run.task.stay[samples]] == "Male"
    expected = roc_auc_score(run.task.target[samples][men], run.predictions("dr-agent")[men])
    assert indexed(results).estimate["dr-agent", "auroc/sex male"] == pytest.approx(expected)


def test_bedside_scores_are_compared_on_the_stays_that_have_them():
    perfect = COHORT.stays.mortality.where(np.arange(500) % 2 == 0)
    cohort = replace(COHORT, stays=COHORT.stays.assign(sofa=perfect))
    run = made_up("mortality", cohort, dr_agent=lambda p, y: 0 * p)
    found = indexed(controls.bedside_scores(run, run.predictions("dr-agent")))
    assert found.estimate["sofa", "auroc_lead"] == pytest.approx(-0.5)
    assert (
        found.n["sofa", "auroc"] == (np.unique(run.task.stay[run.test_samples()[0]]) % 2 == 0).sum()
    )


def test_a_private_stay_is_never_drawn():
    run = made_up("mortality", replace(COHORT, data="own"))
    with pytest.raises(ValueError, match="open or simulated"):
        description.example_stay(run)


def test_skip_measures_tell_a_die_from_a_choice():
    run = made_up("decompensation", dr_agent=lambda p, y: p)
    n = len(run.predictions("dr-agent"))
    k = np.arange(n) % 10
    drawn = np.column_stack([np.full(n, 2), k + 1])
    policy = np.stack([np.full((n, 10), 0.1), np.eye(10)[k]], axis=1)
    fit = replace(run.fits["dr-agent"][0][0], skips=Skips(drawn, policy, np.arange(n), 0 * k))
    run = replace(run, fits={"dr-agent": [[fit]]})
    found = icu.skip_results(run).set_index("metric").estimate
    assert list(found[["entropy/primary", "responsiveness/primary"]]) == pytest.approx(
        [1, 0], abs=1e-6
    )
    assert list(found[["entropy/history", "responsiveness/history"]]) == pytest.approx([0, 1], 1e-3)
    events = k[run.task.target[run.test_samples()[0], 0] == 1] + 1
    assert found["skip_gap"] == pytest.approx(events.mean() - 2)
    assert found["skip_sd/history"] == pytest.approx(events.std())
    assert skips.uniform_skip(10) == pytest.approx((5.5, np.arange(10).std()))


def test_a_model_trained_where_labels_are_reversed_loses_in_the_move():
    cohort = simulate_cohort(800)
    site = np.where(cohort.patient % 2, "A", "B")
    died = cohort.stays.mortality.where(site == "A", 1 - cohort.stays.mortality)
    cohort = replace(cohort, stays=cohort.stays.assign(hospital=site, mortality=died))
    run = made_up("mortality", cohort, xgboost=lambda p, y: p)
    found = indexed(
        controls.across_hospitals(run, "xgboost", icu.MODELS["xgboost"].untuned())
    ).estimate
    assert found["xgboost/trained-at-a", "auroc/hospital a"] > 0.6
    assert found["xgboost/trained-at-a", "auroc_lead/hospital b"] > 0.2
