"""Seeds that depend on a job's name alone, never on the worker that runs it."""

import zlib


def seed_for(*parts: object) -> int:
    """A seed below ``2 ** 31`` for the job that ``parts`` name, the same on every machine."""
    return zlib.crc32("\x1f".join(map(str, parts)).encode()) >> 1
