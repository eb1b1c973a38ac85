import re

import pandas as pd
import pytest
from scipy import stats

from second_opinion import crt
from second_opinion.runtime.paths import ROOT


def test_table_2_is_recomputed_as_from_whole_counts():
    table = crt.recomputed_table_2()
    for row in ("Female", "Non-Hispanic white", "Ventricular arrhythmia"):
        a, b = round(4.03 * table["reduced_benefit"][row]), round(5.87 * table["benefit"][row])
        p = stats.chi2_contingency([[a, 403 - a], [b, 587 - b]], correction=False).pvalue
        assert table["recomputed_p"][row] == pytest.approx(p, rel=0.1)
    assert table["recomputed_p"]["QRS duration (ms)"] == pytest.approx(0.38, abs=0.005)


def test_the_lvef_row_has_two_readings():
    readings = crt.lvef_readings()
    assert list(readings["pooled_mean"].round(1)) == [25.6, 24.8]
    assert list(readings["AUROC"].round(2)) == [0.66, 0.58]


def test_the_test_counts_are_recovered():
    found = crt.confusion_matrices().round(2)[["tp", "fp", "fn", "low", "high"]]
    assert found.to_numpy().tolist() == [[22, 6, 63, 0.6, 0.9], [22, 6, 64, 0.6, 0.9]]
    assert crt.f_beta_of_few(3) == pytest.approx(1.01 * (3 / 86) / (0.01 + 3 / 86))


def test_verdicts_follow_from_the_figures():
    claims = pd.DataFrame(crt.arithmetic_claims()).set_index("id")["verdict"]
    failing = "abstract-lvef-fell abstract-died ace-arb mean-lvef p-sex p-race p-arrhythmia p-qrs"
    expected = {f"crt-{name}" for name in [*failing.split(), "bigram-numbers"]}
    assert set(claims.index[claims != "consistent"]) == expected


def test_only_a_users_data_can_test_the_model_and_each_claim_has_its_section():
    scores = pd.DataFrame({"estimate": 0.7, "low": 0.6, "high": 0.8}, ["precision", "recall"])
    results = crt.result_rows(scores, "selected", "{}")
    assert {claim["verdict"] for claim in crt.model_claims(results)} == {"not testable"}
    own = {claim["id"]: claim["verdict"] for claim in crt.model_claims(results, simulated=False)}
    verdicts = [own[f"crt-{name}"] for name in ("precision", "recall", "accuracy")]
    assert verdicts == ["replicates", "does not replicate", "inconclusive"]
    headings = re.findall("^# #+ (.*)", (ROOT / "notebooks/crt.py").read_text("utf-8"), re.M)
    anchors = {"-".join(re.findall(r"\w+", heading.lower())) for heading in headings}
    assert {c["section"] for c in crt.arithmetic_claims() + crt.model_claims(results)} <= anchors
