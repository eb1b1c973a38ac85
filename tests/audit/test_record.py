import json
from dataclasses import replace

import pandas as pd
import pytest

from second_opinion import STUDIES, audit
from second_opinion.audit.claims import UNTESTABLE, VERDICTS
from second_opinion.audit.record import COLUMNS, altered_files, update_record
from second_opinion.errors import InputError
from second_opinion.runtime import jobs
from second_opinion.runtime.paths import record_dir


@pytest.fixture
def run(tmp_path, monkeypatch):
    """``run(study, ...)`` is the record of a small run, saved and read back."""

    def make(study="icu", auroc=0.85, value=-1.5, n=100, lead=0.01):
        monkeypatch.setenv("SECOND_OPINION_RUN", str(tmp_path))
        results = pd.DataFrame(
            {"metric": ["auroc", "exact_return"], "estimate": [auroc, value], "n": n}
        ).assign(cohort="simulated", task="t", model="NA", low=[0.83, None], high=[0.87, None])
        claims = [
            audit.claim(
                f"{study}-a", "A, “b”", "s", "h", evidence="real", ours=lead, rule=audit.above(0)
            )
        ]
        splits = results[:1].assign(split=1, seed=0)
        audit.save_run(study, results, claims, splits, exact=["exact_return"])
        return audit.load_record(tmp_path)

    return make


def test_recording_one_study_keeps_the_others(run, tmp_path):
    for part in (run("care"), run("icu"), run("icu", auroc=0.7)):
        update_record(tmp_path / "record", part)
    record = audit.load_record(tmp_path / "record")
    assert list(record.runs) == ["icu", "care"]
    assert record.select(metric="auroc", model="NA").estimate.tolist() == [0.7, 0.85]
    assert record.claims.claim.tolist() == ["A, “b”"] * 2
    assert altered_files(tmp_path / "record") == []


def test_an_edited_record_is_noticed_and_never_blessed_by_another_studys_run(run, tmp_path):
    update_record(folder := tmp_path / "record", run())
    file = folder / "results.csv"
    file.write_text(file.read_text().replace("0.85", "0.851"))
    assert altered_files(folder) == ["results.csv"]
    with pytest.raises(InputError, match="does not match"):
        update_record(folder, run("care"))


def test_a_folder_with_other_files_is_not_replaced(run, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "thesis.txt").touch()
    with pytest.raises(InputError):
        update_record(folder, run())
    assert (folder / "thesis.txt").exists()


def test_a_later_format_is_refused(run, tmp_path):
    run()
    file = tmp_path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        audit.load_record(tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({}, []),
        ({"auroc": 0.865, "value": -1.5000001}, []),
        ({"auroc": 0.875}, ["auroc: estimate was 0.85, is 0.875"]),
        ({"auroc": 0.9}, ["auroc: estimate", "auroc 1 0: estimate"]),
        ({"auroc": float("nan")}, ["is nan", "is nan"]),
        ({"value": -1.5001}, ["exact_return: estimate was -1.5, is -1.5001"]),
        ({"n": 101}, ["n was 100", "n was 100"]),
        ({"lead": 0}, ["icu-a: verdict was replicates"]),
    ],
)
def test_each_number_that_moved_too_far_is_named(run, change, named):
    lines = audit.differences(run(), run(**change))
    assert len(lines) == len(named)
    assert all(part in line for part, line in zip(named, lines, strict=True))


@pytest.mark.parametrize(
    ("metric", "move", "named"),
    [("calibration_intercept", 0.27, 0), ("calibration_intercept", 0.5, 1), ("auroc", 0.05, 1)],
)
def test_another_epoch_may_move_a_splits_calibration_but_not_its_auroc(metric, move, named):
    record = audit.load_record()
    tables = {name: getattr(record, name).query("study == 'icu'") for name in COLUMNS}
    first = tables["splits"].query("model == 'dr-agent' and metric == @metric").index[0]
    tables["splits"].loc[first, "estimate"] += move
    rerun = audit.Record(**tables, runs={"icu": record.runs["icu"]})
    assert len(audit.differences(record, rerun)) == named


def test_a_missing_result_is_named(run):
    record = run()
    [line] = audit.differences(record, replace(record, results=record.results[:1]))
    assert line.endswith("exact_return: only in the record")


def test_the_committed_record_is_a_whole_full_run():
    record = audit.load_record()
    assert altered_files(record_dir()) == []
    assert {study: run["profile"] for study, run in record.runs.items()} == dict.fromkeys(
        STUDIES, "full"
    )
    assert "own" not in set(record.results.cohort)
    assert len(record.claims) >= 30
    for claim in record.claims.itertuples():
        untestable = claim.evidence in UNTESTABLE
        allowed = ["not testable"] if untestable else [*VERDICTS[claim.evidence], "inconclusive"]
        assert claim.verdict in allowed


def square(x):
    return x * x


def test_a_run_counts_the_jobs_that_an_earlier_run_left_in_the_cache(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))
    counts = []
    for values in [0, 1, 1], [0, 1, 2]:
        jobs.COSTS.clear()  # as in a new process
        jobs.COMPUTED.clear()
        for x in values:
            jobs.cached(square, x=x)
        facts = run("icu").runs["icu"]
        counts.append((facts["jobs"], facts["jobs_reused"]))
    assert counts == [(2, 0), (3, 2)]
