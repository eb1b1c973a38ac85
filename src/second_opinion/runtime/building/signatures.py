"""Signatures on the library's pages, as short as they are in the source."""

from typing import Any

from numpy.typing import ArrayLike
from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation

from second_opinion.evaluation.scorers import Scorer, Statistic

#: Python forgets an alias's name, so Sphinx spells each out. One that holds another comes first.
ALIASES = {"ArrayLike": ArrayLike, "Scorer": Scorer, "Statistic": Statistic}


def _shortened(text: str | None) -> str | None:
    if text is None:
        return None
    for name, alias in ALIASES.items():
        text = text.replace(stringify_annotation(alias, "smart"), name)
    # A dataclass's default of this form is no Python, and Sphinx would print the whole line raw.
    return text.replace("<factory>", "...")


def shorten(app: Sphinx, *event: Any) -> tuple[str | None, str | None]:
    """For Sphinx's event ``autodoc-process-signature``, whose last two arguments these are."""
    *_, arguments, result = event
    return _shortened(arguments), _shortened(result)
