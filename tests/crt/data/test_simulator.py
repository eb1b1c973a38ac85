import json

import numpy as np
import pandas as pd
import pytest

from second_opinion import crt
from second_opinion.crt.checks.arithmetic import paper_figures, recomputed_table_2
from second_opinion.crt.checks.describe import table_2
from second_opinion.crt.checks.limits import enrichment, regression_to_the_mean
from second_opinion.crt.checks.simulation import agreement_with_truth
from second_opinion.crt.commands import check, simulate
from second_opinion.crt.data.definitions import traits
from second_opinion.runtime.paths import ROOT


@pytest.fixture(scope="module")
def population():
    return crt.simulate_patients(100_000)


def test_the_true_risks_are_the_outcomes_probabilities(population):
    for rows, risk in ((population, "risk_of_all"), (population[population["included"]], "risk")):
        bins = rows.groupby(pd.qcut(rows[risk], 5))[[risk, "reduced_benefit"]].mean()
        np.testing.assert_allclose(bins[risk], bins["reduced_benefit"], atol=0.015)


def test_the_cohort_has_the_papers_size_and_outcomes(population):
    paper, included = paper_figures(), population[population["included"]]
    assert len(included) / len(population) * paper["eligible"] == pytest.approx(990, abs=15)
    for outcome in ("died", "lvef_fell"):
        assert included[outcome].mean() == pytest.approx(paper[outcome] / 990, abs=0.02)


def test_the_limits_show_what_was_built_in(population):
    aurocs = regression_to_the_mean(population)
    assert aurocs["true"] == pytest.approx(0.5, abs=0.02) and aurocs["measured"] > 0.6
    died = enrichment(population)["died"]
    everyone = died["all recipients"]
    assert died["the cohort"] == pytest.approx(
        everyone / (everyone + 0.57 * (1 - everyone)), abs=0.01
    )


def test_ecg_findings_and_nyha_class_are_recovered(hospital, records, cohort):
    history = crt.before_implant(records, cohort)
    found, truth = (
        traits(history.tables, history.definitions),
        hospital.truth.loc[cohort.patients.index],
    )
    assert (found["Left bundle branch block"] == truth["lbbb"]).all()
    assert (found["QRS duration (ms)"] == truth["qrs"]).all()
    nyha = found["NYHA class"].dropna()
    assert len(nyha) > 100 and (nyha == truth["nyha"][nyha.index]).all()


def test_notes_are_varied_and_of_the_papers_length(hospital):
    notes = hospital.tables["notes"].query("type == 'consult'")["text"]
    assert notes.is_unique and 180 < notes.str.split().str.len().mean() < 220


def test_a_seed_fixes_the_tables():
    first, same, other = (crt.simulate_hospital(30, seed=seed).tables for seed in (1, 1, 2))
    assert all(first[name].equals(same[name]) for name in first)
    assert not first["notes"].equals(other["notes"])


@pytest.mark.slow
def test_the_written_example_gives_the_truth_and_resembles_table_2(tmp_path):
    assert {path.stem for path in simulate(tmp_path)} >= {"patients", "notes", "ccs", "definitions"}
    truth = crt.simulate_patients().query("included")
    outcomes = truth[["reduced_benefit", "died", "lvef_fell"]].sum()
    counts = check(tmp_path)[0]
    assert counts == {"eligible": 2641, "included": len(truth), **outcomes}
    assert json.dumps(counts, indent=2) in (ROOT / "book/own-data/crt.md").read_text("utf-8")
    records = crt.with_findings(crt.read_records(tmp_path))
    cohort = crt.build_cohort(records)
    assert agreement_with_truth(cohort.patients, truth) == 1
    own = traits(crt.before_implant(records, cohort).tables, records.definitions)
    ours, paper = table_2(own, truth["reduced_benefit"].to_numpy()), recomputed_table_2()
    gaps = (ours["all"] - paper["all"])[paper.index].abs()
    assert (gaps < (0.15 * paper["sd"]).fillna(5)).all()
