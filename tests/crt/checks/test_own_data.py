import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from second_opinion import crt
from second_opinion.audit.results import Missing
from second_opinion.crt.checks import own_data
from second_opinion.crt.checks.controls import five_splits
from second_opinion.crt.checks.own_data_tables import CHOSEN, SECOND
from second_opinion.crt.commands import write_tables
from second_opinion.crt.features import Features
from second_opinion.errors import InputError
from tests.crt import folders

LR = {"lr": LogisticRegression(C=0.01)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, hospital):
    write_tables(hospital.tables, home := tmp_path_factory.mktemp("first"))
    return home


def test_the_exported_risks_give_the_reports_auroc(folder, tmp_path, cohort, y):
    gate = own_data.analyse(folder, models=LR, export=tmp_path / "private")
    risks = pd.read_csv(tmp_path / "private/risks.csv", dtype={"patient_id": str})
    assert list(risks["patient_id"]) == list(cohort.patients.index)
    assert list(risks["reduced_benefit"]) == list(y)
    for column, model in {"risk": CHOSEN, "simple_risk": "guideline criteria"}.items():
        folds = [roc_auc_score(y[test], risks[column][test]) for _, test in five_splits(y)]
        assert gate.table("auroc", model=model)["estimate"][0] == round(np.mean(folds), 2)
    assert len(pd.read_csv(tmp_path / "private/phrases.csv")) == 100
    assert (tmp_path / "private/risks.csv").stat().st_mode & 0o077 == 0
    own_data.analyse(folder, models=LR, export=tmp_path / "private")  # may replace its own


class Memory(ClassifierMixin, BaseEstimator):
    """Right about every patient that it has seen, and about no other."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.seen_ = {row.tobytes(): outcome for row, outcome in zip(X, y, strict=True)}
        return self

    def predict_proba(self, X):
        risk = np.array([self.seen_.get(row.tobytes(), 0.5) for row in X])
        return np.column_stack([1 - risk, risk])


def test_no_patient_is_seen_by_the_search_or_the_model_that_scores_them():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 30)
    numbers = pd.DataFrame(rng.normal(size=(60, 3)))
    features = Features.of({"labs": numbers}, numbers.index)
    risks, _ = own_data.nested_risks(features, y, {"memory": [Memory()]}, [], 0.1, [0])
    assert sorted(risks.index.get_level_values("patient")) == list(range(60))
    assert (risks[CHOSEN] == 0.5).all()

    space = {f"c{c}": [LogisticRegression(C=c)] for c in (0.01, 1, 100)}
    before, _ = own_data.nested_risks(features, y, space, [], 0.1, [0])
    train, test = five_splits(y)[0]
    search = crt.select_model(features, y, train, space)
    model = crt.fit_model(features, y, train, search.classifier)
    expected = model.predict_proba(features.table.iloc[test])[:, 1]
    assert before[CHOSEN][0, 1].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_second_cohort_is_scored_by_frozen_models_and_without_shared_patients(
    folder, tmp_path, hospital, cohort
):
    other = crt.simulate_hospital(300, notes=2, seed=8)
    later = {}
    for name, rows in other.tables.items():
        if "patient_id" in rows:
            rows = pd.concat([hospital.tables[name], rows.assign(patient_id="n" + rows.patient_id)])
        later[name] = rows
    write_tables(later, tmp_path / "later")
    gate = own_data.analyse(
        folder, models=LR, validate_on=tmp_path / "later", export=tmp_path / "a.csv"
    )
    new = pd.read_csv(tmp_path / "a.csv", dtype={"patient_id": str})
    new = new[new["source"] == "validate_on"]
    assert list(new["patient_id"]) == list("n" + other.truth.index[other.truth["included"]])
    auroc = roc_auc_score(new["reduced_benefit"], new["risk"])
    assert gate.table(SECOND + "auroc", model=CHOSEN)["estimate"][0] == round(auroc, 2)
    shared = gate.table(SECOND + "exclusions").iloc[-1]
    assert abs(shared["removed or changed"] - len(cohort.patients)) <= 5

    # Alone, under numbers that the first hospital also uses, and without a copy of its reference
    # tables, they get the same risks.
    del other.tables["ccs"], other.tables["drug_classes"]
    write_tables(other.tables, tmp_path / "outside")
    own_data.analyse(folder, models=LR, validate_on=tmp_path / "outside", export=tmp_path / "b.csv")
    alone = pd.read_csv(tmp_path / "b.csv").query("source == 'validate_on'")
    assert list(alone["risk"]) == pytest.approx(list(new["risk"]))


def test_a_second_cohort_takes_the_firsts_definitions_and_must_not_contradict_it(tmp_path):
    tables = folders.responders([f"p{i}" for i in range(22)])
    tables["patients"][:11] = [(*row[:4], "2011-06-01") for row in tables["patients"][:11]]
    own = [("CRT", "procedure", "00.50", "no"), ("Old", "age", "", "yes")]
    first = folders.write(tmp_path / "first", **tables, definitions=own)
    second = folders.write(tmp_path / "second", **tables)
    assert list(crt.read_records(second, like=first).definitions.index) == ["CRT", "Old"]

    for home, unit in ((first, "mg/dL"), (second, "mmol/L")):
        rows = f"patient_id,date,test,value,flag,unit\np0,2010-01-01,urea,9,,{unit}\n"
        (home / "labs.csv").write_text(rows)
    with pytest.raises(InputError, match="second: the lab test 'urea' is in mmol/l, but in mg/dl"):
        own_data.analyse(first, validate_on=second)
    folders.write(second, definitions=own[:1])
    with pytest.raises(InputError, match="second: its definitions lack.*'Old'"):
        own_data.analyse(first, validate_on=second)


def test_a_second_cohort_with_no_new_patient_is_left_out(folder):
    gate = own_data.analyse(folder, models=LR, validate_on=folder)
    with pytest.raises(Missing):
        gate.table(SECOND + "auroc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": 0}, "beta is 0"),
        ({"repeats": -1}, "repeats is -1"),
        ({"models": "forest"}, "'forest' is not known"),
        ({"end": "2015"}, "end is '2015'"),
        ({"validate_end": "soon"}, "validate_end is 'soon'"),
        ({"columns": {"patient_id": None}}, "columns maps"),
        ({"export": "hospital"}, "among your tables"),
        ({"export": "hospital/patients.csv"}, "among your tables"),
        ({"export": "risks.xlsx"}, "is no CSV file"),
        ({"export": "mine.csv"}, "is no earlier export"),
        ({"export": "mine.csv/more"}, "nothing can be written"),
    ],
)
def test_a_bad_option_is_refused_before_any_table_is_read(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hospital").mkdir()
    (tmp_path / "mine.csv").write_text("my,work\n")
    with pytest.raises(InputError, match=message):
        own_data.analyse("hospital", **options)
    assert (tmp_path / "mine.csv").read_text() == "my,work\n"


def test_ten_patients_with_one_outcome_are_too_few(tmp_path):
    tables = folders.responders([f"p{i}" for i in range(40)])
    tables["patients"][:10] = [(*row[:4], "2011-06-01") for row in tables["patients"][:10]]
    with pytest.raises(InputError, match="too few patients for a report: 10 with"):
        own_data.analyse(folders.write(tmp_path, **tables))
