import numpy as np
import pandas as pd
import pytest

from second_opinion.audit import Results, load_record, verify
from second_opinion.audit.record import update_record
from second_opinion.audit.results import KEYS, combine
from second_opinion.errors import InputError

from . import toy


def run(folder, claim="", scores=False):
    return verify.verify_record(folder, None, claim, scores, use_cache=True)


def another_cpu(monkeypatch):
    monkeypatch.setattr(verify, "machine", lambda: {"cpu": "second", "versions": {}})


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({}, ["new", "rival", "scores"]),
        ({"scores": True}, ["scores"]),
        ({"claim": "care-lead"}, ["new", "scores"]),
    ],
)
def test_an_untouched_record_agrees_and_only_what_is_asked_is_run(folder, options, calls):
    found = run(folder, **options)
    assert (found.differences, toy.CALLS) == ([], calls)
    assert found.equal > 10


@pytest.mark.parametrize("where", ["results", "predictions"])
def test_two_models_swapped_fail_even_with_a_matching_manifest(folder, where):
    record = load_record(folder)
    results = record.of("care")
    table = results.results if where == "results" else results.predictions["toy-death"]
    table["model"] = table["model"].map({"new": "rival", "rival": "new"})
    update_record(folder, "care", results, record.runs["care"])
    assert any("new auroc: estimate was" in line for line in run(folder, scores=True).differences)


def test_an_edited_file_and_verdict_are_named(folder):
    file = folder / "claims.csv"
    file.write_text(file.read_text().replace("replicates", "inconclusive"))
    assert run(folder, scores=True).differences == [
        "claims.csv does not match the manifest",
        "claim care-lead: verdict was inconclusive, is replicates",
    ]


def test_on_the_same_cpu_even_a_small_move_fails(folder, monkeypatch):
    monkeypatch.setitem(toy.WORLD, "signal", 1.001)
    assert any("predictions toy-death new" in line for line in run(folder).differences)


def test_another_cpu_agrees_within_the_spread_over_seeds_and_still_finds_a_fault(
    folder, monkeypatch
):
    another_cpu(monkeypatch)
    monkeypatch.setitem(toy.WORLD, "seed", 1)
    found = run(folder)
    assert (found.differences, found.within_spread) == ([], 2)
    monkeypatch.setitem(toy.WORLD, "signal", 0.5)
    assert any("new auroc: estimate was" in line for line in run(folder).differences)


def test_an_edited_verdict_fails_on_another_cpu_too(folder, monkeypatch):
    another_cpu(monkeypatch)
    record = load_record(folder)
    results = record.of("care")
    results.claims["verdict"] = "inconclusive"
    update_record(folder, "care", results, record.runs["care"])
    assert run(folder).differences == ["claim care-lead: verdict was inconclusive, is replicates"]


def recorded(rng, models, seeds=3, luck=0.004):
    """Each model on five splits, which differ far more than seeds do."""
    cells = pd.MultiIndex.from_product([models, range(5), range(seeds)])
    splits = cells.to_frame(index=False, name=["model", "split", "seed"])
    splits = splits.assign(cohort="c", task="t", metric="m")
    splits["estimate"] = splits["split"] / 100 + luck * rng.normal(size=len(splits))
    results = splits.groupby(KEYS, as_index=False)["estimate"].mean()
    return Results(results.assign(low=np.nan, high=np.nan), splits)


def test_allowances_hold_for_new_seeds_and_are_not_much_wider():
    rng = np.random.default_rng(0)
    old, new = (recorded(rng, range(200)) for _ in range(2))
    allowed = verify.allowances(old).to_numpy()
    assert (abs(new.results["estimate"] - old.results["estimate"]) < allowed).all()
    ratio = allowed / (0.004 * np.sqrt(2 / 15))
    assert 3.7 < ratio.min() <= np.median(ratio) < 4.3


def test_a_model_with_one_seed_is_still_held_to_something():
    rng = np.random.default_rng(0)
    seeded = recorded(rng, list("abcdefgh"))
    erratic = recorded(rng, ["erratic"], seeds=1, luck=0.1)
    single = pd.DataFrame(
        [
            ("borrows", "m/men", 0.499, 0.501),
            ("wide", "m", 0.3, 0.7),
            ("unknown", "other", np.nan, np.nan),
        ],
        columns=["model", "metric", "low", "high"],
    ).assign(cohort="c", task="another", estimate=0.5)
    allowed = verify.allowances(combine([seeded, erratic, Results(single)]))
    allowed = allowed.droplevel(["cohort", "task", "metric"])
    assert allowed["erratic"] > 0.1
    assert allowed["borrows"] == pytest.approx(4 * 0.004 * np.sqrt(2), rel=0.2)
    assert allowed["wide"] == pytest.approx(0.4)
    assert np.isnan(allowed["unknown"])


def test_one_claim_is_restated_with_what_was_not_refitted(folder):
    summary = run(folder, claim="care-lead", scores=True).summary()
    assert "New wins.\nRecorded as: replicates, at 0." in summary
    assert "1 of the 2 parts" in summary
    assert "Leave out --scores" in summary
    assert "--scores" not in run(folder, claim="care-lead").summary()


def test_an_unknown_claim_is_refused_with_the_nearest(folder):
    with pytest.raises(InputError, match="Did you mean 'care-lead'"):
        run(folder, claim="care-leed")
