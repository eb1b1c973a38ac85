"""The plain format: a table of ``stays``, and a long or wide table of ``measurements``.

Both go through the shared table reader, so they may be saved in any form that it knows. Times are
hours since ICU admission, or clock times. Of the stays' other columns, only those named here or in
``static`` become inputs: a discharge destination that happened to be exported must not reach a
model.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import leaks, timing, wide
from second_opinion.icu.data.columns import (
    MEASUREMENTS,
    STAYS,
    VALUE,
    Header,
    check_columns,
    is_a_length,
    spellings,
)
from second_opinion.icu.data.own import SEXES, Options, in_other_units, own_cohort
from second_opinion.tables.cells import example, nearest, quote, spelling
from second_opinion.tables.reader import Column, Table, check_mapping, match_labels

FATES = {
    **dict.fromkeys(["died", "dead", "expired", "1", "1.0", "1,0"], "died"),
    **dict.fromkeys(["survived", "alive", "0", "0.0", "0,0"], "survived"),
    **dict.fromkeys(["yes", "y", "true", "t"], "died"),
    **dict.fromkeys(["no", "n", "false", "f"], "survived"),
}


def read_plain(stays_file: Path, measurements_file: Path, options: Options) -> Cohort:
    """A user's cohort. Its outcome columns decide its tasks."""
    check_columns(options.columns)
    about = Header(stays_file, "stays", options.columns)
    series = Header(measurements_file, "measurements", options.columns)
    _check_options(options, about, series)
    flow = Flow()
    clock = "hours" not in series.found and "time" in series.found
    if clock and "intime" not in about.found:
        _ask_for_admissions(about, series.found["time"])
    stays_table = _read_stays(about, clock, options, flow)
    stays = timing.stays_in_hours(stays_table, flow)
    table, rows = _read_measurements(series, about, clock, options, flow)

    rows["stay"] = pd.Index(stays["stay_id"]).get_indexer(rows["stay_id"])
    _check_identifiers(table, stays, rows)
    listed = flow.keep("Its stay_id is in the table of stays", "measurements", rows["stay"] >= 0)
    rows = rows[listed]
    flow.require("measurements", measurements_file)
    rows = rows.assign(variable=_one_name_each(rows["variable"]))
    if clock:
        rows = rows.assign(hours=timing.since_admission(stays_table, table, stays, rows))
    _check_variables(table, rows, about)
    rows = rows[["stay", "hours", "variable", "value"]]
    timing.check_records(stays_table, table, stays, rows)
    if not options.variables:
        leaks.refuse_outcomes(table, stays, rows)

    stays = stays.reset_index(drop=True)
    further = stays[list(dict.fromkeys(options.static))]
    stays = stays.drop(columns=[*further, "intime"], errors="ignore")
    return own_cohort("plain", measurements_file, stays, further, rows, flow, options.hourly)


def _check_options(options: Options, about: Header, series: Header) -> None:
    for name, header in options.columns.items():
        if not about.has(header) and not series.has(header):
            raise InputError(
                f"{about.path.parent}: -p columns names the header {quote(header)}, which is not "
                f"there; the nearest are {nearest(header, about.cells + series.cells)}."
            )
        column = name.rpartition(".")[2]
        if column not in about.found and column not in series.found:
            raise InputError(
                f"{about.path.parent}: -p columns takes {quote(header)} for {name}, but that "
                "header is in the other table. Move the column, or correct -p columns."
            )
    taken = spellings(STAYS) | set(map(spelling, about.found.values()))
    for name in options.static:
        if spelling(name) in taken or about.tells_the_end(name):
            raise InputError(
                f"static names {name!r}, which has a meaning of its own in the table of stays. "
                "List only further columns that are known at admission."
            )
        if not about.has(name):
            raise InputError(
                f"{about.path}: the column {quote(name)} is missing; the nearest headers are "
                f"{nearest(name, about.cells)}. Add it, or correct -p static."
            )
    check_mapping("labels", options.labels)
    for written, label in options.labels.items():
        if label.lower() not in FATES and not _is_a_sex(label):
            raise InputError(
                f"-p labels cannot map {quote(written)} to {label!r}. "
                "Map it to female, male, other, died or survived."
            )


def _ask_for_admissions(about: Header, time: str) -> None:
    raise InputError(
        f"{about.path}: the column 'intime' is missing, from which the measurements' {quote(time)} "
        f"would be counted; the nearest headers are {nearest('intime', about.cells)}. Name it with "
        f"{example('columns', 'intime', 'YOUR HEADER')} or, if {quote(time)} holds hours since "
        f"admission, say {example('columns', 'hours', time)}."
    )


def _read_stays(header: Header, clock: bool, options: Options, flow: Flow) -> Table:
    """The stays. Of two columns for one time, the one named in ``-p columns`` wins, then hours."""
    columns = STAYS | dict.fromkeys(options.static, Column("number", blank=True))
    named = {name.removeprefix("stays.") for name in options.columns}
    for rivals in (("los_hours", "los_days", "outtime"), ("death_hour", "deathtime")):
        found = [name for name in rivals if name in header.found]
        for name in sorted(found, key=lambda name: name not in named)[1:]:
            del columns[name]
    read = columns.keys() & header.found.keys()
    if not read & {"los_hours", "los_days", "outtime"}:
        _refuse_unknown_unit(header)
    if clock or read & {"outtime", "deathtime"}:
        columns["intime"] = Column("time")
    else:
        del columns["intime"]

    table = header.read(columns, options.date_order)
    _match_labels(table, options.labels)
    _add_reading(flow, table, "stays", STAYS, other="Other column")
    return table


def _is_a_sex(label: str) -> bool:
    """In ``-p labels``, "f" is female and not false, and "1" is a death and not a code for sex."""
    return label.isalpha() and label.lower() in SEXES


def _match_labels(table: Table, labels: Mapping[str, str]) -> None:
    """Read sex and mortality by their usual spellings and the user's own."""
    sexes = {word: to for word, to in labels.items() if _is_a_sex(to)}
    fates = {word: to for word, to in labels.items() if word not in sexes}

    def matched(name: str, known: dict[str, str], given: dict[str, str]) -> pd.Series:
        own = {word: known[to.lower()] for word, to in given.items()}
        cells = table.frame[name].replace(["none", "nat", "-", "."], "")
        # Labels are compared without their hyphens, but -1 is not 1.
        cells = cells.str.replace("^-", "minus ", regex=True)
        own = {re.sub("^-", "minus ", word): label for word, label in own.items()}
        return match_labels(table, name, cells, known | own)

    if "sex" in table.frame:
        table.frame["sex"] = matched("sex", SEXES, sexes)
    if "mortality" in table.frame:
        read = matched("mortality", FATES, fates)
        table.frame["mortality"] = read.map({"died": 1, "survived": 0}).astype(float)
        if read.isna().sum() >= SMALLEST and set(read.dropna()) == {"died"}:
            cause = "it marks only deaths, so an empty cell could be a survivor or unknown"
            raise table.error(None, "mortality", cause, "Write 0 for each survivor")


def _refuse_unknown_unit(header: Header) -> None:
    for cell in filter(is_a_length, header.cells):
        raise InputError(
            f"{header.path}, column {quote(cell)}: this length of stay could be in hours or in "
            f"days. Say which: {example('columns', 'los_hours', cell)} or "
            f"{example('columns', 'los_days', cell)}."
        )


def _read_measurements(
    header: Header, stays: Header, clock: bool, options: Options, flow: Flow
) -> tuple[Table, pd.DataFrame]:
    """The table, and its values one to a row, each under the number of its row in the file."""
    columns = dict(MEASUREMENTS)
    del columns["hours" if clock else "time"]
    if header.found.keys() & {"variable", "value"}:
        table = header.read(columns, options.date_order)
        _add_reading(flow, table, "measurements", MEASUREMENTS, other="value")
        return table, _chosen(table, options.variables, flow)

    del columns["variable"], columns["value"], columns["unit"]
    cells = wide.variable_headers(header, stays, options.variables)
    for cell in cells:
        if not header.has(cell):
            raise InputError(
                f"{header.path}: it has no {quote(cell)}; the nearest are "
                f"{nearest(cell, header.cells)}. Correct -p variables."
            )
    names = {f"column {number}": cell for number, cell in enumerate(cells)}
    table = header.read(columns | dict.fromkeys(names, VALUE), options.date_order, **names)
    _add_reading(flow, table, "rows", MEASUREMENTS, other="value")
    flow.require("rows", table.path)
    if not options.variables:
        wide.refuse_doubtful_columns(table, names)
    rows = wide.lengthened(table, names, columns)
    flow.count("Numbers in the wide table's cells", "measurements", len(rows))
    return table, rows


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


def _check_identifiers(table: Table, stays: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Refuse a stay that is ``007`` in one table and ``7`` in the other, as after a spreadsheet."""
    unlisted = rows.loc[rows["stay"] < 0, "stay_id"].drop_duplicates()
    if unlisted.empty:
        return
    unmeasured = stays["stay_id"][~np.isin(np.arange(len(stays)), rows["stay"])]
    without_zeros = {name.lstrip("0"): name for name in unmeasured}
    for row, name in zip(unlisted.index, unlisted, strict=True):
        if other := without_zeros.get(name.lstrip("0")):
            cause = f"{quote(name)} is not in the table of stays, but {quote(other)} is"
            remedy = "Write the identifiers with the same leading zeros in both tables"
            raise table.error(row, "stay_id", cause, remedy)


def _one_name_each(variable: pd.Series) -> pd.Categorical:
    """``heart rate`` and ``heart_rate`` as one variable."""
    codes, written = pd.factorize(variable, sort=True)
    spelt = [spelling(name) for name in written]
    _, first, position = np.unique(spelt, return_index=True, return_inverse=True)
    return pd.Categorical.from_codes(position[codes], written[first])


def _check_variables(table: Table, rows: pd.DataFrame, stays: Header) -> None:
    """Refuse a variable that is one of the outcomes, or that comes in two units."""
    for name in filter(stays.tells_the_end, rows["variable"].cat.categories):
        cause = f"{quote(name)} tells how or when the stay ended, so no model may read it"
        raise table.error(None, None, cause, leaks.REMEDY)
    if "unit" not in rows:
        return
    for name, measured in rows.dropna(subset=["value", "unit"]).groupby("variable"):
        by_unit = measured.groupby("unit")["value"]
        usual = by_unit.size().idxmax()
        for unit, values in by_unit:
            if in_other_units(by_unit.get_group(usual), values):
                cause = f"{quote(str(name))} is in both {quote(str(usual))} and {quote(str(unit))}"
                remedy = "Convert it to one unit, or give each unit's variable its own name"
                raise table.error(int(values.index[0]), "unit", cause, remedy)


def _add_reading(flow: Flow, table: Table, unit: str, ours: Iterable[str], other: str) -> None:
    """Carry over what the table reader counted. A report prints it, so users' headers stay out."""
    steps = []
    for step in table.flow["step"]:
        column, colon, change = step.rpartition(": ")
        steps.append(f"{other}: {change}" if colon and column not in ours else step)
    merged = table.flow.assign(step=steps, unit=unit).groupby(["step", "unit"], sort=False)
    flow.extend(merged.agg({"removed": "sum", "remaining": "min", "changed": "sum"}).reset_index())
