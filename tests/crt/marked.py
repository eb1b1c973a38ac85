"""A small hospital seeded with private markers and with markup, for the privacy test."""

import pandas as pd

from second_opinion import crt
from second_opinion.crt.commands import write_tables
from second_opinion.crt.data.definitions import DEFAULT

MARKUP = ['<script>alert("inert")</script>', r"$\frac$", "{ref}`nowhere`", "=1+1"]


def write(folder):
    hospital = crt.simulate_hospital(420, notes=3, seed=5)
    tables, truth = hospital.tables, hospital.truth
    # Ten patients with reduced benefit: their phrase would top the list of bigrams.
    few = truth.index[truth["included"] & truth["reduced_benefit"]][:10]
    patients, notes = tables["patients"], tables["notes"]
    patients["race"] = patients["race"].mask(patients.index % 3 == 0, " ".join(MARKUP))
    patients.loc[patients["patient_id"].isin(few), "race"] = "Zqrarerace"
    patients["name"] = "Zqsurname"
    notes["text"] += " " + " ".join(MARKUP)
    notes.loc[notes["patient_id"].isin(few), "text"] += " Zqfirstname Zqphrase." * 30
    for name, column in (("labs", "test"), ("medications", "name"), ("diagnoses", "code")):
        rows = tables[name]
        rows.loc[rows["patient_id"].isin(few), column] = f"Zqrare{name}"
        rows.loc[::17, column] = MARKUP[0]
    notes.loc[::2, "text"] += " Seen by Zqdoctor Zqclinician."
    notes.loc[notes["type"] == "consult", "type"] = "Zqtype"
    for rows in tables.values():
        if "patient_id" in rows:
            rows["patient_id"] = "ZQID" + rows["patient_id"]
    definitions = pd.read_csv(DEFAULT, dtype=str)
    definitions.loc[1:4, "name"] = MARKUP
    write_tables(tables | {"definitions": definitions}, home := folder / "zqfolder")
    (home / "Zqfile.txt").write_text("")
    markers = ["ZQID", "Zqrarerace", "Zqsurname", "Zqfirstname", "Zqphrase", "zqfolder"]
    markers += ["Zqrarelabs", "Zqraremedications", "Zqrarediagnoses"]
    markers += ["Zqdoctor", "Zqclinician", "Zqtype", "Zqfile"]
    overrides = {"cohort": str(home), "models": "lr"}
    return overrides, [*markers, *(marker.lower() for marker in markers)]
