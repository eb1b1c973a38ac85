"""The PhysioNet/Computing in Cardiology Challenges of 2012 (mortality) and 2019 (sepsis).

Both give one small text file for each stay, in archives or unpacked.
"""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Measurements
from second_opinion.icu.data.assemble import assemble, one_hot, read_variables
from second_opinion.tables.archives import archive_members, file_bytes
from second_opinion.tables.reader import Column, read_table

HERE = Path(__file__).parent
SEXES = {0: "Female", 1: "Male"}
ICU_TYPES = {1: "Coronary", 2: "Cardiac surgery", 3: "Medical", 4: "Surgical"}
#: What the 2012 files say once, at admission, and the range in which it can be true.
DESCRIPTORS = {
    "Age": (0, 120),
    "Gender": (0, 1),
    "Height": (100, 250),
    "Weight": (20, 500),
    "ICUType": (1, 4),
    "RecordID": (0, np.inf),
}
OUTCOMES = {
    "RecordID": Column("number"),
    "SAPS-I": Column("number"),
    "SOFA": Column("number"),
    "Length_of_stay": Column("number"),
    "Survival": Column("number"),
    "In-hospital_death": Column("flag"),
}
#: The columns that follow the measurements in the 2019 files.
ABOUT_THE_STAY = ("Age", "Gender", "Unit1", "Unit2", "HospAdmTime", "ICULOS", "SepsisLabel")


def _files(sources: list[Path], pattern: str) -> Iterator[tuple[int, str, bytes]]:
    """The number, place and content of each stay's file, in archives and folders alike."""
    for source in sources:
        if source.is_file():
            members = archive_members(source)
        else:
            paths = (
                Path(folder, name)
                for folder, _, names in os.walk(source, followlinks=True)
                for name in names
                if re.fullmatch(pattern, name)
            )
            members = ((path.relative_to(source).as_posix(), file_bytes(path)) for path in paths)
        for name, content in members:
            if match := re.fullmatch(pattern, name.rpartition("/")[2]):
                yield int(match[1]), f"{source}/{name}", content


def _records(
    sources: list[Path], pattern: str, separator: str, types: dict[str, pa.DataType]
) -> tuple[pd.Series, np.ndarray, pa.Table]:
    """Each stay's file by its number, then every file's rows as one table, and each row's stay."""
    places, bodies = {}, {}
    for number, place, content in _files(sources, pattern):
        header, _, body = content.removeprefix(codecs.BOM_UTF8).partition(b"\n")
        if header.strip() != separator.join(types).encode() or not body.strip():
            raise InputError(
                f"{place}, row 1: it does not start with the challenge's header and one row. "
                "Restore the file from the release."
            )
        places[number], bodies[number] = place, body.rstrip() + b"\n"
    if not places:
        raise InputError(f"{sources[0]}: it holds no stay's file. Download it again.")

    def parse(text: bytes) -> pa.Table:
        return csv.read_csv(
            io.BytesIO(b"header\n" + text),  # so that an error gives the row as in the file
            csv.ReadOptions(column_names=list(types), skip_rows=1, use_threads=False),
            csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types),
        )

    numbers = sorted(places)
    stay = np.repeat(
        np.arange(len(numbers), dtype=np.int32), [bodies[n].count(b"\n") for n in numbers]
    )
    try:
        table = parse(b"".join(bodies[n] for n in numbers))
    except pa.ArrowInvalid:
        for number in numbers:
            try:
                parse(bodies[number])
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"{places[number]}: {error}. Restore it from the release."
                ) from None
        raise
    return pd.Series(places).sort_index(), stay, table


def _refuse(
    places: pd.Series, stay: np.ndarray, wrong: np.ndarray, column: str, cause: str
) -> None:
    if wrong.any():
        at = wrong.argmax()
        row = at - np.searchsorted(stay, stay[at]) + 2
        raise InputError(
            f"{places.iloc[stay[at]]}, row {row}, column {column!r}: {cause}. "
            "Restore the file from the release."
        )


def _outcomes(files: list[Path], places: pd.Series) -> pd.DataFrame:
    """The 2012 outcomes, in the order of the stays; the release writes -1 for unknown."""
    outcomes = pd.concat(read_table(file, OUTCOMES).frame for file in files).set_index("RecordID")
    counts = outcomes.index.value_counts().reindex(places.index, fill_value=0)
    for place, count in zip(places[counts != 1], counts[counts != 1], strict=True):
        raise InputError(
            f"{place}: its RecordID has {count} rows in the Outcomes files, not one. "
            "Put its set's Outcomes file, from the release, in the same folder."
        )
    return outcomes.loc[places.index].replace(-1, np.nan)


def read_2012(sources: list[Path], outcome_files: list[Path]) -> Cohort:
    """The first 48 hours of each stay, with death in hospital and the days spent there.

    SAPS-I and SOFA come from the outcome files: they are comparators, never inputs. Nor is
    ``survival_days``, the days to a death in or out of hospital, infinite if none is recorded.
    """
    label = pa.dictionary(pa.int32(), pa.string())
    types = {"Time": label, "Parameter": label, "Value": pa.float64()}
    places, stay, table = _records(sources, r"(\d+)\.txt", ",", types)
    time, parameter = (table[name].to_pandas().cat for name in ("Time", "Parameter"))
    clock = time.categories.str.extract(r"^(\d+):(\d\d)$").astype(float)
    hour = (clock[0] + clock[1] / 60).to_numpy()[time.codes]
    _refuse(places, stay, np.isnan(hour), "Time", "it is not hours and minutes")
    variables = read_variables(HERE / "physionet2012_variables.csv")
    names = pd.Index([v.name for v in variables]).union(pd.Index(list(DESCRIPTORS)), sort=False)
    variable = names.get_indexer(parameter.categories).astype(np.int16)[parameter.codes]
    value = table["Value"].to_numpy()

    flow = Flow()
    flow.count("Files read", "stays", len(places))
    flow.count("Rows read", "measurements", len(stay))
    about = pd.DataFrame(np.nan, places.index, list(DESCRIPTORS))
    timed = np.ones(len(stay), bool)
    for name, (low, high) in DESCRIPTORS.items():
        # Weight is both: the first at 00:00 describes the patient, and later ones are a series.
        at = np.flatnonzero((variable == names.get_loc(name)) & (hour == 0))
        at = at[np.unique(stay[at], return_index=True)[1]]
        timed[at] = False
        possible = (value[at] >= low) & (value[at] <= high)
        about.loc[places.index[stay[at[possible]]], name] = value[at[possible]]
        if changed := (~possible & (value[at] != -1)).sum():
            flow.count(
                f"Impossible {name.lower()} read as unknown", "stays", len(places), changed=changed
            )
    kept = flow.keep("Not a description given at admission", "measurements", timed)
    named = (parameter.categories != "")[parameter.codes]
    unknown = kept & named & ((variable < 0) | (variable >= len(variables)))
    _refuse(places, stay, unknown, "Parameter", "it is none of the challenge's variables")
    kept = flow.keep("Names its variable", "measurements", named, kept)
    kept = flow.keep("Has a value", "measurements", value != -1, kept)

    outcomes = _outcomes(outcome_files, places)
    stays = pd.DataFrame(
        {
            "stay_id": places.index,
            "hours": 48.0,
            "age": about["Age"],
            "sex": about["Gender"].map(SEXES),
            "icu_type": about["ICUType"].map(ICU_TYPES),
            "saps_i": outcomes["SAPS-I"].to_numpy(),
            "sofa": outcomes["SOFA"].to_numpy(),
            "mortality": outcomes["In-hospital_death"].to_numpy(),
            "hospital_hours": 24 * outcomes["Length_of_stay"].to_numpy(),
            "survival_days": outcomes["Survival"].fillna(np.inf).to_numpy(),
        }
    )
    static = about[["Age", "Gender", "Height", "Weight"]].set_axis(
        ["age", "sex->Male", "height", "weight"], axis=1
    )
    static = static.join(one_hot(stays["icu_type"], ICU_TYPES.values()))
    rows = Measurements(stay[kept], variable[kept], hour[kept], value[kept])
    return assemble("own", "own", stays, static, rows, variables, flow, source="physionet-2012")


def read_2019(sources: list[Path]) -> Cohort:
    """Hourly rows from two hospitals, with the challenge's label: sepsis now or within six hours.

    Time is the files' ``ICULOS``, so a record that starts late starts with empty hours. A record
    ends soon after sepsis begins, so its length is no length of stay and is never an input.
    """
    variables = read_variables(HERE / "physionet2019_variables.csv")
    types = dict.fromkeys([*(v.name for v in variables), *ABOUT_THE_STAY], pa.float64())
    places, stay, table = _records(sources, r"p(\d+)\.psv", "|", types)
    hour, label = table["ICULOS"].to_numpy(), table["SepsisLabel"].to_numpy()
    starts = np.diff(stay, prepend=-1) > 0
    counting = np.where(starts, (hour >= 1) & (hour % 1 == 0), np.diff(hour, prepend=0) == 1)
    _refuse(places, stay, ~counting, "ICULOS", "it does not count the hours one by one")
    rising = np.isin(label, (0, 1)) & (starts | (np.diff(label, prepend=0) >= 0))
    _refuse(places, stay, ~rising, "SepsisLabel", "it is not a run of 0 and then a run of 1")

    about = table.select(ABOUT_THE_STAY).filter(starts).to_pandas()
    hours = about["ICULOS"] + np.bincount(stay) - 1
    septic_hours = np.bincount(stay, label)
    stays = pd.DataFrame(
        {
            "stay_id": places.index,
            "hours": hours,
            "first_hour": about["ICULOS"],
            "age": about["Age"],
            "sex": about["Gender"].map(SEXES),
            "icu_type": (about["Unit1"] + 2 * about["Unit2"]).map({1: "Medical", 2: "Surgical"}),
            "hospital": np.where(places.index > 100_000, "B", "A"),
            "sepsis_hour": np.where(septic_hours > 0, hours - septic_hours + 1, np.inf),
        }
    )
    static = about[["Age", "Gender", "HospAdmTime"]].set_axis(
        ["age", "sex->Male", "hospital_admission_hour"], axis=1
    )
    static = static.join(one_hot(stays["icu_type"], ("Medical", "Surgical")))
    parts = []
    for index, variable in enumerate(variables):
        value = table[variable.name].to_numpy()
        at = np.flatnonzero(~np.isnan(value))
        parts.append((stay[at], np.full(len(at), index, np.int16), hour[at], value[at]))
    rows = Measurements(*map(np.concatenate, zip(*parts, strict=True)))
    del table, parts
    flow = Flow()
    flow.count("Files read", "stays", len(places))
    flow.count("Values read", "measurements", len(rows.stay))
    return assemble("own", "own", stays, static, rows, variables, flow, source="physionet-2019")
