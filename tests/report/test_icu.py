"""The ICU chapter shows the record where a build has no result, and never mistakes the two."""

import pandas as pd
import pytest

from second_opinion import audit
from second_opinion.report import icu


@pytest.fixture(scope="module")
def record():
    return audit.load_record()


def test_the_record_fills_in_only_real_tasks_that_were_not_rerun(record):
    rerun = [("physionet-2012", "mortality"), ("simulated", "hospital_stay")]
    assert [icu.source(rows) for rows in icu.recorded(record, rerun)] == [
        "Hospital stay on PhysioNet 2012, recorded",
        "Sepsis on PhysioNet 2019, recorded",
    ]


def test_a_recorded_estimate_is_the_mean_of_its_splits(record):
    row = icu.recorded(record)[0].set_index(["model", "metric"]).loc["gru", "auroc"]
    assert pd.Series([each for *_, each in row.by_split]).mean() == pytest.approx(row.estimate)


def test_real_results_come_before_simulated_ones_and_keep_their_badges(record):
    ours = pd.DataFrame({"model": ["gru"], "metric": "auroc", "data": "simulated"})
    bedside, simulated = icu.gather([ours, pd.DataFrame()], icu.recorded(record), "sofa")
    assert set(bedside.model) == {"sofa"}
    assert icu.badges(bedside) == {"data": "real", "recorded": True}
    assert icu.badges(simulated) == {"data": "simulated", "recorded": False}


def test_only_a_model_that_moved_hospital_has_a_loss(record):
    (moves,) = icu.gather([], icu.recorded(record), metric=".*/hospital .*")
    rows = icu.hospitals(moves)
    assert len(rows) == 8
    assert ((rows["tested at"] == rows.trained_at) == (rows["AUROC lost in the move"] == "–")).all()


def test_the_published_skips_stand_beside_a_ten_sided_die():
    (row,) = icu.skips([], audit.published("icu_skips")).to_dict("records")
    assert (row["primary"], row["fair die"]) == ("4.97 (2.83)", "5.50 (2.87)")
