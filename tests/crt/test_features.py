from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import StandardScaler

from second_opinion import crt
from second_opinion.crt import text
from second_opinion.crt.features import top_bigrams, with_bigrams
from second_opinion.crt.structured import structured_features
from second_opinion.crt.transformers import BoundedScaler, NoteVectors, local_mutual_information
from second_opinion.runtime.fingerprints import digest
from tests.crt import folders
from tests.crt.folders import IMPLANT, responders, write


def with_vectors(past, train):
    return crt.with_note_vectors(crt.make_features(past), past.tables["notes"], train, 8)


def content(features):
    table = features.table
    cells = [cell.toarray() for name in ("bigrams", "note vectors") for cell in table[name]]
    return digest([table.select_dtypes("number"), cells, list(features.bigrams), features.vectors])


@pytest.mark.slow
def test_nothing_on_or_after_the_implant_changes_a_feature(hospital, cohort, split, features):
    """Replaces every later row with new ones dated at the first minute of the implant day."""
    implants, tables = cohort.implants, dict(hospital.tables)
    everyone = pd.DataFrame({"patient_id": implants.index, "date": implants.to_numpy()})
    stay = everyone.rename(columns={"date": "end"}).assign(start=pd.Timestamp("2000"))
    late = {
        "notes": everyone.assign(type="ecg", text="Hospice referral. QRS 99 ms. NYHA class IV."),
        "diagnoses": everyone.assign(code="486", system="ICD-9"),
        "encounters": stay.assign(type="Inpatient", n_diagnoses=40),
        "labs": everyone.assign(test="Sodium", value="99", flag="L"),
        "medications": everyone.assign(name="morphine"),
    }
    for name, added in late.items():
        rows = tables[name]
        early = rows["end" if name == "encounters" else "date"] < rows["patient_id"].map(implants)
        tables[name] = pd.concat([added, rows[early].sample(frac=1, random_state=0)])
    changed = crt.with_findings(crt.read_hospital(replace(hospital, tables=tables)))

    def made(cohort):
        return content(with_vectors(crt.before_implant(changed, cohort), split[0]))

    assert made(cohort) == content(features)
    assert made(replace(cohort, implants=implants + pd.Timedelta(days=1))) != content(features)


@pytest.mark.slow
def test_training_features_do_not_depend_on_test_patients(records, cohort, y, split, features):
    train, history = split[0], crt.before_implant(records, cohort)
    held_out = cohort.patients.index[split[1]]
    tables = {
        name: rows if name == "patients" else rows[~rows["patient_id"].isin(held_out)]
        for name, rows in history.tables.items()
    }
    without = with_vectors(replace(history, tables=tables), train)
    ours, theirs = (
        crt.feature_pipeline(each).fit_transform(each.table.iloc[train], y[train])
        for each in (features, without)
    )
    assert ours.shape[1] > 300
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_structured_features_by_hand(tmp_path):
    ids = list("abcde")
    visits = [(f"2009-0{m}-01", f"2009-0{m}-0{m}", "IP" if m > 4 else "OP", m) for m in range(1, 7)]
    visits.append(("2010-03-10", IMPLANT, "IP", 30))
    results = [("2009-01-01", "1", "H"), ("2009-02-01", "3", ""), ("2009-03-01", "<7", "H")]
    results.append(("2009-04-01", "haemolysed", ""))
    (tmp_path / "ccs.csv").write_text(
        "ICD-9-CM CODE,CCS LVL 1,CCS LVL 2,CCS LVL 3,CCS LVL 4\n4254,7,7.2,7.2.2,7.2.2.1\n"
    )
    write(
        tmp_path,
        **responders([*ids, "blank"]),
        encounters=[(i, *visit) for i in ids for visit in visits],
        labs=[(i, day, "K", value, flag) for i in ids for day, value, flag in results],
        diagnoses=[(i, "2009-01-01", "I42.0" if i < "c" else "425.4", "") for i in ids],
        medications=[(i, "2009-01-01", "Bumetanide 1 mg", "Loop") for i in ids],
    )
    groups = structured_features(folders.past(tmp_path).tables)
    assert groups["labs"].loc["a"].to_dict() == {
        "k count": 4,
        "k abnormal": 2,
        "k latest": 7,
        "k trend": 5,
    }
    assert groups["labs"].loc["blank"].fillna(-1).tolist() == [0, 0, -1, -1]
    last = groups["encounters"].loc["a"]
    assert [last[f"{visit} days"] for visit in range(1, 6)] == [5, 4, 3, 2, 1]
    assert last[["mean inpatient", "mean days", "mean n_diagnoses"]].tolist() == [0.4, 3, 4]
    assert len(last) == 18
    levels = ["ccs 7", "ccs 7.2", "ccs 7.2.2", "ccs 7.2.2.1", "code 4254", "stem 425"]
    assert groups["diagnoses"].sum().to_dict() == dict.fromkeys(levels, 5)
    assert groups["medications"].sum().to_dict() == {"classes loop": 5, "name bumetanide": 5}
    assert groups["demographics"]["age"]["a"] == pytest.approx(70.2, abs=0.01)


def test_bigram_counts_equal_scikit_learns(hospital):
    notes = [*hospital.tables["notes"]["text"][:300], "", "Œdème 2+ pitting_edema; the 5mg"]
    owned = pd.DataFrame({"patient_id": ["a"] * 100 + ["c"] * 202, "text": notes})
    rows, bigrams = text.count_bigrams(owned, pd.Index(["a", "b", "c"]))
    counter = CountVectorizer(
        ngram_range=(2, 2), stop_words="english", token_pattern=r"[^\W\d_]{2,}"
    )
    counts = counter.fit_transform(notes).toarray()
    common = counts.sum(axis=0) >= 5
    assert list(bigrams) == list(counter.get_feature_names_out()[common])
    expected = np.stack([counts[:100].sum(axis=0), 0 * common, counts[100:].sum(axis=0)])
    np.testing.assert_array_equal(sparse.vstack(rows).toarray(), expected[:, common])


def test_scaling_is_scikit_learns_with_outliers_bounded():
    values = np.random.default_rng(0).normal(size=(200, 3))
    values[0], values[1:, 2] = [np.nan, 1e6, 7], 7
    expected = np.nan_to_num(StandardScaler().fit_transform(values)).clip(-5, 5)
    np.testing.assert_allclose(BoundedScaler().fit_transform(values), expected, atol=1e-6)


def test_lmi_is_the_papers_formula():
    lmi = local_mutual_information(np.array([[10, 30, 0], [30, 30, 0]]))
    assert lmi[1] == pytest.approx([0.3 * log(0.75 / 0.6), 0.3 * log(0.5 / 0.6), 0])


def test_note_vectors_equal_tf_idf_weighted_means(features):
    notes = features.table["note vectors"]
    tf_idf = TfidfTransformer(norm="l1").fit(sparse.vstack(list(notes[:50])))
    expected = [(tf_idf.transform(own) @ features.vectors).mean(axis=0) for own in notes[50:]]
    ours = NoteVectors(features.vectors).fit(notes[:50]).transform(notes[50:])
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_top_bigrams_count_the_patients_who_share_each():
    texts = ["rare phrase " * 50] * 2 + ["shared words"] * 11 + ["plain text " * 9] * 20
    notes = pd.DataFrame({"patient_id": range(33), "text": texts})
    everyone, y = np.arange(33), (np.arange(33) < 13).astype(int)
    top = top_bigrams(with_bigrams(crt.Features.of({}, notes.index), notes), y, everyone)
    assert top["bigram"].tolist() == ["rare phrase", "phrase rare", "shared words"]
    assert top["patients"].tolist() == [2, 2, 11]


def test_a_second_cohort_gets_the_first_cohorts_columns(past, features, y, split):
    """Three patients are too few for any code or bigram to be kept on their own."""
    few = past.tables["patients"].index[[5, 6, 7]]
    tables = {
        name: rows.loc[few] if name == "patients" else rows[rows["patient_id"].isin(few)]
        for name, rows in past.tables.items()
    }
    rows = crt.second_cohort(features, past, replace(past, tables=tables))
    expected = features.table.loc[few]
    pd.testing.assert_frame_equal(
        rows.select_dtypes("number"), expected.select_dtypes("number"), check_dtype=False
    )
    model = crt.fit_model(features, y, split[0], crt.MODELS["lr"][-1])
    np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba(expected), atol=1e-6)
