"""The structured features of the paper's Table 1, each made from one patient's rows alone.

Every function returns a row for each patient and a column for each feature. A count or indicator
is 0 where there is nothing to count; a measurement is NaN where there is none.
"""

from collections.abc import Mapping

import pandas as pd

from second_opinion.crt.data.codes import OTHER

MIN_PATIENTS = 5  # a feature that fewer patients have is not used
VISITS = 5


def _wide(values: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """A frame indexed by (patient, name), with a column for each name and each of its columns.

    Leaving out the rare names leaks nothing, since each training fold would drop them too.
    """
    names = values.index.get_level_values(1)
    common = values[names.map(names.value_counts()).to_numpy() >= MIN_PATIENTS]
    table = common.astype("float32").unstack().reindex(patients).sort_index(axis=1)
    return table.set_axis([f"{name} {column}".strip() for column, name in table.columns], axis=1)


def indicators(rows: pd.DataFrame, columns: list[str], patients: pd.Index) -> pd.DataFrame:
    """1 if any of a patient's rows has the value; a cell may hold a tuple of values."""
    parts = []
    for column in columns:
        pairs = rows[["patient_id", column]].drop_duplicates().explode(column).dropna()
        parts.append(pairs[["patient_id"]].assign(name=f"{column} " + pairs[column].astype(str)))
    index = pd.MultiIndex.from_frame(pd.concat(parts).drop_duplicates())
    return _wide(pd.DataFrame({"": 1}, index), patients).fillna(0)


def latest_and_trend(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The ``latest`` value for each patient and ``by``, and its ``trend``.

    The trend is the latest value less the mean of the earlier ones. Values that share a time
    stamp count as their mean, so the order of a file's rows does not matter.
    """
    keys = ["patient_id", *by]
    series = rows.groupby([*keys, "date"])["value"].mean().dropna()
    values = series.groupby(keys)
    latest = values.last()
    n_earlier = values.count() - 1
    earlier = (values.sum() - latest) / n_earlier.where(n_earlier > 0)
    return pd.DataFrame({"latest": latest, "trend": latest - earlier})


def diagnoses(rows: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """An indicator for each code, its first three characters, and every CCS level above it."""
    rows = rows.explode("code")
    code = rows["code"].astype(str)
    rows["stem"] = code.str[:3].mask(code.str.startswith(OTHER))
    return indicators(rows, ["code", "stem", "ccs"], patients)


def encounters(rows: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """Type, length of stay and number of diagnoses of the last five encounters, and their means."""
    rows = rows.assign(
        inpatient=(rows["type"] == "inpatient").astype(float),
        days=(rows["date"].dt.normalize() - rows["start"].dt.normalize()).dt.days,
    )
    columns = ["inpatient", "days", "n_diagnoses"]
    rows = rows.sort_values(["date", "start", *columns], ascending=False)
    rows["visit"] = rows.groupby("patient_id").cumcount() + 1  # 1 is the latest
    visits = rows[rows["visit"] <= VISITS].set_index(["patient_id", "visit"])[columns]
    means = visits.groupby("patient_id").mean().add_prefix("mean ")
    return _wide(visits, patients).join(means)


def labs(rows: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """For each test: how many results, how many were abnormal, the latest value and the trend."""
    abnormal = (rows["flag"] == "abnormal").groupby([rows["patient_id"], rows["test"]])
    counts = _wide(abnormal.agg(count="size", abnormal="sum"), patients).fillna(0)
    return counts.join(_wide(latest_and_trend(rows, ["test"]), patients))


def structured_features(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each group of features, from the tables that ``before_implant`` returns."""
    people = tables["patients"]
    patients = people.index
    sex_and_race = indicators(people.reset_index(), ["sex", "race"], patients)
    return {
        "demographics": people[["age"]].join(sex_and_race),
        "diagnoses": diagnoses(tables["diagnoses"], patients),
        "medications": indicators(tables["medications"], ["name", "classes"], patients),
        "encounters": encounters(tables["encounters"], patients),
        "labs": labs(tables["labs"], patients),
        "cardiology": _wide(latest_and_trend(tables["findings"], ["concept"]), patients),
    }
