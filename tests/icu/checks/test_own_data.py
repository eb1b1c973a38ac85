import base64
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from second_opinion.cli import main
from second_opinion.errors import InputError
from second_opinion.icu.checks.own_data import PROTOCOLS, analyse
from second_opinion.icu.checks.own_data_variables import swap_series, take
from second_opinion.icu.data import load_cohort
from second_opinion.icu.show import report, report_paper
from tests.icu.cohorts import cohort_of
from tests.pages import shown

MARKUP = '<script>alert("inert")</script> $\\frac$'
FAST = {"models": ["lr"], "tasks": ["mortality"], "effort": {"resamples": 50}}


def tables(seed=0, n=600, prefix="p"):
    """Stays in which ``pulse`` tells who dies, and ``noise`` tells nothing."""
    rng = np.random.default_rng(seed)
    died = rng.random(n) < 0.3
    stays = pd.DataFrame(
        {
            "stay_id": np.arange(n),
            "patient_id": [f"{prefix}{number}" for number in range(n)],
            "mortality": died.astype(int),
            "los_hours": np.where(rng.random(n) < 0.01, 20, 50),
            "sex": rng.choice(["F", "M"], n, p=[0.7, 0.3]),
            "icu_type": rng.choice(["big", "middling", "tiny"], n, p=[0.6, 0.35, 0.05]),
        }
    )
    values = {"pulse": 80 + 15 * died + rng.normal(0, 10, n), "noise": rng.normal(50, 1, n)}
    rows = pd.DataFrame(values).round(1).assign(stay_id=stays["stay_id"], hours=1)
    return stays, rows.melt(["stay_id", "hours"])


def write(folder, stays, rows):
    folder.mkdir()
    stays.to_csv(folder / "stays.csv", index=False)
    rows.to_csv(folder / "measurements.csv", index=False)
    return str(folder)


def page_of(gate):
    def whole():
        for part in (report.answer, report.flow, report.evidence, report.limits):
            part(gate)
        report_paper.beside_the_paper(gate)

    return shown(whole)


def downloads(html):
    found = re.findall(r"data:text/csv[^,]*,([^\"]*)", html)
    return [base64.b64decode(content).decode() for content in found]


def could_be(printed):
    """The least and greatest count that a printed one can stand for."""
    return (0, 10) if pd.isna(printed) else (max(11, printed - 5), printed + 4)


@pytest.mark.parametrize("seed", range(6))
def test_no_count_from_1_to_10_can_be_recovered(tmp_path, seed):
    stays, rows = tables(seed, n=400 + 90 * seed)
    gate = analyse(write(tmp_path / "in", stays, rows), export=str(tmp_path), **FAST)
    html = str(page_of(gate))
    for text in downloads(html):
        assert not re.search(r"\.\d{3}", text)
        counts = pd.read_csv(io.StringIO(text)).filter(regex="patients|remaining|removed")
        assert (counts.fillna(0) % 10 == 0).all(axis=None)

    # A group is named only if it is large, and the others cannot be found by subtraction.
    tested = stays.merge(pd.read_csv(tmp_path / "risks.csv")[["stay_id"]])
    about = gate.table("mortality/first/about").iloc[0]
    groups = gate.tables["mortality/first/subgroups"]
    for unit, fates in tested.groupby("icu_type")["mortality"]:
        assert (unit in html) == (min(fates.sum(), (1 - fates).sum()) >= 11)
    for grouping in ("Sex", "Unit"):
        for column in ("patients", "with_outcome", "without_outcome"):
            parts = groups.loc[groups["group"].str.startswith(grouping), column].map(could_be)
            least = could_be(about[column])[0] - sum(most for _, most in parts)
            most = could_be(about[column])[1] - sum(least for least, _ in parts)
            assert len(range(max(least, 0), min(most, 10) + 1)) != 1 or most <= 0

    # Each number of deaths and survivors that the rounding allows could give the printed AUROC.
    auroc = gate.table("mortality/first/scores", metric="auroc")["estimate"][0]
    (low, high), (fewest, most) = (
        could_be(about["with_outcome"]),
        could_be(about["without_outcome"]),
    )
    for pairs in np.outer(range(low, high + 1), range(fewest, most + 1)).flat:
        assert round(round(auroc * pairs) / pairs, about["digits"]) == auroc
    bands = gate.table("mortality/first/bands")
    assert bands["observed"].tolist() == (bands["events"] / bands["samples"]).round(3).tolist()


@pytest.mark.parametrize("n", [7, 120])
def test_a_small_cohort_gets_no_report(tmp_path, n):
    with pytest.raises(InputError, match="too small for a report on mortality.*11 test patients"):
        analyse(write(tmp_path / "in", *tables(n=n)), **FAST)


def test_a_small_task_is_left_out_with_a_sentence(tmp_path):
    folder = write(tmp_path / "in", *tables(n=120))
    gate = analyse(folder, models=["lr"], effort={"resamples": 20, "max_samples": 200})
    text = page_of(gate).text
    assert "Mortality. This task is left out" in text
    assert "Length of stay. To predict" in text


def test_scores_are_those_of_the_exported_risks_and_the_signal_is_found(tmp_path):
    stays, rows = tables()
    file = tmp_path / "private" / "out.csv"
    gate = analyse(write(tmp_path / "in", stays, rows), export=str(file), **FAST)
    risks = pd.read_csv(file).merge(stays, on=["stay_id", "patient_id"])
    auroc = gate.table("mortality/first/scores", metric="auroc")["estimate"][0]
    assert auroc == round(roc_auc_score(risks["mortality"], risks["risk"]), 2)
    falls = gate.table("mortality/variables").set_index("variable")
    assert falls.index[0] == "pulse"
    assert falls.loc["pulse", "low"] > 0.1 > falls.loc["noise", "high"]


def test_an_export_replaces_only_an_export(tmp_path):
    folder = write(tmp_path / "in", *tables())
    with pytest.raises(InputError, match="stays.csv exists, and is no earlier export"):
        analyse(folder, export=f"{folder}/stays.csv", **FAST)
    with pytest.raises(InputError, match="no folder that can be written to"):
        analyse(folder, export=f"{folder}/stays.csv/x", **FAST)
    for _ in range(2):
        analyse(folder, export=str(tmp_path / "out"), **FAST)


def test_a_second_cohort_meets_frozen_models(tmp_path):
    first = write(tmp_path / "first", *tables())
    stays, rows = tables(seed=1)  # the same identifiers, but other people
    rows = pd.concat([rows, rows[:50].assign(variable="albumin")])
    stays["mortality"] = 1 - stays["mortality"]
    second = write(tmp_path / "second", stays.assign(icu_type="big"), rows)
    gate = analyse(first, validate_on=second, **FAST)
    assert gate.table("mortality/second/about")["patients"][0] > 580
    assert gate.table("mortality/second/scores", metric="auroc")["estimate"][0] < 0.25
    assert "Frozen, in the second cohort" in page_of(gate).text

    gate = analyse(first, validate_on=first, **FAST)
    for table in ("about", "scores"):
        assert gate.table(f"mortality/second/{table}").equals(
            gate.table(f"mortality/first/{table}")
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, r: (s, r.replace("pulse", "heart rate")), "it has no 'pulse'"),
        (lambda s, r: (s, r.assign(value=r["value"] * 18)), "seems to have another unit"),
        (lambda s, r: (s.drop(columns="sex"), r), "the models read 'sex'"),
        (lambda s, r: (s[:15], r), "at least 11 new patients"),
    ],
)
def test_a_second_cohort_that_does_not_fit_is_refused(tmp_path, change, message):
    second = write(tmp_path / "second", *change(*tables(seed=1, prefix="q")))
    with pytest.raises(InputError, match=message):
        analyse(write(tmp_path / "first", *tables()), validate_on=second, **FAST)


def test_swapping_a_series_is_the_same_as_reading_swapped_rows():
    rng = np.random.default_rng(0)
    rows = [(*rng.integers([4, 2]), rng.random() * 9, rng.random()) for _ in range(40)]
    donor = np.array([2, 0, 3, 1])
    moved = [(list(donor).index(s) if v == 1 else s, v, hour, x) for s, v, hour, x in rows]
    swapped = swap_series(cohort_of(rows, hours=[9] * 4), 1, donor)
    expected = cohort_of(moved, hours=[9] * 4)
    np.testing.assert_array_equal(swapped.inputs, expected.inputs)
    np.testing.assert_array_equal(swapped.measurements.value, expected.measurements.value)
    np.testing.assert_array_equal(take(expected, np.array([3])).inputs, expected.inputs[27:])


@pytest.mark.slow
def test_the_command_writes_a_report_with_nothing_private(tmp_path):
    stays, rows = tables()
    start = pd.Timestamp("2031-07-19 08:15")
    stays = stays.assign(intime=start, remarks="Lives at Thistlewood")
    stays["icu_type"] = stays["icu_type"].replace({"big": MARKUP, "tiny": "Quenneville annexe"})
    stays["patient_id"] = "Marchbanks-" + stays["patient_id"]
    rows = rows.drop(columns="hours").assign(time=start + pd.Timedelta(hours=1))
    rows = pd.concat([rows.replace("pulse", MARKUP), rows[:3].assign(variable="zebulon level")])
    rows["value"] = rows["value"].astype(str).mask(rows.index == 900, "ask Vandersloot")
    for table in (stays, rows):
        table["stay_id"] += 88_520_000
    folder = write(tmp_path / "Okonkwo", stays, rows)
    mine = tmp_path / "mine.py"
    mine.write_text("from sklearn.naive_bayes import GaussianNB\nBayes = GaussianNB()\n")
    given = {"cohort": folder, "validate_on": folder, "export": str(tmp_path / "risks.csv")}
    given |= {"models": f"gru,{mine}:Bayes", "tasks": "mortality", "epochs": "2", "lag_stays": "0"}
    pairs = [word for pair in given.items() for word in ("-p", *pair)]

    result = CliRunner().invoke(main, ["build", "icu", "--out", str(tmp_path / "out"), *pairs])
    assert result.exit_code == 0, result.output
    html = (tmp_path / "out" / "html" / "index.html").read_text()
    text = re.sub(r'"data:[^"]*"', "", html) + "".join(downloads(html))
    markers = ["marchbanks", "8852", "thistlewood", "vandersloot", "quenneville", "zebulon"]
    for marker in [*markers, "okonkwo", "2031", "mine.py", str(tmp_path).lower()]:
        assert marker not in text.lower()
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert "the best model in validation was Bayes" in html
    assert "reached the last epoch" in html
    assert "Marchbanks-p" in (tmp_path / "risks.csv").read_text()


@pytest.mark.slow
def test_mimic_iii_is_set_beside_the_paper(tmp_path, monkeypatch):
    """A stand-in for the cohort: the report goes by the format that was read."""
    folder = write(tmp_path / "in", *tables())
    cohort = replace(load_cohort(folder), source="mimic-iii")
    monkeypatch.setattr("second_opinion.icu.checks.own_data.load_cohort", lambda *_, **__: cohort)
    effort = {"epochs": 1, "settings": 1, "splits": 1, "max_width": 2, "resamples": 20}
    arguments = {"tasks": ["mortality"], "models": ["lr", "mlp"], "effort": effort}
    assert "Beside the paper" not in page_of(analyse(folder, "quick", **arguments)).text

    gate = analyse(folder, "full", **arguments)
    ours = gate.table("mortality/first/scores", model="lr", metric="auroc")["estimate"][0]
    assert gate.table("paper/tables", model="lr", metric="auroc")["estimate"][0] == ours
    assert "0.8658" in page_of(gate).text
    assert set(gate.table("paper/claims")["verdict"]) == {"inconclusive"}

    monkeypatch.setitem(PROTOCOLS, "full", replace(PROTOCOLS["full"], **effort))
    for module in ("own_data_paper", "claims"):
        monkeypatch.setattr(f"second_opinion.icu.checks.{module}.FEWEST_SAMPLES", 20)
    claims = analyse(folder, "full", **arguments).table("paper/claims")
    trail = claims[claims["claim"].str.startswith("LR and MLP")].iloc[0]
    assert trail["high"] < 0  # one epoch of two units cannot match logistic regression
    assert trail["verdict"] == "does not replicate"
