"""Where the book's sources, the open data and the cache live."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the book's sources inside the package; a checkout has them at its top.
INSTALLED = (PACKAGE / "_sources").is_dir()
ROOT = PACKAGE / "_sources" if INSTALLED else PACKAGE.parents[1]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def data_dir() -> Path:
    """The open data sets: ``SECOND_OPINION_DATA``, or a folder in the user's cache."""
    return _folder("SECOND_OPINION_DATA", user_cache_path("second-opinion") / "data")


def cache_dir() -> Path:
    """Finished fits: a folder of their own under ``SECOND_OPINION_CACHE`` or the user's cache."""
    return _folder("SECOND_OPINION_CACHE", user_cache_path("second-opinion")) / "cached-fits"


def record_dir() -> Path:
    """The record that the book leads with: ``SECOND_OPINION_RECORD``, or the committed one."""
    return _folder("SECOND_OPINION_RECORD", ROOT / "data" / "results")
