"""The library against the listings that the chapter's readers see."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from second_opinion import crt
from second_opinion.crt.data.population import END
from second_opinion.crt.features import with_bigrams
from second_opinion.crt.transformers import NoteVectors
from second_opinion.runtime.building.listings import listings

WORDS = ["heart", "failure", "Renal", "the", "40%", "œdème", "no", "well,"]
NOTES = st.lists(st.sampled_from(WORDS), min_size=30, max_size=60).map(" ".join)


def test_the_cohort_follows_the_outcome_rule(records, cohort):
    found = records.tables["findings"].query("concept == 'lvef'")
    lvefs = found.groupby(["patient_id", "date"])["value"].mean()
    deaths = records.tables["patients"].set_index("patient_id")["death_date"]
    rule = listings("crt").reduced_benefit
    outcomes = {
        patient: rule(lvefs[patient], cohort.implants[patient], deaths[patient], END)
        for patient in found["patient_id"].unique()
    }
    assert pd.Series(outcomes).dropna().to_dict() == cohort.patients["reduced_benefit"].to_dict()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(NOTES, min_size=8, max_size=12))
def test_bigrams_are_ranked_by_the_listed_lmi(texts):
    notes = pd.DataFrame({"patient_id": range(len(texts)), "text": texts})
    y = np.arange(len(texts)) % 2
    features = with_bigrams(crt.Features.of({}, notes.index), notes)
    ours = crt.top_bigrams(features, y, np.arange(len(y))).set_index("bigram")["lmi"]
    plain = listings("crt").lmi(texts, y).reindex(columns=[1])[1]
    assert ours[ours > 1e-12].to_dict() == pytest.approx(plain[plain > 1e-12].to_dict())


def test_a_patients_vector_is_the_mean_of_the_listed_note_vectors(past, features, split):
    train, test = (features.table.index[positions] for positions in split)
    notes, plain = past.tables["notes"].set_index("patient_id")["text"], listings("crt")
    idf = plain.inverse_frequencies(notes[notes.index.isin(train)], features.words)
    vectors = pd.DataFrame(features.vectors, features.words)
    counts = features.table["note vectors"]
    ours = NoteVectors(features.vectors).fit(counts[train]).transform(counts[test[:3]])
    for patient, vector in zip(test[:3], ours, strict=True):
        each = pd.DataFrame([plain.note_vector(note, idf, vectors) for note in notes[[patient]]])
        np.testing.assert_allclose(vector, each.mean(), atol=1e-5)


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.5])
def test_flags_are_scored_as_listed(threshold):
    rng = np.random.default_rng(0)
    risk = rng.random(200).round(1)  # some risks equal the threshold
    y = rng.binomial(1, risk)
    ours = crt.operating_points(y, risk, [threshold]).iloc[0]
    plain = listings("crt").score_flags(y, risk, threshold)
    assert ours[plain.index].to_dict() == pytest.approx(plain.to_dict())
    assert ours["net_benefit"] == pytest.approx(listings("crt").net_benefit(y, risk, threshold))


@pytest.mark.slow
def test_the_search_is_the_listed_grid_search(past, y, split):
    features, (train, test) = crt.make_features(past), split
    plain = listings("crt").search(features.columns, crt.MODELS, beta=0.5, seed=4)
    plain.fit(features.table.iloc[train], y[train])
    chosen = crt.select_model(features, y, train, beta=0.5, seed=4)
    scores = sorted(plain.cv_results_["mean_test_score"], reverse=True)
    assert list(chosen.table["f_beta"]) == pytest.approx(scores)
    ours = crt.fit_model(features, y, train, chosen.classifier, seed=4)
    rows = features.table.iloc[test]
    np.testing.assert_allclose(ours.predict_proba(rows), plain.predict_proba(rows), atol=1e-6)
