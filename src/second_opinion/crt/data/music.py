"""MUSIC: 992 real outpatients with chronic heart failure, at eight Spanish hospitals.

Martin-Yebra, Martínez and Laguna, PhysioNet, version 1.0.1. It is not a CRT cohort, and has no
notes and no second LVEF. Of the paper's outcome it can give one part: death within 18 months.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow

HORIZON_DAYS = 548
# Each group's first and last column. Those before "Age" are follow-up and outcome, never inputs.
GROUPS = {
    "demographics and signs": ("Age", "Systolic blood pressure (mmHg)"),
    "history": ("HF etiology - Diagnosis", "alcohol consumption (standard units)"),
    "labs": ("Albumin (g/L)", "Urea (mg/dL)"),
    "imaging": (
        "Signs of pulmonary venous hypertension (yes=1)",
        "Left ventricle end-systolic diameter (mm)",
    ),
    "ECG": ("ECG rhythm ", "Intraventricular conduction disorder"),
    "Holter": ("Holter  rhythm ", "pNN50 (%)"),
    "medications": ("Calcium channel blocker (yes=1)", "Nitrovasodilator (yes=1)"),
}
CODED = [  # their numbers name categories, which subject-info_codes.csv lists
    "HF etiology - Diagnosis",
    "Prior implantable device",
    "Prior Revascularization",
    "Mitral flow pattern",
    "ECG rhythm ",
    "Intraventricular conduction disorder",
    "Holter  rhythm ",
    "Paroxysmal supraventricular tachyarrhythmia",
    "Bradycardia",
]
UNMEASURED = ["PR interval (ms)", "Number of supraventricular premature beats in 24h"]  # as 999
DAMAGED = [  # each repeats other columns, and holds values such as 9,929,166,667 or -645
    "Number of ventricular premature contractions per hour",
    "RR range (ms)",
]


def _guideline_criteria(patients: pd.DataFrame) -> pd.DataFrame:
    """The variables that the paper lists as the guidelines'."""
    criteria = {
        "NYHA class": patients["NYHA class"],
        "LVEF": patients["LVEF (%)"],
        "QRS": patients["QRS duration (ms)"],
        "LBBB": patients["Intraventricular conduction disorder"] == 2,
        "ischaemic": patients["HF etiology - Diagnosis"] == 2,
        "sinus rhythm": patients["ECG rhythm "] == 0,
        "atrial fibrillation": patients["ECG rhythm "] == 1,
    }
    return pd.DataFrame(criteria, dtype=float)


def read_music(folder: Path) -> tuple[dict[str, pd.DataFrame], pd.Series, pd.DataFrame]:
    """Each group of features, who died within 18 months, and the cohort's flow."""
    patients = pd.read_csv(folder / "subject-info.csv", sep=";", decimal=",", encoding="cp1252")
    patients.index = pd.Index(patients["Patient ID"].str.removeprefix("P").astype(int))
    patients["Age"] = patients["Age"].replace(">89", "90").astype(float)
    patients[UNMEASURED] = patients[UNMEASURED].replace(999, np.nan)

    ended = patients["Follow-up period from enrollment (days)"] <= HORIZON_DAYS
    died = ended & (patients["Cause of death"] > 0)
    flow = Flow()
    flow.count("Enrolled", "patients", len(patients))
    known = flow.keep("Not lost or transplanted within 18 months", "patients", died | ~ended)
    patients = patients[known]

    groups = {"guideline criteria": _guideline_criteria(patients)}
    for group, (first, last) in GROUPS.items():
        columns = patients.loc[:, first:last].drop(columns=DAMAGED, errors="ignore")
        coded = [name for name in CODED if name in columns]
        groups[group] = pd.get_dummies(columns, columns=coded, dtype=float)
    return groups, died[patients.index], flow.frame()
