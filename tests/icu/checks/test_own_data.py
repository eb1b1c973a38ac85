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
from second_opinion.icu.data.own import Options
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
        report_paper.answer(gate)
        report_paper.beside_the_paper(gate)

    return shown(whole)


def downloads(html):
    found = re.findall(r"data:text/csv[^,]*,([^\"]*)", html)
    return [base64.b64decode(content).decode() for content in found]


def could_be(printed):
    """The least and greatest count that a printed one can stand for."""
    return (0, 10) if pd.isna(printed) else (max(11, printed - 5), printed + 4)


def possible_removals(start, steps):
    """For each step's bounds on (removed, remaining), the removals that fit the whole flow."""
    paths = {(n, ()) for n in range(start[0], start[1] + 1)}
    for (fewest, most), (low, high) in steps:
        paths = {
            (n - removed, (*path, removed))
            for n, path in paths
            for removed in range(fewest, most + 1)
            if low <= n - removed <= high
        }
    assert paths
    return [set(step) for step in zip(*(path for _, path in paths), strict=True)]


@pytest.mark.parametrize("seed", range(6))
def test_no_count_from_1_to_10_can_be_recovered(tmp_path, seed):
    stays, rows = tables(seed, n=400 + 90 * seed)
    few = np.random.default_rng(seed).integers(1, 11, 3)
    stays.loc[: few[0] - 1, "mortality"] = np.nan
    stays.loc[20 : 19 + few[1], "los_hours"] = np.nan
    rows = rows[~rows["stay_id"].between(40, 39 + few[2])]
    gate = analyse(write(tmp_path / "in", stays, rows), export=str(tmp_path), **FAST)
    html = str(page_of(gate))
    for text in downloads(html):
        assert not re.search(r"\.\d{3}", text)
        counts = pd.read_csv(io.StringIO(text)).filter(regex="patients|remaining|removed")
        assert (counts.fillna(0) % 10 == 0).all(axis=None)

    # Along the flow, each small step could have removed another number.
    flow = gate.table("mortality/flow")
    start = could_be(gate.table("cohort")["stays"][0])
    steps = [[could_be(n) for n in row] for row in flow[["removed or changed", "remaining"]].values]
    assert all(len(removed) > 1 for removed in possible_removals(start, steps))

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
    assert falls.loc["pulse", "low"] > 0 >= falls.loc["noise", "low"]


def test_a_useless_or_a_suspect_score_is_called_so(tmp_path):
    stays, rows = tables(seed=2)
    noise = rows[rows["variable"] == "noise"]
    text = page_of(analyse(write(tmp_path / "noise", stays, noise), **FAST)).text
    assert "not clearly better than guessing" in text
    assert "Too good?" not in text

    died = stays["mortality"].to_numpy()
    folder = write(tmp_path / "leak", stays, noise.assign(value=noise["value"] + 20 * died))
    (tmp_path / "leak" / "labs.csv").touch()
    text = page_of(analyse(folder, **FAST)).text
    assert "not clearly better than guessing" not in text
    assert text.index("Too good?") < text.index("Guessing scores")
    assert "other files, which were not read" in text


def test_an_export_replaces_only_an_export(tmp_path):
    folder = write(tmp_path / "in", *tables())
    with pytest.raises(InputError, match="stays.csv exists, and is no earlier export"):
        analyse(folder, export=f"{folder}/stays.csv", **FAST)
    with pytest.raises(InputError, match="no folder that can be written to"):
        analyse(folder, export=f"{folder}/stays.csv/x", **FAST)
    with pytest.raises(InputError, match="End its name in .csv"):
        analyse(folder, export=str(tmp_path / "risks.xlsx"), **FAST)
    for _ in range(2):
        analyse(folder, export=str(tmp_path / "out"), **FAST)


def test_a_second_cohort_meets_frozen_models(tmp_path):
    first = write(tmp_path / "first", *tables())
    stays, rows = tables(seed=1)  # the same identifiers, but other people
    rows = pd.concat([rows, rows[:50].assign(variable="albumin")])
    stays["mortality"] = 1 - stays["mortality"]
    lab = {"value": "result"}
    second = write(tmp_path / "second", stays.assign(icu_type="burns"), rows.rename(columns=lab))
    options = Options(columns={"value": "result"})  # for the second folder alone
    gate = analyse(first, options=options, validate_on=second, **FAST)
    assert gate.table("second flow")["step"].str.contains("label new to the models").any()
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
        (lambda s, r: (s.replace({"sex": {"F": 2, "M": 1}}), r), "its sex is 'Code.*-p labels"),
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
    assert "<span>Bayes" in html
    assert "reached the last epoch" in html
    assert "Marchbanks-p" in (tmp_path / "risks.csv").read_text()


@pytest.mark.slow
def test_a_report_on_meds_is_tested_on_a_second_meds_folder(tmp_path, data):
    demo = data("mimic-iv-demo-meds")
    events = pd.read_parquet(demo / "data")
    events = events[events["code"].str.match(r"ICU_|HOSP|GENDER|MEDS_|LAB//(220045|50912)//")]
    for name, copies in (("first", range(10)), ("second", range(9, 12))):
        (tmp_path / name / "data").mkdir(parents=True)
        for copy in copies:
            shard = events.assign(subject_id=events["subject_id"] + copy * 10**8)
            shard.to_parquet(tmp_path / name / "data" / f"{copy}.parquet")
    (tmp_path / "first" / "metadata").mkdir()
    meanings = pd.DataFrame({"code": ["LAB//220045//bpm"], "description": ["Beats a minute"]})
    meanings.to_parquet(tmp_path / "first" / "metadata" / "codes.parquet")

    gate = analyse(str(tmp_path / "first"), validate_on=str(tmp_path / "second"), **FAST)
    assert "Beats a minute" in gate.table("mortality/variables")["variable"].tolist()
    # One of the second folder's three copies is in the first too, and 85% of it was learned from.
    assert 100 <= gate.table("second flow")["removed or changed"].iloc[-1] <= 140
    assert "first hospital discharge" in page_of(gate).text


@pytest.mark.slow
def test_a_cohort_of_seven_exits_with_2_and_leaves_no_report(tmp_path):
    folder = write(tmp_path / "in", *tables(n=7))
    command = ["build", "icu", "--out", str(tmp_path / "out"), "-p", "cohort", folder]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2
    assert "too small for a report on mortality, length_of_stay" in result.output
    assert not (tmp_path / "out" / "html").exists()


@pytest.mark.slow
def test_mimic_iii_is_set_beside_the_paper(tmp_path, monkeypatch):
    """A stand-in for the cohort: the report goes by the format that was read."""
    folder = write(tmp_path / "in", *tables(n=400))
    cohort = replace(load_cohort(folder), source="mimic-iii")
    monkeypatch.setattr("second_opinion.icu.checks.own_data.load_cohort", lambda *_, **__: cohort)
    effort = {"epochs": 1, "settings": 1, "splits": 1, "max_width": 2, "resamples": 20}
    arguments = {"tasks": ["mortality"], "models": ["lr", "mlp"], "effort": effort}
    assert "Beside the paper" not in page_of(analyse(folder, "quick", **arguments)).text

    gate = analyse(folder, "full", **arguments)
    ours = gate.table("mortality/first/scores", model="lr", metric="auroc")["estimate"][0]
    assert gate.table("paper/tables", model="lr", metric="auroc")["estimate"][0] == ours
    assert "min_re_p" not in set(gate.table("paper/tables")["metric"])
    assert "0.8658" in page_of(gate).text
    assert "claims that this run tests: inconclusive" in page_of(gate).text
    assert set(gate.table("paper/claims")["verdict"]) == {"inconclusive"}

    monkeypatch.setitem(PROTOCOLS, "full", replace(PROTOCOLS["full"], **effort))
    for module in ("own_data_paper", "claims"):
        monkeypatch.setattr(f"second_opinion.icu.checks.{module}.FEWEST_SAMPLES", 20)
    claims = analyse(folder, "full", **arguments).table("paper/claims")
    prefers = claims[claims["claim"].str.contains("come to prefer")].iloc[0]
    assert prefers["low"] > 0.95  # after one epoch, an agent still chooses at random
    assert prefers["verdict"] == "no"
