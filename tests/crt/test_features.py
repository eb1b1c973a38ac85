import zipfile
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
from second_opinion.crt.features import assemble
from second_opinion.crt.structured import structured_features
from second_opinion.crt.transformers import local_mutual_information
from second_opinion.evaluation.ranking import auroc
from second_opinion.runtime.fingerprints import digest
from tests.crt.folders import IMPLANT, past, responders, write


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
        return content(crt.make_features(crt.before_implant(changed, cohort), split[0], 8))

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
    without = crt.make_features(replace(history, tables=tables), train, 8)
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
        **responders([*ids, "none"]),
        encounters=[(i, *visit) for i in ids for visit in visits],
        labs=[(i, day, "K", value, flag) for i in ids for day, value, flag in results],
        diagnoses=[(i, "2009-01-01", "I42.0" if i < "c" else "425.4", "") for i in ids],
        medications=[(i, "2009-01-01", "Bumetanide 1 mg", "Loop") for i in ids],
    )
    groups = structured_features(past(tmp_path).tables)
    assert groups["labs"].loc["a"].to_dict() == {
        "k count": 4,
        "k abnormal": 2,
        "k latest": 7,
        "k trend": 5,
    }
    assert groups["labs"].loc["none"].fillna(-1).tolist() == [0, 0, -1, -1]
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
    tokens, words = text.tokenise(notes)
    rows, bigrams = text.bigram_counts([tokens[:100], [], tokens[100:]], words)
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
    np.testing.assert_allclose(crt.BoundedScaler().fit_transform(values), expected, atol=1e-6)


def test_lmi_is_the_papers_formula():
    lmi = local_mutual_information(np.array([[10, 30, 0], [30, 30, 0]]))
    assert lmi[1] == pytest.approx([0.3 * log(0.75 / 0.6), 0.3 * log(0.5 / 0.6), 0])


def test_note_vectors_equal_tf_idf_weighted_means(features):
    notes = features.table["note vectors"]
    tf_idf = TfidfTransformer(norm="l1").fit(sparse.vstack(list(notes[:50])))
    expected = [(tf_idf.transform(own) @ features.vectors).mean(axis=0) for own in notes[50:]]
    ours = crt.NoteVectors(features.vectors).fit(notes[:50]).transform(notes[50:])
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_phrase_that_few_patients_share_is_never_listed():
    texts = ["secret phrase " * 50] * 10 + ["shared words"] * 11 + ["plain text " * 9] * 20
    notes = pd.DataFrame({"patient_id": range(41), "text": texts})
    everyone, y = np.arange(41), (np.arange(41) < 21).astype(int)
    features = assemble({}, notes, notes.index, everyone, 4)
    assert list(crt.top_bigrams(features, y, everyone)["bigram"]) == ["shared words"]
    assert crt.top_bigrams(features, y, everyone, 10)["bigram"][0] == "secret phrase"


@pytest.mark.slow
def test_structured_features_predict_real_readmissions(tmp_path, data):
    """Heart-failure encounters of the UCI diabetes data set, in the CRT tables' format."""
    with zipfile.ZipFile(data("uci-diabetes-130") / "dataset_diabetes.zip") as archive:
        file = archive.open("dataset_diabetes/diabetic_data.csv")
        visits = pd.read_csv(file, dtype=str, keep_default_na=False, index_col="patient_nbr")
    listed = ["diag_1", "diag_2", "diag_3"]
    visits = visits[(visits[listed] == "428").any(axis=1)]
    assert (len(visits), visits.index.nunique()) == (17_464, 13_111)
    visits = visits[~visits.index.duplicated()][:5000]  # each patient's first: nothing later leaks
    rows, left = visits.to_dict("index").items(), pd.Timestamp("2010-03-01")
    tables = responders(list(visits.index))
    tables["patients"] = [
        (
            i,
            f"{2005 - int(v['age'][1:].split('-')[0])}-01-01",
            v["gender"].split("/")[0],
            v["race"],
            "",
        )
        for i, v in rows
    ]
    tables["diagnoses"] = [(i, left, v[c], "9") for i, v in rows for c in listed if v[c] != "?"]
    drugs = visits.loc[:, "metformin":"insulin"].columns
    tables["medications"] = [(i, left, d, "") for i, v in rows for d in drugs if v[d] != "No"]
    tables["labs"] = [
        (i, left, "a1c", v["A1Cresult"], "") for i, v in rows if ">" in v["A1Cresult"]
    ]
    tables["encounters"] = [
        (i, left - pd.Timedelta(days=int(v["time_in_hospital"])), left, "IP", v["number_diagnoses"])
        for i, v in rows
    ] + [
        (i, *[left - pd.Timedelta(days=20 + k)] * 2, kind, "")
        for i, v in rows
        for kind, column in (("IP", "number_inpatient"), ("OP", "number_outpatient"))
        for k in range(int(v[column]))
    ]
    (tmp_path / "ccs.csv").symlink_to(data("ccs") / "ccs_multi_dx_tool_2015.csv")
    history = past(write(tmp_path, **tables))
    # The codes are cut to three digits, and one such as 414 then straddles two CCS chapters.
    unmapped = history.tables["diagnoses"].query("ccs.str.len() == 0")["code"]
    assert unmapped.mode()[0] == "414" and len(unmapped) < 0.2 * len(history.tables["diagnoses"])
    y = (visits["readmitted"][history.tables["patients"].index] != "NO").to_numpy(int)
    train, test = crt.split_patients(y)
    features = crt.make_features(history, train, 2)
    assert features.table["diagnoses: ccs 7.2.11"].all()
    chosen = crt.select_model(features, y, train)
    risk = crt.predict_test(features, y, (train, test), chosen)
    assert 0.56 < auroc(y[test], risk) < 0.75  # three standard errors above chance, and no leak
