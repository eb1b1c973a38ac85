"""The tables of a hospital extract: their columns, and the labels that each may hold."""

from second_opinion.tables.reader import Column

REQUIRED = ("patients", "procedures", "notes")
FINDINGS = {  # each finding, and the notes that it is taken from
    "lvef": ("echo", "cath"),
    "qrs": ("ecg",),
    "lbbb": ("ecg",),
    "sinus_rhythm": ("ecg",),
    "nyha": ("echo", "cath", "ecg", "other"),
}


def _spellings(**labels: str) -> dict[str, str]:
    """Each label under its own name, and under each of its other spellings."""
    known: dict[str, str] = {}
    for label, others in labels.items():
        known |= dict.fromkeys([label, *others.split("|")], label)
    return known


LABELS = {
    ("patients", "sex"): _spellings(female="f|woman", male="m|man", unknown="u|x|o|other"),
    ("diagnoses", "system"): _spellings(
        icd9="9|9.0|09|i9|icd9cm|http://hl7.org/fhir/sid/icd-9-cm",
        icd10="10|10.0|i10|icd10cm|icd10gm|icd10am|icd10ca|icd10who"
        "|http://hl7.org/fhir/sid/icd-10|http://hl7.org/fhir/sid/icd-10-cm",
        other="snomed|snomedct|sct|http://snomed.info/sct|read|ctv3|icpc|icpc2|icd11|imo|local",
    ),
    ("encounters", "type"): _spellings(
        inpatient="i|ip|1|admission|admitted",
        outpatient="o|op|0|clinic|office|ambulatory|emergency|ed|er|observation|telephone",
    ),
    ("labs", "flag"): _spellings(
        abnormal="a|aa|abn|h|hh|high|l|ll|low|critical|*|!|1|1.0|true|yes|y",
        normal="n|0|0.0|false|no|none",
    ),
    ("notes", "type"): _spellings(
        echo="echocardiogram|echocardiography|tte",
        cath="catheterisation|catheterization",
        ecg="ekg|electrocardiogram",
        other="clinic",
    ),
}

_DATED = {"patient_id": Column("id"), "date": Column("date")}
_TEXT = Column("text", blank=True)
_LABEL = Column("label", blank=True)
_OPTIONAL = Column("label", required=False, blank=True)
TABLES = {
    "patients": {
        "patient_id": Column("id"),
        "birth_date": Column("date", blank=True),
        "sex": _LABEL,
        "race": _LABEL,
        "death_date": Column("date", blank=True),
    },
    "procedures": _DATED | {"code": _TEXT},
    "notes": _DATED | {"type": _LABEL, "text": _TEXT},
    "diagnoses": _DATED | {"code": _TEXT, "system": _OPTIONAL},
    "encounters": {
        "patient_id": Column("id"),
        "start": Column("date"),
        "end": Column("date", blank=True),
        "type": Column("label"),
        "n_diagnoses": Column("number", blank=True),
    },
    "labs": _DATED
    | {
        "test": Column("label"),
        "value": Column("measure", blank=True),
        "flag": _LABEL,
        "unit": Column("label", required=False, blank=True, aliases=["units", "valueuom"]),
    },
    "medications": _DATED | {"name": _TEXT, "class": _OPTIONAL, "route": _OPTIONAL},
}
# A row whose cell in this column is empty says nothing.
CONTENT = {"procedures": "code", "notes": "text", "diagnoses": "code", "medications": "name"}

# For a definition: its unit; a median too high to be in it; and what values in other units are
# divided by. Values with so high a median and no stated unit are in the first of those.
UNITS = {
    "Creatinine (mg/dL)": ("mg/dl", 25, {"umol/l": 88.4, "μmol/l": 88.4, "micromol/l": 88.4}),
    "Haemoglobin (g/dL)": ("g/dl", 25, {"g/l": 10, "mmol/l": 0.6206}),
}

# Each reference table may also keep the name that its publisher gave it.
REFERENCES = {
    "ccs": ("ccs", "ccs_multi_dx_tool_2015"),
    "drug_classes": ("drug_classes", "fda_drug_classes"),
}
# AHRQ's own file puts its headers and codes in single quotes.
CCS = {
    name: Column("text", blank=True, aliases=[f"'{name}'"])
    for name in ("ICD-9-CM CODE", *(f"CCS LVL {level}" for level in range(1, 5)))
}
DRUG_CLASSES = {"name": _TEXT, "class": Column("label", blank=True, aliases=["drug_class"])}
SOURCES = ("procedure", "age", "sex", "race", "diagnosis", "lab", "medication", *FINDINGS)
DEFINITIONS = {
    "name": Column("text"),
    "source": Column("label", labels=SOURCES),
    "match": _TEXT,
    "guideline": Column("flag"),
}
