"""The commands ``splits`` and ``score``, and the manual page that shows them."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import average_precision_score, roc_auc_score

from second_opinion import cli, icu
from second_opinion.audit import recording
from second_opinion.audit.record import update_record
from second_opinion.audit.results import Results, combine
from second_opinion.audit.study import Part
from second_opinion.errors import InputError
from second_opinion.icu.checks import outside, parts
from second_opinion.runtime.parameters import defaults, overrides
from second_opinion.runtime.paths import ROOT
from second_opinion.tables import read_table
from tests.icu.runs import made_up

RUN = made_up("mortality", truth=lambda p, y: p)
RISKS = parts.stays_tested(RUN).assign(risk=RUN.predictions("truth")[:, 0])
SPLITS = outside.splits_table(RUN)


def read(tmp_path, frame):
    frame.to_csv(tmp_path / "risks.csv", index=False)
    return outside.read_risks(read_table(tmp_path / "risks.csv", outside.COLUMNS), RUN)


def stored(experiment, **risks):
    """Predictions as a record holds them."""
    tested = parts.stays_tested(experiment)
    seeds = tested["split"].map({i: experiment.seed(s) for i, s in enumerate(experiment.splits, 1)})
    rows = pd.concat(tested.assign(model=m, seed=seeds, risk=risk) for m, risk in risks.items())
    return Results(predictions={parts.predictions_name(experiment): rows})


def command(line):
    result = CliRunner().invoke(cli.main, shlex.split(line)[1:])
    assert result.exit_code == 0, result.output
    return result.stdout


def blocks(heading, language):
    page = (ROOT / "book" / "own-data" / "models.md").read_text("utf-8")
    section = page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", section, re.S)


def test_rows_join_by_id_in_any_order(tmp_path):
    shuffled = RISKS.sample(frac=1, random_state=0)[["risk", "stay_id", "split"]]
    np.testing.assert_allclose(read(tmp_path, shuffled), RISKS["risk"])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (RISKS[1:], "1 of the .* test stays are missing"),
        (RISKS[RISKS["split"] == 1], "missing, such as stay .* of split 2"),
        (pd.concat([RISKS, RISKS[:1]]), f"row {len(RISKS) + 2}.* repeated in split 1"),
        (
            pd.concat([RISKS, SPLITS.query("part == 'train'")[:1]]).assign(risk=0.5),
            "a training stay",
        ),
        (SPLITS.query("part != 'train'").assign(risk=0.5), "a validation stay"),
        (RISKS.assign(risk=100 * RISKS["risk"]), "is no risk"),
        (RISKS.assign(risk=-RISKS["risk"]), "is no risk"),
        (RISKS.assign(risk=RISKS["risk"].shift()), "row 2, column .risk."),
        (RISKS.assign(split=RISKS["split"] - 1), "no split 0"),
        (RISKS.assign(stay_id=RISKS["stay_id"] + 10**6), "is in no split"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, frame, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, frame)


def test_a_lead_above_zero_favours_the_file_in_every_metric():
    risk = RISKS["risk"].to_numpy()
    record = stored(RUN, same=risk, reversed=1 - risk)
    first_split = stored(RUN, fewer=risk).predictions["simulated-mortality"].query("split == 1")
    record = combine([record, Results(predictions={"simulated-mortality": first_split})])
    found = outside.audit_risks(RUN, risk, record).as_json()
    died = RUN.task.target[RUN.test_samples()[0], 0]
    splits = RISKS.assign(died=died).groupby("split")
    for metric, function in (
        ("auroc", roc_auc_score),
        ("average_precision", average_precision_score),
    ):
        expected = np.mean([function(rows["died"], rows["risk"]) for _, rows in splits])
        assert found[metric]["estimate"] == pytest.approx(expected)
    for model in "same", "fewer":
        assert found["leads"][model]["auroc"] == {"estimate": 0, "low": 0, "high": 0}
    assert all(found["leads"]["reversed"][m]["low"] > 0 for m in ("auroc", "auprc", "brier"))


def test_splits_never_overwrites_another_file(tmp_path):
    out = tmp_path / "splits.csv"
    assert outside.write_splits("simulated", out) == outside.write_splits("simulated", out)
    assert set(pd.read_csv(out)["part"]) == {"train", "validation", "test"}
    out.write_text("mine")
    with pytest.raises(InputError, match="overwritten"):
        outside.write_splits("simulated", out)
    assert out.read_text() == "mine"


@pytest.mark.slow
def test_the_manuals_predictions_are_scored(data, tmp_path, monkeypatch):
    data("physionet-2012")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(tmp_path / "record"))
    experiment = parts.experiment_of("physionet-2012", "mortality")
    record = Part("coin", lambda: stored(experiment, coin=0.5), {}).run("icu", {})
    entry = {"predictions": {outside.PREDICTIONS: ["coin"]}}
    run = {"parameters": defaults("icu"), "parts": {"coin": entry}}
    update_record(tmp_path / "record", "icu", record, run)

    heading = "Score predictions made anywhere"
    (_, splits), (table, as_json) = (block.splitlines() for block in blocks(heading, "bash"))
    command(splits)
    exec(blocks(heading, "python")[0], {})
    assert "coin" in command(table)
    found = json.loads(command(as_json))
    assert found["leads"]["coin"]["auroc"]["estimate"] == pytest.approx(
        found["auroc"]["estimate"] - 0.5
    )
    assert "ahead of 1, and clearly behind 0" in Path("audit/html/index.html").read_text("utf-8")
    assert pd.read_csv("splits.csv").groupby("split").size().tolist() == [11_988] * 5


@pytest.mark.slow
def test_the_manuals_module_is_compared_from_python_and_in_the_book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    module, comparison = blocks("Train it from Python", "python")
    Path("mine.py").write_text(module)
    names = {}
    exec(comparison, names)
    del sys.modules["mine"]
    assert {"forest", "gru"} < set(names["results"].query("metric == 'auroc_lead'")["model"])
    assert (
        roc_auc_score(names["run"].task.target[names["run"].test_samples()[0]], names["risks"])
        > 0.7
    )

    monkeypatch.setenv("SECOND_OPINION_RECORD", str(tmp_path / "record"))
    recording.record(icu.STUDY, "quick", tmp_path / "record")
    pairs = re.findall(r"-p (\S+) (\S+)", blocks("Add it to the book", "bash")[0])
    results = icu.STUDY.results(**overrides(pairs, defaults("icu")))
    assert results.refitted == ("simulated/mortality/LSTM", "simulated/mortality/scores/LSTM")


@pytest.mark.slow
def test_the_manuals_crt_classifier_is_searched_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module, search = blocks("A classifier for CRT", "python")
    Path("trees.py").write_text(module)
    names = {}
    exec(search, names)
    del sys.modules["trees"]
    assert names["search"].table["model"].value_counts().to_dict() == {"lr": 4, "trees": 2}
