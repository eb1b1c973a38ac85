"""The CRT study against the chapter's listings, and its growth to ten times the paper's cohort."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from benchmarks.harness import Row, seconds
from second_opinion import crt
from second_opinion.crt.commands import write_tables
from second_opinion.crt.data.population import END
from second_opinion.crt.features import with_bigrams
from second_opinion.runtime.building.listings import listings

PAPER_RECIPIENTS = 2641


def bench_crt_outcomes():
    """The library finds every patient's outcome at once; the chapter's listing, one by one."""
    hospital = crt.simulate_hospital(PAPER_RECIPIENTS, notes=2)
    records = crt.with_findings(crt.read_hospital(hospital))
    implants = crt.build_cohort(records).implants
    found = records.tables["findings"].query("concept == 'lvef'")
    deaths = records.tables["patients"].set_index("patient_id")["death_date"]
    rule = listings("crt").reduced_benefit

    def listed():
        lvefs = found.groupby(["patient_id", "date"])["value"].mean()
        for patient in found["patient_id"].unique():
            rule(lvefs[patient], implants[patient], deaths[patient], END)

    ours = seconds(lambda: crt.build_cohort(records))
    work = f"CRT cohort and outcomes, {PAPER_RECIPIENTS:,} recipients"
    return Row(work, "the chapter's outcome rule", ours, seconds(listed, 1, False))


def bench_crt_text_features():
    """Each fold refits LMI and idf. We do it from counts; the others read the text again."""
    hospital = crt.simulate_hospital(400, notes=75)
    y = hospital.truth.query("included")["reduced_benefit"].astype(int)
    notes = hospital.tables["notes"]
    features = with_bigrams(crt.Features.of({}, y.index), notes)
    features = crt.with_note_vectors(features, notes, np.arange(0))
    notes = notes[notes["patient_id"].isin(y.index)]
    texts = notes["text"].tolist()
    plain = listings("crt")

    def vectorisers():
        CountVectorizer(ngram_range=(2, 2), stop_words="english").fit_transform(texts)
        TfidfVectorizer(stop_words="english").fit_transform(texts)

    def listed():
        plain.lmi(texts, y[notes["patient_id"]])
        idf = plain.inverse_frequencies(texts, features.words)
        vectors = pd.DataFrame(features.vectors, features.words)
        for text in texts:
            plain.note_vector(text, idf, vectors)

    ours = seconds(lambda: crt.feature_pipeline(features).fit_transform(features.table, y))
    work = f"CRT text features for one fold, {len(texts):,} notes"
    return [
        Row(work, "scikit-learn's vectorisers", ours, seconds(vectorisers, 1, False)),
        Row(work, "the chapter's LMI and note vectors", ours, seconds(listed, 1, False)),
    ]


def bench_crt_search():
    """The search makes each fold's features once; the chapter's listing, once for each setting."""
    records = crt.with_findings(crt.read_hospital(crt.simulate_hospital(PAPER_RECIPIENTS)))
    cohort = crt.build_cohort(records)
    features = crt.make_features(crt.before_implant(records, cohort))
    y = cohort.patients["reduced_benefit"].to_numpy(int)
    train, _ = crt.split_patients(y)

    def ours():
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, SECOND_OPINION_CACHE=cache, SECOND_OPINION_WORKERS="1"),
        ):
            crt.select_model(features, y, train)

    def listed():
        search = listings("crt").search(features.columns, crt.MODELS).set_params(refit=False)
        search.fit(features.table.iloc[train], y[train])

    work = f"CRT search of 13 settings in 3 folds, {len(train)} patients"
    return Row(work, "the chapter's GridSearchCV", seconds(ours, 1), seconds(listed, 1, False))


def _files_to_model(recipients):
    """Seconds from files to a fitted XGBoost model, with nothing cached."""
    with tempfile.TemporaryDirectory() as folder:
        write_tables(crt.simulate_hospital(recipients, notes=2).tables, Path(folder))

        def run():
            records = crt.with_findings(crt.read_records(folder))
            cohort = crt.build_cohort(records)
            y = cohort.patients["reduced_benefit"].to_numpy(int)
            split = crt.split_patients(y)
            features = crt.make_features(crt.before_implant(records, cohort))
            crt.fit_model(features, y, split[0], crt.MODELS["xgboost"][0])

        with mock.patch.dict(os.environ, SECOND_OPINION_CACHE=f"{folder}/cache"):
            return seconds(run, 1, False)


def scale_crt():
    """Linear growth gives a ratio of 1. Patients have two notes each, to keep this cheap."""
    _files_to_model(400)  # loads the libraries
    small, large = map(_files_to_model, (PAPER_RECIPIENTS, 10 * PAPER_RECIPIENTS))
    work = f"CRT from files to a fitted model, {10 * PAPER_RECIPIENTS:,} recipients"
    return Row(work, f"ten runs on {PAPER_RECIPIENTS:,}", large, 10 * small, 0.8)
