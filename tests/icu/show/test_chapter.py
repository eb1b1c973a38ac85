"""What the chapter says follows from the results that it is given, whatever they are."""

import re
from dataclasses import replace

import jupytext
import numpy as np
import pandas as pd
import pytest

from second_opinion import icu
from second_opinion.audit.papers import published
from second_opinion.audit.results import Results, combine
from second_opinion.icu import show
from second_opinion.icu.checks import parts
from second_opinion.icu.models import BASELINES
from second_opinion.icu.show.names import value
from second_opinion.runtime.parameters import defaults
from second_opinion.runtime.paths import ROOT
from tests.audit.test_record import FORMAT_1
from tests.pages import shown

CELLS = jupytext.read(ROOT / "notebooks" / "icu.py", fmt="py:percent").cells


def sections():
    """The code under each heading, by the heading's anchor."""
    code, anchor = {"": ""}, ""
    for cell in CELLS:
        if cell.cell_type == "code":
            code[anchor] += f"{cell.source}\n"
            continue
        for title in re.findall("^##+ (.*)", cell.source, flags=re.MULTILINE):
            anchor = "-".join(re.findall("[a-z]+", title.lower()))
            code[anchor] = ""
    return code


def results(rows, seeds=3):
    """Results for real mortality from rows of (model, metric, estimate, low, high)."""
    frame = pd.DataFrame(rows, columns=["model", "metric", "estimate", "low", "high"])
    frame = frame.assign(cohort="physionet-2012", task="mortality", n=5000)
    fits = frame.merge(pd.DataFrame({"split": 1, "seed": range(seeds)}), how="cross")
    return Results(frame, fits, parameters=defaults("icu"))


def test_each_claims_section_shows_its_verdicts():
    code = sections()
    for section in set(published("icu_claims").section):
        assert f'report.verdicts(results, "{section}")' in code[section]


@pytest.mark.parametrize(
    ("lead", "seeds", "words"),
    [
        ((0.02, 0.01, 0.03), 3, "is better than one whose"),
        ((-0.02, -0.03, -0.01), 3, "is worse than one whose"),
        ((0.001, -0.004, 0.004), 3, "is no better (within ±0.005) than one whose"),
        ((0.001, -0.004, 0.009), 3, "is not distinguishable from one whose"),
        ((0.02, 0.01, 0.03), 2, "by dice, on too few seeds to judge"),
    ],
)
def test_the_opening_words_follow_the_interval(lead, seeds, words):
    rows = [("dr-agent", "auprc", 0.5, 0.4, 0.6), ("gru", "auprc", 0.51, 0.4, 0.6)]
    rows += [(model, "auprc_lead", 0.1, 0.05, 0.15) for model in BASELINES if model != "gru"]
    rows += [(model, "auprc_lead", -0.01, -0.03, 0.01) for model in ("gru", "dr-agent/no-skip")]
    rows += [("dr-agent/random-skip", "auprc_lead", *lead)]
    text = shown(show.findings, results(rows, seeds)).text
    assert words in text
    assert "ranks number 2 of 2" in text and "closest baseline, GRU" in text


def test_the_words_under_a_figure_name_the_leads_that_are_clear_of_zero():
    rows = [("dr-agent", "auprc", 0.5, 0.4, 0.6)]
    leads = {"lr": (0.1, 0.05, 0.15), "gru": (0.01, -0.01, 0.03), "sand": (-0.1, -0.15, -0.05)}
    for metric in ("auprc_lead", "auroc_lead"):
        rows += [(model, metric, *lead) for model, lead in leads.items()]
    text = shown(show.leads, results(rows), "mortality").text
    assert "wholly above 0 against “LR”, and wholly below 0 against “SAnD”." in text


def test_a_table_that_holds_published_values_is_not_marked_as_our_data():
    found = icu.STUDY.results()
    pages = [shown(show.skips, found), shown(show.discrimination, found, "mortality")]
    pages += [shown(show.calibration_table, found, "mortality")]
    assert {page.select_one(".so-badge")["data-source"] for page in pages} == {"mixed"}
    ours_alone = shown(show.discrimination, found, "sepsis")
    assert ours_alone.select_one(".so-badge")["data-source"] == "real"


def test_the_graded_ensemble_is_called_a_second_attempt_and_each_is_held_to_the_goals():
    first = [("dr-agent", "auprc", 0.5, 0.4, 0.6), ("ensemble", "auroc", 0.889, 0.88, 0.9)]
    first += [("ensemble", "average_precision", 0.599, 0.5, 0.7)]
    text = shown(show.ensembles, results(first)).text
    assert "“Ensemble” reaches neither" in text and "second attempt" not in text

    graded = [("auroc", 0.891, 0.88, 0.9), ("average_precision", 0.599, 0.5, 0.7)]
    graded += [("average_precision_lead", -0.01, -0.02, 0.001)]
    both = first + [("ensemble/graded", *row) for row in graded]
    text = shown(show.ensembles, results(both)).text
    assert "second attempt" in text and "more than the binary label" in text
    assert "“Ensemble, graded” reaches the goal for AUROC." in text


def test_a_record_of_format_1_shows_its_scores_and_a_sentence_for_each_missing_table(monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(FORMAT_1))
    found = icu.STUDY.results()
    calls = re.findall(r"^show\.\w+\(results.*", "".join(sections().values()), flags=re.MULTILINE)
    pages = {call: shown(exec, call, {"show": show, "results": found}) for call in calls}
    assert all(page.text for page in pages.values())
    assert len(pages["show.cohort_flow(results)"].select(".so-missing")) == 1
    score = found.row(cohort="simulated", task="mortality", model="gru", metric="auroc")
    assert f"{score.estimate:.3f}" in pages['show.discrimination(results, "mortality")'].text


@pytest.mark.slow
def test_the_sections_that_a_quick_record_lacks_are_drawn_from_a_run():
    cohort = icu.load_cohort("simulated", stays=900)
    cohort = replace(
        cohort, stays=cohort.stays.assign(hospital=np.where(cohort.patient % 2, "A", "B"))
    )
    effort = {"epochs": 2, "settings": 1, "splits": 1, "seeds": 1, "max_width": 4, "resamples": 30}
    tasks = ["mortality", "decompensation"]
    chosen = {"models": ["dr-agent"], "variants": [], "hourly_variants": ["random-skip"]}
    found = icu.rerun(cohort, tasks=tasks, all_epochs=tasks, ensembles=[], **chosen, **effort)
    moved = parts.across_hospitals("dr-agent", {}, cohort=cohort, task=tasks[1], **effort)
    found = replace(combine([found, moved]), parameters=found.parameters)

    pages = [shown(each, found) for each in (show.all_epochs, show.entropy, show.hospitals)]
    pages += [shown(show.subgroups, found), shown(show.variants, found, "sepsis")]
    assert not [gap.text for page in pages for gap in page.select(".so-missing")]
    lead = found.row(task=tasks[1], model="dr-agent/all-epochs", metric="auprc_lead")
    assert value(lead) in " ".join(pages[0].text.split())
    away = found.row(model="dr-agent/trained-at-a", metric="auroc/hospital b")
    [row] = [row.text for row in pages[2].select("tr") if "A to B" in row.text]
    assert f"{away.estimate:.3f}" in row
