import numpy as np
import pandas as pd
import pytest

from second_opinion import crt
from second_opinion.crt.checks import on_real_data
from second_opinion.crt.checks.comparison import compare, restored_risks, stored_risks
from second_opinion.crt.data.music import read_music
from second_opinion.crt.data.readmissions import read_readmissions
from second_opinion.runtime import datasets


def test_music_has_the_published_deaths_and_no_outcome_among_its_features(data):
    groups, died, flow = read_music(data("music"))
    assert (len(died), died.sum(), flow["removed"].sum()) == (969, 122, 23)
    table = crt.Features.of(groups, died.index).table
    assert table.filter(regex="Follow-up|days_4years|Exit|Cause of death|Patient ID").empty
    assert table["ECG: PR interval (ms)"].max() < 999
    assert table["demographics and signs: Age"].max() == 90
    assert table["demographics and signs: Body Mass Index (Kg/m2)"][1] == pytest.approx(31.2)


@pytest.mark.slow
def test_each_uci_patient_counts_once(data):
    data("uci-diabetes-130")
    file = datasets.verified("uci-diabetes-130", "diabetic_data.csv")
    groups, readmitted, flow = read_readmissions(file)
    assert list(flow["remaining"][:3]) == [101_766, 17_464, 13_111]
    assert groups["diagnoses"]["428"].all()
    assert all(group.index.equals(readmitted.index) for group in groups.values())
    assert groups["labs"]["A1Cresult_None"].mean() > 0.5


def invented(n, strength):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(n, 4)))
    y = (strength * numbers[0] + rng.logistic(size=n) > 0).to_numpy(int)
    return crt.Features.of({"labs": numbers}, numbers.index), y


def test_a_study_of_noise_has_the_precision_of_chance_on_the_others():
    features, y = invented(6000, strength=0)
    study = on_real_data.paper_sized_study(features, y, size=1000, seed=0)
    assert (study["tested"], study["flagged"], study["others"]) == (200, 28, 5000)
    assert study["others_precision"] == pytest.approx(0.5, abs=0.06)
    assert study["others_auroc"] == pytest.approx(0.5, abs=0.025)


def test_the_errors_of_studies_by_hand():
    studies = pd.DataFrame(
        {"seed": [0, 1], "precision": [0.8, 0.5], "low": [0.7, 0.3], "high": [0.9, 0.7]}
    )
    means, _ = on_real_data.over_studies(studies.assign(others_precision=0.6))
    found = means.set_index("metric")["estimate"]
    assert found["precision_error"] == pytest.approx(0.05)
    assert found["precision_absolute_error"] == pytest.approx(0.15)
    assert found["interval_covers"] == 0.5


def test_a_nested_search_never_sees_the_outcomes_that_it_predicts(monkeypatch):
    features, y = invented(200, strength=2)
    split = (np.arange(150), np.arange(150, 200))
    monkeypatch.setattr(on_real_data.controls, "five_splits", lambda y, seed: [split])
    flipped = np.concatenate([y[:150], 1 - y[150:]])
    risks, _ = on_real_data.searched_risks(features, y, {"lr": "lr"}, range(1))
    again, _ = on_real_data.searched_risks(features, flipped, {"lr": "lr"}, range(1))
    pd.testing.assert_series_equal(risks, again)


def test_stored_risks_come_back_and_their_leads_are_paired():
    y = np.tile([0, 1], 50)
    patients = pd.Index([f"{7 * i:04d}" for i in range(100, 0, -1)])
    index = pd.MultiIndex.from_product(
        [range(3), [1], range(100)], names=["seed", "split", "patient"]
    )
    noise = np.random.default_rng(0).random(300)
    risks = pd.DataFrame({"perfect": (np.tile(y, 3) + noise / 2) / 2, "noise": noise}, index)
    back = restored_risks(stored_risks(risks, patients).sample(frac=1, random_state=0), patients)
    pd.testing.assert_frame_equal(back[list(risks)], risks, check_names=False)
    found = compare(y, risks, ["noise"], cohort="c", task="t")
    assert found.row(model="perfect", metric="precision")["estimate"] == 1
    lead = found.row(model="perfect", metric="auroc_less_noise")["estimate"]
    assert lead == pytest.approx(1 - found.row(model="noise", metric="auroc")["estimate"])
    fits = found.splits.query("metric == 'auroc_less_noise'")
    assert list(fits["seed"]) == [0, 1, 2] and fits["estimate"].mean() == pytest.approx(lead)
