import pandas as pd
import pytest

from second_opinion import crt
from second_opinion.crt.data import drugs
from second_opinion.errors import InputError
from tests.crt.folders import responders, write

BETA_BLOCKERS = {
    "Toprol-XL",
    "TOPROL XL 50MG",
    "24 HR metoprolol succinate 50 MG",
    "24 HR metoprolol succinate 25 MG Extended Release Oral Tablet [Toprol]",
    "*NF* Coreg CR",
    "carvedilol12.5mg",
    "hydrochlorothiazide 6.25 MG / bisoprolol fumarate 5 MG",
    "Atenolol/chlorthalidone",
    "Esmolol gtt",
    "timolol 10 mg tablet",
    "betaxolol",
    "Metoprololsuccinat 47,5 mg",
    "Bisoprololo",
    "C07AB02",
    "Byvalson",
}
ACE_OR_ARB = {
    "sacubitril 97 MG / valsartan 103 MG Oral Tablet",
    "Sacubitril-Valsartan (24mg-26mg)",
    "lisinopril-hydrochlorothiazide",
    "HCTZ/lisinopril 12.5/20",
    "amLODIPine-benazepril",
    "Entresto®",
    "Diovan-HCT",
    "Candesartancilexetil",
    "C09DX04",
    "Tab. Perindopril 4mg OD",
    "Byvalson",
}
NEITHER = {
    "Timolol eye drops",
    "timolol 0.5%",
    "timolol maleate 5 MG/ML Ophthalmic Solution",
    "dorzolamide-timolol",
    "Timoptic-XE",
    "timolol 6.8 mg in 1 mL",
    "S01ED01",
    "Prilosec",
    "lidocaine-prilocaine",
    "stanozolol",
    "Cosopt PF",
    "Betaxolol 0.25% susp",
    "levobunolol",
    "carbamazepine",
    "albuterol",
    "potassium chloride as needed",
}


@pytest.mark.parametrize("reference", ["none", "fda"])
def test_a_drug_is_known_however_it_is_written(tmp_path, data, reference):
    if reference == "fda":
        (tmp_path / "drug_classes.csv").symlink_to(data("drug-classes") / "fda_drug_classes.csv")
    names = sorted(BETA_BLOCKERS | ACE_OR_ARB | NEITHER)
    rows = [(name, "2010-01-01", name, "") for name in names]
    traits = crt.patient_traits(write(tmp_path, **responders(names), medications=rows))
    assert set(traits.index[traits["Beta-blocker"] == 1]) == BETA_BLOCKERS
    assert set(traits.index[traits["ACE inhibitor or ARB"] == 1]) == ACE_OR_ARB


def test_a_rows_own_class_and_route_are_read(tmp_path):
    rows = [
        ("plural", "x", "BETA BLOCKERS/RELATED", "PO"),
        ("several", "x", "Thiazide; beta-Adrenergic Blocker [EPC]", ""),
        ("coded", "x", "C07AG02", ""),
        ("eye", "betaxolol", "Beta blocker", "OU"),
        ("glaucoma", "x", "Beta blockers, ophthalmic", ""),
    ]
    table = pd.DataFrame(rows, columns=["patient_id", "name", "class", "route"])
    write(tmp_path, **responders(list(table["patient_id"])))
    table.assign(date="2010-01-01").to_csv(tmp_path / "medications.csv", index=False)
    found = crt.patient_traits(tmp_path)["Beta-blocker"].to_dict()
    assert found == {"plural": 1, "several": 1, "coded": 1, "eye": 0, "glaucoma": 0}


def test_drugs_given_as_numbers_are_refused_until_they_have_classes(tmp_path):
    rows = [("a", "2010-01-01", name, "") for name in ("866427", "0378-0018-01")]
    with pytest.raises(InputError, match="medications.csv, row 2.*2 of 2 drugs.*drug_classes"):
        crt.patient_traits(write(tmp_path, **responders(["a"]), medications=rows))
    (tmp_path / "drug_classes.csv").write_text("name,class\n866427,beta blocker\n")
    assert crt.patient_traits(tmp_path)["Beta-blocker"]["a"] == 1


def test_a_combination_has_the_classes_of_each_part():
    table = drugs.class_table([("hydrochlorothiazide", "thiazide"), ("sacubitril", "neprilysin")])
    both = drugs.classes_of("lisinopril-hydrochlorothiazide", table)
    assert both == {"thiazide", "angiotensin converting enzyme inhibitor"}


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Carvedilol 25 mg twice daily", "carvedilol"),
        ("24 HR metoprolol succinate 50 MG", "metoprolol succinate"),
        ("sacubitril 97 MG / valsartan 103 MG Oral Tablet", "sacubitril / valsartan"),
        ("10 ML furosemide 10 MG/ML Injection", "furosemide"),
        ("5-fluorouracil", "5-fluorouracil"),
    ],
)
def test_a_features_name_has_no_dose(written, name):
    assert drugs.short_name(written) == name
