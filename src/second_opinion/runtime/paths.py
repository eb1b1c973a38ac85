"""Where the book's sources, the open data and the cache live."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the book's sources inside the package; a checkout has them at its top.
INSTALLED = (PACKAGE / "_sources").is_dir()
ROOT = PACKAGE / "_sources" if INSTALLED else PACKAGE.parents[1]
#: The library's code and tables when it was first imported, to tell whether they were edited since.
AS_IMPORTED = {
    path: path.read_bytes()
    for path in [*PACKAGE.rglob("[!.]*.*"), *(ROOT / "data" / "published").glob("[!.]*.*")]
    if path.parent.name != "__pycache__"
    and path.is_file()
    and (not path.is_relative_to(PACKAGE / "_sources") or path.parent.name == "published")
}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def data_dir() -> Path:
    """The open data sets: ``SECOND_OPINION_DATA``, or a folder in the user's cache."""
    return _folder("SECOND_OPINION_DATA", user_cache_path("second-opinion") / "data")


def can_write(folder: Path) -> bool:
    """Whether files can be made in a folder, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError:
        return False
    return True


def cache_dir() -> Path:
    """Finished fits: a folder of their own under ``SECOND_OPINION_CACHE`` or the user's cache.

    If the user's cache is read-only, a private temporary folder serves this process and those
    that it starts, and is deleted when it ends.
    """
    default = user_cache_path("second-opinion")
    if not os.environ.get("SECOND_OPINION_CACHE") and not can_write(default / "cached-fits"):
        temporary = tempfile.mkdtemp(prefix="second-opinion-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        os.environ["SECOND_OPINION_CACHE"] = temporary
    return _folder("SECOND_OPINION_CACHE", default) / "cached-fits"


def record_dir() -> Path:
    """The record that the book leads with: ``SECOND_OPINION_RECORD``, or the committed one."""
    return _folder("SECOND_OPINION_RECORD", ROOT / "data" / "results")
