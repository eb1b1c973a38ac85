"""The Medical Event Data Standard (MEDS), into which MIMIC-IV, eICU and OMOP can be converted.

A MEDS folder holds Parquet shards under ``data/``, each row an event with a ``subject_id``, a
``time`` (none for a fact such as sex), a ``code`` and perhaps a ``numeric_value``. A code's parts
are joined by ``//``. DuckDB streams the shards in turn for their codes, the stays, the variables'
counts, and the values of the variables that are kept.
"""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data.assemble import MAX_STAY
from second_opinion.icu.data.database import connect
from second_opinion.icu.data.own import SEXES, Options, own_cohort
from second_opinion.icu.data.timing import HOUR
from second_opinion.tables.archives import reading
from second_opinion.tables.cells import nearest, quote, spelling

#: The events that make a stay, as MIMIC-IV's converter codes them. A code stands for all below it.
CODES = {
    "icu_admission": "ICU_ADMISSION",
    "icu_discharge": "ICU_DISCHARGE",
    "hospital_discharge": "HOSPITAL_DISCHARGE",
    "death": "HOSPITAL_DISCHARGE//DIED",
    "sex": "GENDER",
    "birth": "MEDS_BIRTH",
}
#: The standard's own code for a death, in hospital or long after, and often a bare date.
ANY_DEATH = "MEDS_DEATH"
COMMONEST = 40
DAY = 24 * HOUR

_IN_A_STAY = """
CREATE VIEW measured AS
SELECT stay, subject_id, code, numeric_value, (epoch_us(time) - epoch_us(intime)) / 3.6e9 AS hours
FROM events JOIN stays USING (subject_id)
WHERE isfinite(numeric_value) AND time BETWEEN intime AND until
"""
_COUNTS = """
SELECT code, count(DISTINCT subject_id) AS patients, count(*) AS n FROM measured
GROUP BY code ORDER BY patients DESC, n DESC, code
"""
_VALUES = """
SELECT stay, hours, variable, numeric_value AS value FROM measured JOIN kept USING (code)
"""


def find_shards(folder: Path) -> list[Path]:
    """The Parquet files under ``data/``, but not those in hidden folders."""
    pattern = f"{glob.escape(str(folder))}/data/**/*.parquet"
    names = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path.rglob skips linked folders)
    return sorted(path for path in map(Path, names) if path.is_file())


def read_meds(name: str, shards: list[Path], options: Options) -> Cohort:
    """Every ICU stay, with the commonest numeric variables or those that ``options`` names."""
    folder = Path(name)  # given as text, since a path would have its every file checksummed
    codes = _roles(options.codes)
    for shard in shards:
        _check_schema(shard)
    flow = Flow()
    with connect() as db, reading(folder, duckdb.IOException, duckdb.InvalidInputException):
        _open(db, shards)
        counted = db.sql("SELECT code, count(*) AS n FROM events GROUP BY code").df().dropna()
        seen = counted.sort_values(["n", "code"], ascending=False).set_index("code")["n"]
        matches = {role: _matching(seen.index, codes[role]) for role in codes}
        stays = _stays(_events(db, matches), flow)
        _require_codes(folder, matches, options.codes, seen, len(stays))
        flow.require("stays", folder)
        # The events that define a stay or its outcome are never inputs, even if they hold a number.
        reserved = [code for found in matches.values() for code in found]
        rows = _measurements(db, folder, stays, options, reserved, flow)
    stays = stays.drop(columns=["subject_id", "intime", "until"])
    return own_cohort("meds", folder, stays, stays[[]], rows, flow, options.hourly)


def _roles(given: Mapping[str, str | list[str]]) -> dict[str, list[str]]:
    """The codes of each kind of event."""
    roles = {"any_death": [ANY_DEATH]}
    for role, codes in {**CODES, **given}.items():
        listed = codes if isinstance(codes, list) else [codes]
        if role not in CODES or not all(isinstance(code, str) and code for code in listed):
            raise InputError(
                f"-p codes cannot set {quote(role)}. Give a code, or a list of codes, for any of "
                f"{', '.join(CODES)}."
            )
        roles[role] = listed
    return roles


def _matching(seen: pd.Index, codes: Sequence[str]) -> list[str]:
    """Those of the data's codes that equal one of ``codes``, or lie below it."""
    starts = tuple(code.rstrip("/") + "//" for code in codes)
    return [code for code in seen if f"{code}//".startswith(starts)]


def _check_schema(shard: Path) -> None:
    with reading(shard, pa.ArrowException):
        schema = pq.read_schema(shard)
    for column in ("subject_id", "time", "code"):
        if column not in schema.names:
            raise InputError(
                f"{shard}: the column {column!r} is missing, so it is not in today's MEDS format. "
                "Convert your data again, with a converter for MEDS 0.4."
            )
    kind = schema.field("time").type
    if not pa.types.is_timestamp(kind) and not pa.types.is_null(kind):
        raise InputError(f"{shard}, column 'time': it holds {kind}. MEDS asks for a timestamp.")


def _open(db: duckdb.DuckDBPyConnection, shards: list[Path]) -> None:
    """Make ``events`` a view of all shards. The standard lets one omit ``numeric_value``."""
    paths = [glob.escape(str(shard.absolute())) for shard in shards]
    files = db.read_parquet(paths, union_by_name=True, hive_partitioning=False)
    value = "numeric_value" if "numeric_value" in files.columns else "NULL"
    files.select(
        "subject_id, make_timestamp(epoch_us(time)) AS time, code::TEXT AS code, "
        f"{value}::DOUBLE AS numeric_value"
    ).create_view("events")


def _events(
    db: duckdb.DuckDBPyConnection, matches: Mapping[str, list[str]]
) -> dict[str, pd.DataFrame]:
    """The events of each role, once each and in the order of time."""
    wanted = [code for codes in matches.values() for code in codes]
    db.register("wanted", pa.table({"code": pa.array(wanted, pa.string())}))
    query = "SELECT DISTINCT subject_id, time, code FROM events SEMI JOIN wanted USING (code)"
    found = db.sql(query).df().sort_values(["time", "subject_id", "code"])
    timed = found.dropna()
    events = {role: timed[timed["code"].isin(codes)] for role, codes in matches.items()}
    return events | {"sex": found[found["code"].isin(matches["sex"])]}


def _require_codes(
    folder: Path, matches: Mapping[str, list[str]], given: Mapping, seen: pd.Series, stays: int
) -> None:
    """Stop if the data has other codes than ours: every patient would seem to have survived."""
    needed = ["icu_admission", "icu_discharge", "hospital_discharge", *given]
    discharges = matches["hospital_discharge"]
    # A few stays may really have had no death.
    if stays >= 50 or re.search("expired|dea[dt]|died|deceased", " ".join(discharges), re.I):
        needed.append("death")
    for role in needed:
        if not matches[role]:
            among = discharges if role == "death" else seen.index[:5000]
            raise InputError(
                f"{folder}: no event has the code for {role}, {given.get(role, CODES[role])!r}; "
                f"the nearest are {nearest(CODES[role], among)}. "
                f"""Name yours with -p codes '{{"{role}": "CODE"}}'."""
            )


def _next(start: pd.DataFrame, events: pd.DataFrame, **rule: object) -> pd.DataFrame:
    """For each row of ``start``, the subject's first event after it, under the row's own index."""
    start = start[["subject_id", "time"]].sort_values("time")
    events = events.assign(at=events["time"])
    rule = {"direction": "forward", "allow_exact_matches": False} | rule
    found = pd.merge_asof(start, events, on="time", by="subject_id", **rule)
    return found.set_axis(start.index).sort_index()


def _discharges(events: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each way of leaving hospital: its subject, its time, and whether the patient ``died``."""
    left = events["hospital_discharge"].reset_index(drop=True)
    # A death may be the discharge itself, or an event of its own that is known only by its date.
    deaths = events["death"]
    apart = deaths[~deaths["code"].isin(left["code"])]
    timed = pd.concat([events["any_death"], apart]).sort_values("time")
    timed = timed[timed["time"] != timed["time"].dt.normalize()]
    # Whatever a discharge's code says, nobody whose death was already timed left alive.
    known = pd.concat([apart, timed]).sort_values("time")
    earlier = _next(left, known, direction="backward", allow_exact_matches=True)
    left["died"] = (left["code"].isin(deaths["code"]) | earlier["at"].notna()).astype(float)
    # MIMIC-IV often stamps such a discharge at midnight, and has the real time in MEDS_DEATH.
    exact = _next(left.assign(time=left["time"] + DAY), timed, direction="backward")
    left["time"] = left["time"].mask((left["died"] == 1) & exact["at"].notna(), exact["at"])
    return left.sort_values(["time", "died"], ascending=[True, False])


def _stays(events: Mapping[str, pd.DataFrame], flow: Flow) -> pd.DataFrame:
    """A stay for each ICU admission. Its outcome is the first hospital discharge after it."""
    admitted = events["icu_admission"].drop_duplicates(["subject_id", "time"])
    admitted = admitted.sort_values(["subject_id", "time"], ignore_index=True)
    subject, intime = admitted["subject_id"], admitted["time"]
    readmitted = intime.groupby(subject).shift(-1)
    outtime = _next(admitted, events["icu_discharge"])["at"]
    outtime = outtime.mask((outtime > readmitted) | (outtime > intime + MAX_STAY * HOUR))
    left = _next(admitted, _discharges(events))
    latest = pd.concat([readmitted, left["at"], intime + MAX_STAY * HOUR], axis=1).min(axis=1)

    number = subject.groupby(subject).cumcount() + 1
    born = events["birth"].groupby("subject_id")["time"].first().reindex(subject)
    sex = events["sex"].groupby("subject_id")["code"].first().reindex(subject)
    stays = pd.DataFrame(
        {
            "stay_id": subject.astype(str) + "-" + number.astype(str),
            "patient_id": subject.astype(str),
            "subject_id": subject,
            "intime": intime,
            "until": outtime.fillna(latest),
            "age": (intime - born.to_numpy()) / (365.25 * DAY),
            "sex": _detail(sex).map(SEXES).to_numpy(),
            "icu_type": _detail(admitted["code"]),
            "mortality": left["died"],
            "los_hours": (outtime - intime) / HOUR,
            "death_hour": ((left["at"] - intime) / HOUR).mask(left["died"] == 0, np.inf),
        }
    )
    flow.count("ICU admissions read", "stays", len(stays))
    flow.note("No hospital discharge follows, so no outcome", "stays", left["at"].isna())
    unknown = [name for name in ("age", "sex", "icu_type") if stays[name].isna().all()]
    # In the plain format's order, so that the same stays give the same splits and batches.
    return stays.drop(columns=unknown).sort_values("stay_id", ignore_index=True)


def _detail(codes: pd.Series) -> pd.Series:
    """A code's second part, such as ``f`` from ``GENDER//F``."""
    return codes.astype("str").str.extract(r"//(.+?)(?://|$)", expand=False).str.lower()


def _measurements(
    db: duckdb.DuckDBPyConnection,
    folder: Path,
    stays: pd.DataFrame,
    options: Options,
    reserved: list[str],
    flow: Flow,
) -> pd.DataFrame:
    """The values of the kept variables during each stay."""
    windows = stays[["subject_id", "intime", "until"]]
    db.from_df(windows.assign(stay=np.arange(len(stays), dtype=np.int32))).create("stays")
    db.execute(_IN_A_STAY)
    counts = db.sql(_COUNTS).df().set_index("code")["n"].drop(reserved, errors="ignore")
    named = options.variables
    for name in named:
        if options.every_variable and not _matching(counts.index, [name]):
            raise InputError(
                f"{folder}: no stay has a number under the code {quote(name)}; the nearest are "
                f"{nearest(name, counts.index[:5000])}. Correct -p variables."
            )
    kept = _matching(counts.index, named) if named else list(counts.index[:COMMONEST])
    kept.sort(key=lambda code: (spelling(code), code))
    (events,) = db.sql("SELECT count(*) FROM events").fetchall()[0]
    flow.count("Events read", "measurements", events)
    numbers = counts.sum()
    chosen = counts[kept].sum()
    which = "chosen" if named else f"{COMMONEST} commonest"
    flow.count("Is a number, taken during an ICU stay", "measurements", numbers, events - numbers)
    flow.count(f"Is one of the {which} variables", "measurements", chosen, removed=numbers - chosen)
    flow.require("measurements", folder)

    db.register("kept", pa.table({"code": kept, "variable": np.arange(len(kept), dtype=np.int32)}))
    rows = db.sql(_VALUES).df()
    return rows.assign(variable=pd.Categorical.from_codes(rows["variable"], pd.Index(kept)))


def descriptions(folder: Path) -> dict[str, str]:
    """What each code means, where ``metadata/codes.parquet`` says."""
    path = folder / "metadata" / "codes.parquet"
    if not path.is_file():
        return {}
    with reading(path, pa.ArrowException):
        codes = pd.read_parquet(path).reindex(columns=["code", "description"]).dropna()
    return dict(zip(codes["code"], codes["description"], strict=True))
