"""A value that was read, and how far it can be trusted."""

from typing import NamedTuple

CURRENT, EARLIER, IN_DOUBT, UNREAL = "current", "earlier", "in doubt", "unreal"


class Reading(NamedTuple):
    """A value, its place, and whether it is ``CURRENT``, ``EARLIER`` or ``IN_DOUBT``."""

    value: float
    start: int
    end: int
    status: str


def in_doubt(readings: list[Reading]) -> list[Reading]:
    """The same readings, for a person to choose between."""
    return [reading._replace(status=IN_DOUBT) for reading in readings]


def one_of(readings: list[Reading]) -> list[Reading]:
    """Readings of which only one can be true: the first if they agree, else all in doubt."""
    if len({reading.value for reading in readings}) > 1:
        return in_doubt(readings)
    return readings[:1]
