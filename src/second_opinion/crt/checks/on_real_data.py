"""The parts of the study that run on real patients and real notes. ``study.plan`` lists them.

None of these data sets is a CRT cohort, so they answer our questions and test no claim of the
paper's. They keep the paper's beta and their own seeds, whatever the simulation is given.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results, combine
from second_opinion.crt import decisions
from second_opinion.crt.checks import controls
from second_opinion.crt.checks.comparison import compare, restored_risks, stored_risks
from second_opinion.crt.checks.on_simulation import gain_rows, leakage_results
from second_opinion.crt.classifiers import MODELS
from second_opinion.crt.data import mtsamples
from second_opinion.crt.data.music import read_music
from second_opinion.crt.data.readmissions import read_readmissions
from second_opinion.crt.features import Features, with_bigrams, with_note_vectors
from second_opinion.crt.fitting import Candidate, fit_model, predict
from second_opinion.crt.selection import best_first, select_model, split_patients
from second_opinion.evaluation.calibration import calibration_curve
from second_opinion.evaluation.ranking import auroc
from second_opinion.evaluation.resampling import intervals
from second_opinion.runtime import datasets

MUSIC = {"cohort": "music", "task": "death"}
READMISSIONS = {"cohort": "uci-diabetes-130", "task": "readmission"}
NOTES = {"cohort": "clinical-notes", "task": "specialty"}
GUIDELINE = "guideline-criteria"
PAPER_SIZE = 990


def _music() -> tuple[Features, np.ndarray, pd.DataFrame]:
    groups, died, flow = read_music(datasets.locate("music"))
    return Features.of(groups, died.index), died.to_numpy(int), flow


def searched_risks(
    features: Features, y: np.ndarray, models: dict[str, str], seeds: range
) -> tuple[pd.Series, pd.DataFrame]:
    """Held-out risks as from ``cross_validate``, with a fresh search in each training set.

    Also returns each search's winning row. With a rare outcome few risks reach 0.5, so the search
    flags at the paper's rate.
    """
    risks, winners = {}, []
    for seed in seeds:
        for split, (train, test) in enumerate(controls.five_splits(y, seed), start=1):
            chosen = select_model(features, y, train, models, seed=seed, rule="flag-rate")
            best = {"risk": Candidate(chosen.classifier)}
            risks[seed, split] = predict(features, y, [(train, test)], best, seed)["risk"].loc[1]
            winners.append(chosen.table.head(1).assign(seed=seed, split=split))
    return pd.concat(risks, names=["seed", "split"]), pd.concat(winners)


def music_model(name: str, source: str, repeats: int, code: str = "") -> Results:
    """One model's search and held-out risks, on the whole record; see ``on_simulation.model``."""
    features, y, _ = _music()
    risks, winners = searched_risks(features, y, {name: source}, range(repeats))
    stored = stored_risks(risks.to_frame(name), features.table.index)
    return Results(tables={"music-search": winners}, predictions={"crt-music": stored})


def music_guideline(repeats: int) -> Results:
    """The rival, a ridge regression on the guideline criteria; and what each group adds to it."""
    features, y, flow = _music()
    rival = {GUIDELINE: controls.ridge("guideline criteria")}
    risks = controls.cross_validate(features, y, rival, range(repeats))
    gains = controls.added_value(features, y, range(repeats), ["guideline criteria"])
    tables = {
        "added-value": gains.assign(cohort="music"),
        "real-flow": flow.assign(cohort="music"),
    }
    predictions = {"crt-music": stored_risks(risks, features.table.index)}
    return Results(gain_rows(gains, y, **MUSIC), tables=tables, predictions=predictions)


def music_shuffled(shuffles: int) -> Results:
    """The negative control: the AUROC of a search on shuffled outcomes, its mean and its range.

    One shuffle is not enough, since it can match the features by luck, in every split alike.
    """
    features, y, _ = _music()
    aurocs = []
    for seed in range(shuffles):
        shuffled = np.random.default_rng(seed).permutation(y)
        risks, _ = searched_risks(features, shuffled, {"lr": "lr"}, range(seed, seed + 1))
        by_split = [
            auroc(shuffled[risk.index.get_level_values("patient")], risk)
            for _, risk in risks.groupby("split")
        ]
        aurocs.append(np.mean(by_split))
    keys = {"model": "lr/shuffled-outcomes", "metric": "auroc", **MUSIC}
    each = pd.DataFrame({"seed": range(shuffles), "estimate": aurocs}).assign(**keys)
    low, high = np.quantile(aurocs, [0.025, 0.975])
    row = {"estimate": np.mean(aurocs), "low": low, "high": high, "n": len(y), "events": y.sum()}
    return Results(pd.DataFrame([row | keys]), each)


def _selected(risks: pd.DataFrame, search: pd.DataFrame) -> pd.Series:
    """For each split, the risks of the paper's classifier that won on its training patients."""
    search = search[search["model"].isin(MODELS)]
    winners = best_first(search).drop_duplicates(["seed", "split"])
    own = {}
    for seed, split, model in winners[["seed", "split", "model"]].to_numpy():
        own[seed, split] = risks[model].loc[seed, split]
    return pd.concat(own, names=["seed", "split"])


def music_scores(earlier: Results, reference: str) -> Results:
    """Every model, and the search's winners, against the guideline criteria and ``reference``."""
    features, y, _ = _music()
    risks = restored_risks(earlier.predictions["crt-music"], features.table.index)
    risks["selected"] = _selected(risks, earlier.table("music-search"))
    calibration = controls.calibration_scores(y, risks["selected"]).reset_index()
    risk = controls.once_each(risks["selected"])
    tables = {
        "calibration": calibration_curve(y, risk).assign(cohort="music"),
        "decision-curve": decisions.decision_curve(y, risk).reset_index().assign(cohort="music"),
    }
    rows = calibration.assign(model="selected", n=len(y), events=y.sum(), **MUSIC)
    compared = compare(y, risks, [GUIDELINE, reference], **MUSIC)
    return combine([compared, Results(rows, tables=tables)])


def paper_sized_study(features: Features, y: np.ndarray, size: int, seed: int) -> dict[str, float]:
    """Run the paper's protocol on ``size`` patients, then score its model on all the others.

    The search is of XGBoost, the paper's winner. The threshold flags the paper's share of the
    test set, and stays the same for the others.
    """
    order = np.random.default_rng(seed).permutation(len(y))
    sample, others = order[:size], order[size:]
    own = replace(features, table=features.table.iloc[sample])
    train, test = split_patients(y[sample], seed)
    chosen = select_model(own, y[sample], train, "xgboost", seed=seed)
    model = fit_model(own, y[sample], train, chosen.classifier, seed)
    risk = model.predict_proba(features.table)[:, 1]

    tested = sample[test]
    threshold = decisions.thresholds(risk[tested])["flag-rate"]
    reported = decisions.operating_points(y[tested], risk[tested], [threshold]).iloc[0]
    true = decisions.operating_points(y[others], risk[others], [threshold]).iloc[0]
    flagged = reported["tp"] + reported["fp"]
    precision, low, high = decisions.wilson(reported["tp"], flagged)
    return {
        "seed": seed,
        "tested": len(tested),
        "flagged": flagged,
        "precision": precision,
        "low": low,
        "high": high,
        "others": len(others),
        "others_precision": true["precision"],
        "auroc": auroc(y[tested], risk[tested]),
        "others_auroc": auroc(y[others], risk[others]),
    }


def over_studies(studies: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How the reported precisions err: means with intervals that resample studies, and each's."""
    true = studies["others_precision"]
    error = studies["precision"] - true
    each = pd.DataFrame(
        {
            "precision": studies["precision"],
            "others_precision": true,
            "precision_error": error,
            "precision_absolute_error": error.abs(),
            "interval_covers": true.between(studies["low"], studies["high"]).astype(float),
        }
    )
    drawn = np.random.default_rng(0).integers(len(each), size=(controls.RESAMPLES + 1, len(each)))
    drawn[0] = np.arange(len(each))  # row 0 is the estimate
    means = pd.DataFrame(each.to_numpy()[drawn].mean(axis=1), columns=each.columns)
    by_study = each.assign(seed=studies["seed"]).melt("seed", None, "metric", "estimate")
    return intervals(means).reset_index(names="metric"), by_study.assign(split=1)


def readmissions(studies: int) -> Results:
    """Many paper-sized studies, each with its own patients and its own seed."""
    file = datasets.verified("uci-diabetes-130", "diabetic_data.csv")
    groups, readmitted, flow = read_readmissions(file)
    features = Features.of(groups, readmitted.index)
    y = readmitted.to_numpy(int)
    table = pd.DataFrame(
        paper_sized_study(features, y, PAPER_SIZE, seed) for seed in range(studies)
    )
    share = {"model": "cohort", "metric": "readmitted", "estimate": y.mean()}
    return Results(
        results=pd.DataFrame([share]).assign(n=len(y), events=y.sum(), **READMISSIONS),
        tables={"studies": table, "real-flow": flow.assign(cohort=READMISSIONS["cohort"])},
    )


def readmission_scores(earlier: Results) -> Results:
    """``over_studies`` of the table from ``readmissions``."""
    pool = earlier.row(metric="readmitted")
    means, by_study = over_studies(earlier.table("studies"))
    keys = {"model": "xgboost", **READMISSIONS}
    results = means.assign(n=pool["n"], events=pool["events"], **keys)
    return Results(results, by_study.assign(**keys))


def _mtsamples() -> pd.DataFrame:
    return mtsamples.read_mtsamples(datasets.locate("clinical-notes") / "mtsamples.rda")


def findings() -> Results:
    """How the text rules agree with the model-labelled passages of MTSamples."""
    table = mtsamples.agreement(_mtsamples())
    rows = table.melt("concept", ["precision", "recall"], "metric", "estimate")
    rows = rows.assign(model="extractor/" + rows["concept"], metric="label_" + rows["metric"])
    return Results(rows.assign(cohort="clinical-notes", task="findings"), tables={"rules": table})


def specialty() -> Results:
    """Can bigrams and note vectors tell which real notes are filed under surgery?

    Each note stands for a patient. A random third is set aside for word2vec to learn from.
    """
    notes = _mtsamples()
    texts = notes[["text"]].assign(patient_id=notes.index)
    studied = notes.sample(frac=2 / 3, random_state=0).sort_index()
    y = (studied["specialty"] == "Surgery").to_numpy(int)
    features = with_bigrams(Features.of({}, studied.index), texts)
    features = with_note_vectors(features, texts, train=np.arange(0))
    candidates = {
        "lr/bigrams": controls.ridge("bigrams"),
        "lr/note-vectors": controls.ridge("note vectors"),
    }
    scores = compare(y, controls.cross_validate(features, y, candidates), [], **NOTES)
    return combine([scores, leakage_results(controls.leakage(features, y), y, **NOTES)])
