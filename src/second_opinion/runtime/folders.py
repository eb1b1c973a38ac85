"""Replace a folder whole, so that a killed or a concurrent run leaves no half of one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder that takes ``target``'s place if the block ends without error."""
    new, old, lock = (target.with_name(f".{target.name}.{end}") for end in ("new", "old", "lock"))
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if old.exists() and not target.exists():  # killed between the two renames below
            old.rename(target)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        new.mkdir()
        try:
            yield new
            if target.exists():
                target.rename(old)
            new.rename(target)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(new, ignore_errors=True)
