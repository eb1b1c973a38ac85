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
    return {text: label for label, others in labels.items() for text in (label, *others.split("|"))}


LABELS = {
    ("patients", "sex"): _spellings(female="f|woman", male="m|man", unknown="u|x|o|other"),
    ("diagnoses", "system"): _spellings(icd9="9|9.0|icd9cm", icd10="10|10.0|icd10cm"),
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
_TEXT, _LABEL = Column("text", blank=True), Column("label", blank=True)
TABLES = {
    "patients": {
        "patient_id": Column("id"),
        "birth_date": Column("date"),
        "sex": _LABEL,
        "race": _LABEL,
        "death_date": Column("date", blank=True),
    },
    "procedures": _DATED | {"code": _TEXT},
    "notes": _DATED | {"type": _LABEL, "text": _TEXT},
    "diagnoses": _DATED | {"code": _TEXT, "system": Column("label", required=False, blank=True)},
    "encounters": {
        "patient_id": Column("id"),
        "start": Column("date"),
        "end": Column("date", blank=True),
        "type": Column("label"),
        "n_diagnoses": Column("number", blank=True),
    },
    "labs": _DATED
    | {"test": Column("label"), "value": Column("measure", blank=True), "flag": _LABEL},
    "medications": _DATED | {"name": _TEXT, "class": Column("label", required=False, blank=True)},
}
# A row whose cell in this column is empty says nothing.
CONTENT = {"procedures": "code", "notes": "text", "diagnoses": "code", "medications": "name"}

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
