"""Download files: with retries, from where the last try stopped, and whole or not at all."""

import hashlib
import re
import sys
import threading
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from xml.etree import ElementTree

import requests
from tqdm import tqdm

from second_opinion.errors import InputError

T = TypeVar("T")

#: Seconds to wait before each further try.
WAITS = (1, 3, 10, 30)
TIMEOUT = 60
#: Small files fetched at once.
THREADS = 16
_connections = threading.local()


class _WrongContentError(Exception):
    """What arrived is not what was published."""


def _get(address: str, start: int = 0, query: dict[str, str] | None = None) -> requests.Response:
    if not hasattr(_connections, "session"):
        _connections.session = requests.Session()
    headers = {"Accept-Encoding": "identity"}  # so that a position counts the file's own bytes
    if start:
        headers["Range"] = f"bytes={start}-"
    response = _connections.session.get(
        address, params=query, headers=headers, stream=True, timeout=TIMEOUT
    )
    if response.status_code != requests.codes.range_not_satisfiable:
        response.raise_for_status()
    return response


def _retrying(address: str, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
    """The result of ``attempt``. A try that got further than any before it is not counted."""
    waits = list(WAITS)
    furthest = progress()
    while True:
        try:
            return attempt()
        except (requests.RequestException, _WrongContentError) as error:
            response = getattr(error, "response", None)
            lasting = response is not None and response.status_code in (401, 403, 404, 410)
            if progress() > furthest:
                furthest = progress()
            elif waits and not lasting:
                time.sleep(waits.pop(0))
            else:
                raise InputError(f"{address}: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if not isinstance(error, requests.RequestException):
        return str(error)
    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached"
    return "the connection was cut"


def text(address: str) -> str:
    """A small text file."""
    return _retrying(address, lambda: _get(address).text)


def file(address: str, path: Path, is_right: Callable[[Path], bool], quiet: bool = False) -> None:
    """Download to ``path``. Until it is whole and ``is_right``, it lies under a hidden name."""
    unfinished = path.with_name(f".unfinished-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)

    def size() -> int:
        return unfinished.stat().st_size if unfinished.exists() else 0

    def attempt() -> None:
        with _get(address, start=size()) as response:
            if response.ok:  # otherwise nothing was left to send
                resumed = response.status_code == requests.codes.partial_content
                _save(response, unfinished, "ab" if resumed else "wb", "" if quiet else path.name)
        if not unfinished.exists() or not is_right(unfinished):
            unfinished.unlink(missing_ok=True)
            raise _WrongContentError("the download does not match its checksum")
        unfinished.replace(path)

    _retrying(address, attempt, progress=size)


def _save(response: requests.Response, path: Path, mode: str, label: str) -> None:
    total = int(response.headers.get("Content-Length", 0))
    silent = not label or not sys.stderr.isatty()
    with (
        path.open(mode) as out,
        tqdm(desc=label, total=total, unit="B", unit_scale=True, disable=silent) as bar,
    ):
        for chunk in response.iter_content(2**16):
            bar.update(out.write(chunk))


def _listing(address: str) -> dict[str, str]:
    """Each file in a folder of an S3 bucket, with its ETag. They come a thousand to a page."""
    parts = urlsplit(address)
    prefix = parts.path.removeprefix("/")
    query = {"list-type": "2", "prefix": prefix}

    def page() -> ElementTree.Element:
        try:
            return ElementTree.fromstring(
                _get(f"{parts.scheme}://{parts.netloc}/", 0, query).content
            )
        except ElementTree.ParseError as error:
            raise _WrongContentError("the answer is not a list of files") from error

    tags = {}
    while True:
        found = _retrying(address, page)
        for entry in found.iterfind("{*}Contents"):
            name = entry.findtext("{*}Key", "").removeprefix(prefix)
            tags[name] = entry.findtext("{*}ETag", "").strip('"')
        if not (token := found.findtext("{*}NextContinuationToken")):
            return tags
        query["continuation-token"] = token


def _has_tag(tag: str, path: Path) -> bool:
    """An ETag is a file's MD5, unless the file was uploaded in parts; then it has a suffix."""
    return "-" in tag or hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() == tag


def folder(address: str, target: Path, pattern: re.Pattern[str], held: Container[str]) -> None:
    """Download the files in a bucket's folder whose names fit ``pattern`` and are not ``held``."""
    tags = _listing(address)
    names = [name for name in tags if pattern.match(name) and "/" not in name and name not in held]

    def one(name: str) -> None:
        file(address + name, target / name, partial(_has_tag, tags[name]), quiet=True)

    pool = ThreadPoolExecutor(THREADS)
    try:
        for _ in tqdm(pool.map(one, names), target.name, len(names), unit="file", disable=None):
            pass
    finally:
        pool.shutdown(cancel_futures=True)
