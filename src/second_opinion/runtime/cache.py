"""Finished results on disk, private to the user. An entry is whole or absent."""

import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from second_opinion.errors import InputError
from second_opinion.runtime.paths import cache_dir, can_write

#: Entries may hold patients' data, so one that has gone unused for this long is deleted.
KEPT_DAYS = 30


def expire() -> None:
    """Delete what has not been used for ``KEPT_DAYS``, and what killed builds left as long ago."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for path in cache_dir().glob("*"):
        with suppress(FileNotFoundError):  # another run may be deleting it too
            if path.name == ".gitignore" or path.lstat().st_mtime > oldest:
                continue
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif all(inner.lstat().st_mtime <= oldest for inner in path.rglob("*")):
                shutil.rmtree(path)


def folder() -> Path:
    """The cache folder, without what has expired."""
    path = _private_folder()
    expire()
    return path


def _private_folder() -> Path:
    """The cache folder, made readable by its owner alone and invisible to git."""
    path = cache_dir()
    if not can_write(path):
        raise InputError(
            f"{path}: it cannot be written to. Set SECOND_OPINION_CACHE to a folder that can."
        )
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path / ".gitignore").exists():
        (path / ".gitignore").write_text("*\n")
    return path


def load(key: str) -> Any:
    """The entry stored under ``key``, or ``None``."""
    try:
        with (cache_dir() / key).open("rb") as file:
            entry = pickle.load(file)
        os.utime(cache_dir() / key)  # the time of its last use
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    return entry


def store(key: str, entry: Any) -> None:
    """Write ``entry`` beside its place, then move it there in one step."""
    place = _private_folder()  # to look for what has expired at each entry would be quadratic
    with tempfile.NamedTemporaryFile(dir=place, suffix=".partial", delete=False) as file:
        pickle.dump(entry, file, protocol=5)
    os.replace(file.name, place / key)


@contextmanager
def emptied() -> Iterator[None]:
    """Within the block, this process and those it starts use a new cache, deleted afterwards."""
    with tempfile.TemporaryDirectory(dir=folder()) as empty:
        before = os.environ.get("SECOND_OPINION_CACHE", "")
        os.environ["SECOND_OPINION_CACHE"] = empty
        try:
            yield
        finally:
            os.environ["SECOND_OPINION_CACHE"] = before


def clear() -> int:
    """Delete every entry, and whatever a killed build left. Returns the bytes freed."""
    size = sum(path.stat().st_size for path in folder().rglob("*") if path.is_file())
    shutil.rmtree(cache_dir())
    return size
