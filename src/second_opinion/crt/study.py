"""From records to features: the steps that join the package's other modules."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.crt.commands import write_tables
from second_opinion.crt.data.definitions import traits
from second_opinion.crt.data.findings import findings_table
from second_opinion.crt.data.records import Records, read_records
from second_opinion.crt.data.simulator import Hospital, simulate_hospital
from second_opinion.crt.features import BASELINES, Features, assemble
from second_opinion.crt.structured import structured_features
from second_opinion.errors import InputError
from second_opinion.runtime.jobs import cached


def read_hospital(hospital: Hospital) -> Records:
    """Save a simulated hospital's tables as files, and read them as any user's are read."""
    with tempfile.TemporaryDirectory() as folder:
        write_tables(hospital.tables, Path(folder))
        return read_records(folder)


def agreement_with_truth(patients: pd.DataFrame, truth: pd.DataFrame) -> float:
    """Of the patients in either table, the share whose implant, LVEFs and outcome agree."""
    ours, true = patients.align(truth, axis=0)
    columns = ["implant", "baseline_lvef", "died", "lvef_fell"]
    follow_up = (ours["follow_up_lvef"] == true["follow_up_lvef"]) | (true["died"] == 1)
    return ((ours[columns] == true[columns]).all(axis=1) & follow_up).mean()


def make_features(
    past: Records, train: np.ndarray, dimensions: int = 50, seed: int = 0
) -> Features:
    """The paper's features and the two baselines, from the result of ``before_implant``."""
    if dimensions < 1:
        raise InputError(f"dimensions is {dimensions}. Ask for at least 1.")
    groups, definitions = structured_features(past.tables), past.definitions
    criteria = traits(past.tables, definitions[definitions["guideline"] == 1])
    lvef = pd.DataFrame({"lvef": groups["cardiology"]["lvef latest"]})
    groups |= dict(zip(BASELINES, (lvef, criteria), strict=True))
    groups = {name: frame.dropna(axis=1, how="all") for name, frame in groups.items()}
    # word2vec depends on the order of its sentences, and a file's order must not matter.
    notes = past.tables["notes"].sort_values(["patient_id", "date", "text"], ignore_index=True)
    return cached(
        assemble,
        groups=groups,
        notes=notes[["patient_id", "text"]],
        patients=lvef.index,
        train=train,
        dimensions=dimensions,
        seed=seed,
    )


def example_patient(seed: int = 0) -> pd.DataFrame:
    """One simulated survivor's notes: ``day`` from the implant, ``type``, and any ``lvef``."""
    hospital = simulate_hospital(60, seed=seed)
    truth, notes = hospital.truth, hospital.tables["notes"]
    notes = notes[notes["patient_id"].isin(truth.index[truth["included"] & ~truth["died"]])]
    reports = notes[notes["type"].str.lower().isin(["echo", "cath"])]
    patient = reports["patient_id"].value_counts().idxmax()
    lvef = findings_table(reports).query("concept == 'lvef' and not historical")
    notes = notes[notes["patient_id"] == patient]
    day = (notes["date"] - truth["implant"][patient]).dt.days
    return notes[["type"]].assign(day=day, lvef=lvef.groupby("note")["value"].first())


def specialty_task(
    notes: pd.DataFrame, dimensions: int = 50, seed: int = 0
) -> tuple[Features, np.ndarray]:
    """Text features of real notes, and whether each is filed under surgery.

    Each note stands for a patient. A random third is set aside for word2vec to learn from.
    """
    notes = notes.reset_index(drop=True)
    studied = notes.sample(frac=2 / 3, random_state=seed).sort_index()
    texts = notes[["text"]].assign(patient_id=notes.index)
    features = cached(
        assemble,
        groups={},
        notes=texts,
        patients=studied.index,
        train=np.arange(0),
        dimensions=dimensions,
        seed=seed,
    )
    return features, (studied["specialty"] == "Surgery").to_numpy(int)
