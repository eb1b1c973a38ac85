"""The heart-failure patients among 101,766 real hospital stays of people with diabetes.

Strack et al. (2014), UCI data set 296. It is not a CRT cohort. But it has the paper's kinds of
structured feature, a common outcome, and thirteen times as many patients.
"""

from typing import IO

import pandas as pd

from second_opinion.audit.flow import Flow

HEART_FAILURE = "428"
DIAGNOSES = ["diag_1", "diag_2", "diag_3"]
DIED_OR_HOSPICE = ["11", "13", "14", "19", "20", "21"]  # codes of the discharge, in IDs_mapping.csv
COUNTS = [
    *("time_in_hospital", "number_diagnoses", "num_procedures", "num_lab_procedures"),
    *("num_medications", "number_inpatient", "number_outpatient", "number_emergency"),
]
ROUTES = ["admission_type_id", "admission_source_id", "discharge_disposition_id"]


def _groups(stays: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """What is known at discharge, in the groups of the paper's Table 1."""
    age = stays["age"].str.extract(r"(\d+)", expand=False).astype(float)  # "[70-80)" is 70
    codes = stays[DIAGNOSES].stack().dropna()
    return {
        "demographics": pd.get_dummies(stays[["gender", "race"]]).assign(age=age),
        "diagnoses": pd.get_dummies(codes).groupby(level=0).max(),
        "medications": stays.loc[:, "metformin":"metformin-pioglitazone"] != "No",
        "encounters": stays[COUNTS].astype(float).join(pd.get_dummies(stays[ROUTES])),
        "labs": pd.get_dummies(stays[["A1Cresult", "max_glu_serum"]]),
    }


def read_readmissions(file: IO[bytes]) -> tuple[dict[str, pd.DataFrame], pd.Series, pd.DataFrame]:
    """Each group of features, who was ever readmitted, and the flow, from ``diabetic_data.csv``."""
    # "None" is a lab test that was not done, so only "?" is a missing value.
    stays = pd.read_csv(file, dtype=str, keep_default_na=False, na_values=["?"])
    stays = stays.sort_values("encounter_id", key=lambda ids: ids.astype(int))
    flow = Flow()
    flow.count("Rows read", "stays", len(stays))
    listed = (stays[DIAGNOSES] == HEART_FAILURE).any(axis=1)
    stays = stays[flow.keep("Heart failure is listed", "stays", listed)]
    first = ~stays["patient_nbr"].duplicated()
    stays = stays[flow.keep("The patient's first such stay", "stays", first)]
    could_return = ~stays["discharge_disposition_id"].isin(DIED_OR_HOSPICE)
    stays = stays[flow.keep("Left alive, and not for a hospice", "stays", could_return)]
    stays = stays.reset_index(drop=True)
    return _groups(stays), stays["readmitted"] != "NO", flow.frame()
