"""How much memory is free. psutil knows the machine's, but not a container's or a batch job's."""

from collections.abc import Iterator
from pathlib import Path

import psutil

#: The files of a Linux control group's limit and use, and its name for pages that can be dropped.
_VERSION_2 = ("memory.max", "memory.current", "inactive_file")
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


def free_bytes(root: Path = Path("/")) -> int:
    """The bytes that this process and its children can still take. ``root`` holds proc and sys."""
    return min([psutil.virtual_memory().available, *_room_in_groups(root)])


def _room_in_groups(root: Path) -> Iterator[int]:
    """The room under each limit on this process's control groups and their parents."""
    membership = root / "proc/self/cgroup"
    if not membership.is_file():
        return
    for line in membership.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit_file, use_file, droppable = _VERSION_1 if controllers else _VERSION_2
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / level.relative_to("/")
            try:
                limit = int((folder / limit_file).read_text())
                used = int((folder / use_file).read_text())
                details = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # this level is hidden, or its limit is "max"
                continue
            yield limit - used + int(details.get(droppable, 0))
