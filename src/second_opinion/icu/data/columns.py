"""The columns of the plain format, and which of a user's headers holds each."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from second_opinion.errors import InputError
from second_opinion.tables.cells import example, quote, spelling
from second_opinion.tables.reader import Column, Table, check_mapping, read_header, read_table

_STAY_ID = Column("id", aliases=("icustay_id",))
_NUMBER = Column("number", required=False, blank=True)
_TIME = Column("time", required=False, blank=True)
_LABEL = Column("label", required=False, blank=True)
VALUE = Column("measure", blank=True)
STAYS = {
    "stay_id": _STAY_ID,
    "patient_id": Column("id", aliases=("subject_id",)),
    "mortality": replace(_LABEL, aliases=("hospital_expire_flag",)),
    "los_hours": _NUMBER,
    "los_days": _NUMBER,
    "death_hour": replace(_NUMBER, aliases=("death_hours", "hour_of_death", "hours_to_death")),
    "intime": replace(_TIME, aliases=("icu_intime",)),
    "outtime": replace(_TIME, aliases=("icu_outtime",)),
    "deathtime": replace(_TIME, aliases=("time_of_death", "death_datetime")),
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
    "value": VALUE,
    "unit": replace(_LABEL, aliases=("units", "valueuom", "uom")),
}
TABLES = {"stays": STAYS, "measurements": MEASUREMENTS}
#: The columns of the stays that tell how a stay ended.
ENDINGS = ("mortality", "los_hours", "los_days", "death_hour", "outtime", "deathtime")
_A_LENGTH = re.compile(r"(icu)?(los|lengthofstay|staylength)(icu)?(h|hr|hrs|hours|d|days)?")


def spellings(columns: Mapping[str, Column]) -> set[str]:
    """Every header that one of ``columns`` may have."""
    return {
        spelling(header) for name, column in columns.items() for header in (name, *column.aliases)
    }


def is_a_length(header: str) -> bool:
    """Whether a header such as ``los`` names a length of stay."""
    return bool(_A_LENGTH.fullmatch(re.sub(r"\W", "", spelling(header))))


def check_columns(columns: Mapping[str, str]) -> None:
    """Refuse an option ``columns`` whose keys are not our names."""
    check_mapping("columns", columns)
    known = {f"{table}.{name}" for table, ours in TABLES.items() for name in ours}
    for name in columns:
        if name not in known | STAYS.keys() | MEASUREMENTS.keys():
            raise InputError(
                f"-p columns cannot map {quote(name)}. Give one of our names and your header, as "
                f"in {example('columns', 'stay_id', 'encounter')}. "
                f"Ours are {', '.join(STAYS | MEASUREMENTS)}."
            )


class Header:
    """A file's header ``cells``, and the cell that was ``found`` for each of our columns."""

    def __init__(self, path: Path, table: str, columns: Mapping[str, str]) -> None:
        ours = TABLES[table]
        theirs = {name: columns.get(f"{table}.{name}", columns.get(name)) for name in ours}
        mapped = {spelling(header) for header in theirs.values() if header}
        self.path = path
        self.cells = read_header(path, [*spellings(ours), *mapped])
        self.found: dict[str, str] = {}
        spelt = {spelling(cell): cell for cell in self.cells}
        for name, column in ours.items():
            usual = [spelling(header) for header in (name, *column.aliases)]
            choices = [header for header in usual if header not in mapped]
            if header := theirs[name]:
                choices.insert(0, spelling(header))
            if present := [spelt[choice] for choice in choices if choice in spelt]:
                self.found[name] = present[0]

    def has(self, header: str) -> bool:
        """Whether the file has this header, however it is spelt."""
        return spelling(header) in map(spelling, self.cells)

    def tells_the_end(self, name: str) -> bool:
        """Whether ``name`` is our word, or this table's, for how or when a stay ended."""
        endings = spellings({ending: STAYS[ending] for ending in ENDINGS})
        endings |= {spelling(cell) for ours, cell in self.found.items() if ours in ENDINGS}
        return spelling(name) in endings or is_a_length(name)

    def read(self, columns: Mapping[str, Column], date_order: str, **rename: str) -> Table:
        """The table's ``columns``. An optional one that was not found is left out."""
        wanted = {n: column for n, column in columns.items() if column.required or n in self.found}
        rename |= {name: header for name, header in self.found.items() if name in wanted}
        return read_table(self.path, wanted, rename=rename, date_order=date_order)
