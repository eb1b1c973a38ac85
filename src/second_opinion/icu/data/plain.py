"""The plain format: a table of ``stays``, and a long or wide table of ``measurements``.

Both go through the shared table reader, so they may be saved in any form that it knows. Times are
hours since ICU admission, or clock times. Of the stays' other columns, only those named here or in
``static`` become inputs: a discharge destination that happened to be exported must not reach a
model.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import timing
from second_opinion.icu.data.own import MAX_VARIABLES, SEXES, Options, own_cohort
from second_opinion.tables.cells import nearest, quote, spelling
from second_opinion.tables.reader import (
    Column,
    Table,
    check_mapping,
    match_labels,
    read_header,
    read_table,
)

_STAY_ID = Column("id", aliases=("icustay_id",))
_NUMBER = Column("number", required=False, blank=True)
_TIME = Column("time", required=False, blank=True)
_LABEL = Column("label", required=False, blank=True)
_VALUE = Column("measure", blank=True)
STAYS = {
    "stay_id": _STAY_ID,
    "patient_id": Column("id", aliases=("subject_id",)),
    "mortality": replace(_LABEL, aliases=("hospital_expire_flag",)),
    **dict.fromkeys(["los_hours", "los_days", "death_hour"], _NUMBER),
    **dict.fromkeys(["intime", "outtime", "deathtime"], _TIME),
    "age": Column("age", required=False, blank=True),
    **dict.fromkeys(["height", "weight", "saps_i", "sofa"], _NUMBER),
    "sex": replace(_LABEL, aliases=("gender",)),
    "icu_type": _LABEL,
    "ethnicity": _LABEL,
}
MEASUREMENTS = {
    "stay_id": _STAY_ID,
    "hours": Column("number", aliases=("hour",)),
    "time": Column("time", aliases=("charttime",)),
    "variable": Column("label"),
    "value": _VALUE,
}
FATES = {
    **dict.fromkeys(["died", "dead", "expired", "1", "1.0", "1,0"], "died"),
    **dict.fromkeys(["survived", "alive", "0", "0.0", "0,0"], "survived"),
    **dict.fromkeys(["yes", "y", "true", "t"], "died"),
    **dict.fromkeys(["no", "n", "false", "f"], "survived"),
}
TABLES = {"stays": STAYS, "measurements": MEASUREMENTS}
#: Headers that give a length of stay without saying its unit.
_A_LENGTH = re.compile(r"(icu)?(los|lengthofstay|staylength)(icu)?(h|hr|hrs|hours|d|days)?")
#: In a wide table, the headers that may hold an outcome, and those of identifiers.
_AN_OUTCOME = re.compile(
    r"death|died|dead|mortal|expire|surviv|outcome|label|target|discharg|remaining|\blos\b|stay\b"
)
_AN_IDENTIFIER = re.compile(
    r"(?<!item) id$|^(id|mrn|index|row)$|^unnamed|(stay|unit|patient|subject|hadm)id$"
)


def read_plain(stays_file: Path, measurements_file: Path, options: Options) -> Cohort:
    """A user's cohort. Its outcome columns decide its tasks."""
    _check_options(options)
    about = _Header(stays_file, "stays", options.columns)
    series = _Header(measurements_file, "measurements", options.columns)
    for name, header in options.columns.items():
        column = name.rpartition(".")[2]
        if column not in about.found and column not in series.found:
            raise InputError(
                f"{stays_file.parent}: -p columns names the header {quote(header)}, which is not "
                f"there; the nearest are {nearest(header, about.cells + series.cells)}."
            )
    flow = Flow()
    clock = "hours" not in series.found and "time" in series.found
    stays_table = _read_stays(about, clock, options, flow)
    stays = timing.stays_in_hours(stays_table, flow)
    table, rows = _read_measurements(series, about, clock, options, flow)

    rows["stay"] = pd.Index(stays["stay_id"]).get_indexer(rows["stay_id"])
    listed = flow.keep("Its stay_id is in the table of stays", "measurements", rows["stay"] >= 0)
    rows = rows[listed]
    flow.require("measurements", measurements_file)
    if clock:
        rows = rows.assign(hours=timing.since_admission(stays_table, table, stays, rows))
    rows = rows[["stay", "hours", "variable", "value"]]
    timing.check_records(stays_table, table, stays, rows)

    stays = stays.reset_index(drop=True)
    further = stays[list(options.static)]
    stays = stays.drop(columns=[*further, "intime"], errors="ignore")
    return own_cohort("plain", measurements_file, stays, further, rows, flow, options.hourly)


def _check_options(options: Options) -> None:
    for name in options.static:
        if spelling(name) in _spellings(STAYS):
            raise InputError(
                f"static names {name!r}, which has a meaning of its own in the table of stays. "
                "List only further columns that are known at admission."
            )
    check_mapping("columns", options.columns)
    check_mapping("labels", options.labels)
    known = {f"{table}.{name}" for table, columns in TABLES.items() for name in columns}
    for name in options.columns:
        if name not in known | STAYS.keys() | MEASUREMENTS.keys():
            raise InputError(
                f"-p columns cannot map {quote(name)}. Give one of our names and your header, as "
                f"""in '{{"stay_id": "encounter"}}'. Ours are {", ".join(STAYS | MEASUREMENTS)}."""
            )
    for written, label in options.labels.items():
        if label.lower() not in SEXES | FATES:
            raise InputError(
                f"-p labels cannot map {quote(written)} to {label!r}. "
                "Map it to female, male, other, died or survived."
            )


def _spellings(columns: Mapping[str, Column]) -> set[str]:
    return {
        spelling(header) for name, column in columns.items() for header in (name, *column.aliases)
    }


class _Header:
    """A file's header ``cells``, and the cell that was ``found`` for each of our columns."""

    def __init__(self, path: Path, table: str, columns: Mapping[str, str]) -> None:
        ours = TABLES[table]
        theirs = {name: columns.get(f"{table}.{name}", columns.get(name)) for name in ours}
        mapped = {spelling(header) for header in theirs.values() if header}
        self.path = path
        self.cells = list(read_header(path, [*_spellings(ours), *mapped]))
        self.found: dict[str, str] = {}
        spelt = {spelling(cell): cell for cell in self.cells}
        for name, column in ours.items():
            usual = [spelling(header) for header in (name, *column.aliases)]
            choices = [header for header in usual if header not in mapped]
            if header := theirs[name]:
                choices.insert(0, spelling(header))
            if present := [spelt[choice] for choice in choices if choice in spelt]:
                self.found[name] = present[0]

    def read(self, columns: Mapping[str, Column], date_order: str, **rename: str) -> Table:
        """The table's ``columns``. An optional one that was not found is left out."""
        wanted = {n: column for n, column in columns.items() if column.required or n in self.found}
        rename |= {name: header for name, header in self.found.items() if name in wanted}
        return read_table(self.path, wanted, rename=rename, date_order=date_order)


def _read_stays(header: _Header, clock: bool, options: Options, flow: Flow) -> Table:
    """The stays. Where a time is given in two ways, only the hours are read."""
    columns = STAYS | dict.fromkeys(options.static, Column("number", blank=True))
    found = set(header.found)
    lengths = [name for name in ("los_hours", "los_days", "outtime") if name in found]
    if not lengths:
        _refuse_unknown_unit(header)
    found -= set(lengths[1:])
    if "death_hour" in found:
        found.discard("deathtime")
    for name in header.found.keys() - found:
        del columns[name]
    if clock or found & {"outtime", "deathtime"}:
        columns["intime"] = Column("time")
    else:
        del columns["intime"]

    table = header.read(columns, options.date_order)
    _match_labels(table, options.labels)
    _add_reading(flow, table, "stays", STAYS, other="Other column")
    return table


def _match_labels(table: Table, labels: Mapping[str, str]) -> None:
    """Read sex and mortality by their usual spellings and the user's own."""

    def matched(name: str, known: dict[str, str]) -> pd.Series:
        own = {word: known[to.lower()] for word, to in labels.items() if to.lower() in known}
        cells = table.frame[name].replace(["none", "nat", "-", "."], "")
        # Labels are compared without their hyphens, but -1 is not 1.
        cells = cells.str.replace("^-", "minus ", regex=True)
        own = {re.sub("^-", "minus ", word): label for word, label in own.items()}
        return match_labels(table, name, cells, known | own)

    if "sex" in table.frame:
        table.frame["sex"] = matched("sex", SEXES)
    if "mortality" in table.frame:
        fates = matched("mortality", FATES)
        table.frame["mortality"] = fates.map({"died": 1, "survived": 0}).astype(float)


def _refuse_unknown_unit(header: _Header) -> None:
    for cell in header.cells:
        if _A_LENGTH.fullmatch(re.sub(r"\W", "", spelling(cell))):
            raise InputError(
                f"{header.path}, column {quote(cell)}: this length of stay could be in hours or "
                f"""in days. Say which: -p columns '{{"los_hours": "{cell}"}}' or """
                f"""-p columns '{{"los_days": "{cell}"}}'."""
            )


def _read_measurements(
    header: _Header, stays: _Header, clock: bool, options: Options, flow: Flow
) -> tuple[Table, pd.DataFrame]:
    """The table, and its values one to a row, each under the number of its row in the file."""
    columns = dict(MEASUREMENTS)
    del columns["hours" if clock else "time"]
    if header.found.keys() & {"variable", "value"}:
        table = header.read(columns, options.date_order)
        _add_reading(flow, table, "measurements", MEASUREMENTS, other="value")
        return table, _chosen(table, options.variables, flow)

    del columns["variable"], columns["value"]
    cells = _wide_variables(header, stays, options.variables)
    names = {f"column {number}": cell for number, cell in enumerate(cells)}
    table = header.read(columns | dict.fromkeys(names, _VALUE), options.date_order, **names)
    _add_reading(flow, table, "rows", MEASUREMENTS, other="value")
    if not options.variables:
        _refuse_doubtful_columns(table, names)
    parts = []
    for name, cell in names.items():
        filled = table.frame.loc[table.frame[name].notna(), [*columns, name]]
        parts.append(filled.rename(columns={name: "value"}).assign(variable=_as_label(cell)))
    rows = pd.concat(parts)
    flow.count("Numbers in the wide table's cells", "measurements", len(rows))
    return table, rows


def _as_label(cell: str) -> str:
    """A header as the table reader would give it had it been a cell of ``variable``."""
    return " ".join(cell.lower().split()).removesuffix(".")


def _words(cell: str) -> str:
    """``hadm_id`` and ``SepsisLabel`` as lower-case words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", cell).lower().strip()


def _chosen(table: Table, variables: Iterable[str], flow: Flow) -> pd.DataFrame:
    """The rows of a long table that hold the named variables; all if none is named."""
    rows = table.frame
    if not variables:
        return rows
    spelt = {name: spelling(name) for name in rows["variable"].unique()}
    for name in variables:
        if spelling(name) not in spelt.values():
            cause = f"it has no {quote(name)}; the nearest are {nearest(name, spelt)}"
            raise table.error(None, "variable", cause, "Correct -p variables")
    named = rows["variable"].map(spelt).isin(list(map(spelling, variables)))
    return rows[flow.keep("Is one of the chosen variables", "measurements", named)]


def _wide_variables(header: _Header, stays: _Header, chosen: Iterable[str]) -> list[str]:
    """The headers of a wide table's variables: all but identifiers, times and outcomes."""
    if chosen:
        return list({spelling(name): name for name in chosen}.values())
    repeatable = ("height", "weight", "sofa")
    about_the_stay = [cell for name, cell in stays.found.items() if name not in repeatable]
    reserved = _spellings({n: column for n, column in STAYS.items() if n not in repeatable})
    reserved |= _spellings(MEASUREMENTS)
    reserved |= set(map(spelling, [*about_the_stay, *header.found.values()]))
    cells = [cell for cell in header.cells if spelling(cell) and spelling(cell) not in reserved]
    cells = [cell for cell in cells if not _AN_IDENTIFIER.search(_words(cell))]
    if not 0 < len(cells) <= MAX_VARIABLES:
        raise InputError(
            f"{header.path}: it has neither the columns 'variable' and 'value', nor a column for "
            f"each of 1 to the limit of {MAX_VARIABLES} variables. Name your headers with "
            "-p columns, or your variables with -p variables."
        )
    return cells


def _refuse_doubtful_columns(table: Table, names: Mapping[str, str]) -> None:
    """Stop at a wide table that may be a long one, or whose columns may give an outcome away."""
    frame = table.frame
    remedy = "Remove the column, or list the columns that are measurements with -p variables"
    numeric = [name for name in names if frame[name].notna().any()]
    coded = [name for name in names if re.search(r"\b(item ?id|code)\b", _words(names[name]))]
    if coded or not numeric or (len(numeric) == 1 and len(names) > 1):
        raise table.error(
            None,
            None,
            "the columns 'variable' and 'value' are missing, and it does not look like a table "
            f"with a column for each variable; it has {nearest('value', names.values())}",
            """Name your headers, as in -p columns '{"variable": "test", "value": "result"}', """
            "or list the columns that are measurements with -p variables",
        )
    by_stay = frame.groupby("stay_id")
    for name in numeric:
        if _AN_OUTCOME.search(_words(names[name])):
            raise table.error(None, name, "its header suggests an outcome", remedy)
        repeated = (by_stay[name].count() > 1).sum() >= SMALLEST
        always = frame[name].notna().all() and frame[name].nunique() > 1
        if repeated and always and by_stay[name].nunique().max() == 1:
            cause = "it never changes within a stay, so it may tell how the stay ended"
            raise table.error(None, name, cause, remedy)


def _add_reading(flow: Flow, table: Table, unit: str, ours: Iterable[str], other: str) -> None:
    """Carry over what the table reader counted. A report prints it, so users' headers stay out."""
    steps = []
    for step in table.flow["step"]:
        column, colon, change = step.rpartition(": ")
        steps.append(f"{other}: {change}" if colon and column not in ours else step)
    merged = table.flow.assign(step=steps, unit=unit).groupby(["step", "unit"], sort=False)
    flow.extend(merged.agg({"removed": "sum", "remaining": "min", "changed": "sum"}).reset_index())
