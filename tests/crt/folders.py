"""Small hospital extracts, written by hand."""

import pandas as pd

from second_opinion import crt

IMPLANT = "2010-03-15"
HEADERS = {
    "patients": "patient_id birth_date sex race death_date",
    "procedures": "patient_id date code",
    "notes": "patient_id date type text",
    "diagnoses": "patient_id date code system",
    "encounters": "patient_id start end type n_diagnoses",
    "labs": "patient_id date test value flag",
    "medications": "patient_id date name class",
    "definitions": "name source match guideline",
}


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        pd.DataFrame(rows, columns=HEADERS[name].split()).to_csv(
            folder / f"{name}.csv", index=False
        )
    return folder


def echo(patient, date, lvef):
    return patient, date, "echo", f"LVEF {lvef}%."


def responders(ids, implant=IMPLANT):
    """The three required tables, for patients whose LVEF rises from 25 to 35."""
    day = pd.Timestamp(implant)
    return {
        "patients": [(i, "1940-01-01", "F", "White", "") for i in ids],
        "procedures": [(i, implant, "00.50") for i in ids] + [(ids[0], "2014-01-01", "93306")],
        "notes": [
            echo(i, f"{day + pd.Timedelta(days=days):%Y-%m-%d}", lvef)
            for i in ids
            for days, lvef in ((-10, 25), (365, 35))
        ],
    }


def load(folder, end="", **options):
    records = crt.with_findings(crt.read_records(folder, **options))
    return records, crt.build_cohort(records, end)


def past(folder):
    return crt.before_implant(*load(folder))


def step(flow, unit, words):
    """The one step of a unit whose text holds these words."""
    [row] = flow[(flow["unit"] == unit) & flow["step"].str.contains(words)].itertuples()
    return row
