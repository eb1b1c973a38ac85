import re

import pandas as pd
import pytest
from scipy import stats

from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.crt.checks import arithmetic
from second_opinion.crt.checks.claims import claims
from second_opinion.runtime.paths import ROOT


def test_table_2_is_recomputed_as_from_whole_counts():
    table = arithmetic.recomputed_table_2()
    for row in ("Female", "Non-Hispanic white", "Ventricular arrhythmia"):
        a, b = round(4.03 * table["reduced_benefit"][row]), round(5.87 * table["benefit"][row])
        p = stats.chi2_contingency([[a, 403 - a], [b, 587 - b]], correction=False).pvalue
        assert table["recomputed_p"][row] == pytest.approx(p, rel=0.1)
    assert table["recomputed_p"]["QRS duration (ms)"] == pytest.approx(0.38, abs=0.005)


def test_the_lvef_row_has_two_readings():
    readings = arithmetic.lvef_readings()
    assert list(readings["pooled_mean"].round(1)) == [25.6, 24.8]
    assert list(readings["AUROC"].round(2)) == [0.66, 0.58]


def test_the_test_counts_are_recovered():
    found = arithmetic.confusion_matrices().round(2)[["tp", "fp", "fn", "low", "high"]]
    assert found.to_numpy().tolist() == [[22, 6, 63, 0.6, 0.9], [22, 6, 64, 0.6, 0.9]]
    assert arithmetic.f_beta_of_few(3) == pytest.approx(1.01 * (3 / 86) / (0.01 + 3 / 86))


def judged(rows=()):
    """Each claim by its name, given rows of ``cohort, model, metric, low, high``."""
    results = pd.DataFrame(rows, columns=["cohort", "model", "metric", "low", "high"])
    results = results.assign(estimate=(results["low"] + results["high"]) / 2, recorded_as="part")
    search = pd.DataFrame({"model": ["lr", "xgboost"], "f_beta": [0.5, 0.6]})
    found = claims(Results(results, tables={"search": search}))
    return {claim.id.removeprefix("crt-"): claim for claim in found}


def test_the_paper_is_faulted_only_where_its_figures_allow_no_other_reading():
    verdicts = {name: claim.verdict for name, claim in judged().items()}
    faults = {name for name, verdict in verdicts.items() if verdict == "inconsistent"}
    assert faults == {
        "abstract-died",
        "ace-arb",
        "p-sex",
        "p-race",
        "p-arrhythmia",
        "bigram-numbers",
    }
    assert verdicts["mean-lvef"] == verdicts["p-qrs"] == "inconclusive"
    assert verdicts["f-beta-few"] == verdicts["accuracy-gain"] == "yes"


def test_no_other_cohort_gives_a_verdict_on_the_paper():
    found = judged(
        [
            ("simulated", "selected/flag-rate", "precision", 0.3, 0.5),
            ("music", "selected", "auroc_less_guideline-criteria", 0.01, 0.1),
            ("music", "selected", "precision_less_guideline-criteria", -0.02, 0.1),
            ("music", "lr", "auroc_less_xgboost", 0.01, 0.03),
        ]
    )
    assert found["precision"].verdict == found["boosting-best"].verdict == "not testable"
    assert found["boosting-best"].ours == pytest.approx(0.1)
    real = {name: claim.verdict for name, claim in found.items() if claim.evidence == "real"}
    assert real == {
        "music-whole-record": "yes",
        "music-precision": "inconclusive",
        "music-boosting": "no",
    }


def test_each_claim_is_printed_in_the_section_that_it_names():
    chapter = (ROOT / "notebooks/crt.py").read_text("utf-8")
    printed = set()
    for section in re.split(r"^# #+ ", chapter, flags=re.M)[1:]:
        anchor = "-".join(re.findall(r"\w+", section.splitlines()[0].lower().replace("'", "")))
        if f'report.verdicts(results, "{anchor}")' in section:
            printed.add(anchor)
    assert set(published("crt_claims")["section"]) <= printed
