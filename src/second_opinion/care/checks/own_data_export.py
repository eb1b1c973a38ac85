"""Each client's results, which a report may not hold."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.care.checks.own_data_advice import advise, clients_by_measure
from second_opinion.care.episodes import Log, build_episodes
from second_opinion.errors import InputError
from second_opinion.runtime.progress import tell
from second_opinion.tables.writer import write_csv

COLUMNS = [
    "client",
    "incidents",
    "incidents_analysed",
    "episodes",
    "mean_return",
    "incidents_with_best_measure",
]


def export_path(export: str) -> Path | None:
    """The file to write: ``export`` if it ends in .csv, or else ``clients.csv`` in that folder.

    Only an earlier export may be replaced.
    """
    if not export:
        return None
    path = Path(export).expanduser()
    if path.suffix.lower() != ".csv":
        path = path / "clients.csv"
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"export: {nearest} is no folder that can be written to. Choose another.")
    if path.exists() and not _is_an_export(path):
        raise InputError(f"export: {path} exists, and would be overwritten. Choose another name.")
    return path


def _is_an_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1_000).strip() == ",".join(COLUMNS)


def client_results(log: Log, gap_days: float, reduction: str) -> pd.DataFrame:
    """A row for each client of the log. The best measure is the one that the report gives."""
    episodes = build_episodes(log, gap_days, reduction)
    advised = (advise(episodes).best > 0) & (clients_by_measure(episodes) >= SMALLEST)
    state, measure, _ = np.unravel_index(episodes.step, episodes.shape)
    n_clients = len(log.identifiers)

    def total(client: np.ndarray, weights: np.ndarray | None = None) -> pd.Series:
        return pd.Series(np.bincount(client, weights, minlength=n_clients))

    n_episodes = total(episodes.client[episodes.first])
    returns = total(episodes.client, episodes.mdp.step_rewards.ravel()[episodes.step])
    columns = [
        log.identifiers,
        total(log.client),
        total(episodes.client),
        n_episodes,
        (returns / n_episodes).round(3),
        total(episodes.client[advised[state, measure]]),
    ]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def export_clients(path: Path | None, log: Log, gap_days: float, reduction: str) -> None:
    """Write ``client_results`` to ``path``, if there is one."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_csv(client_results(log, gap_days, reduction), path)
        tell(f"Each client's results are in {path}. Guard it as you do the log.")
