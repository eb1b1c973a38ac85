"""The authors' released weights, scored with their agents and with dice in the agents' place.

The networks draw their skips to predict, so each is called several times, and a call counts as a
seed does elsewhere. The authors publish only the decompensation task's scaling of the inputs, so we
use it for every task. Age, height and weight are standardised on the cohort at hand.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import entropy
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from second_opinion.audit.results import Results, combine
from second_opinion.errors import InputError
from second_opinion.icu import scoring
from second_opinion.icu.checks.released_network import (
    CHECKPOINTS,
    Draw,
    Released,
    load_released,
    load_scaling,
)
from second_opinion.icu.checks.skips import AGENTS
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import load_cohort
from second_opinion.icu.experiment import Experiment, Protocol
from second_opinion.icu.labels import make_task

RELEASED = "dr-agent/released"
#: The age, height and weight that the authors' code gives a patient who has none.
USUAL = np.array([60, 160, 60], np.float32)
BATCH = 128


def scaled(cohort: Cohort, means: np.ndarray, deviations: np.ndarray) -> Cohort:
    """The cohort with the inputs that the weights expect. One-hot columns stay as they are."""
    continuous = np.array(["->" not in name for name in cohort.input_names])
    shift = np.where(continuous, means, 0).astype(np.float32)
    scale = np.where(continuous, deviations, 1).astype(np.float32)
    static = cohort.static.copy()
    body = np.where(np.isnan(static[:, -3:]), USUAL, static[:, -3:])
    static[:, -3:] = (body - body.mean(axis=0)) / body.std(axis=0).clip(min=1e-7)
    return replace(cohort, inputs=(cohort.inputs - shift) / scale, static=static)


def _batches(experiment: Experiment) -> Iterator[tuple[Tensor, Tensor, np.ndarray, np.ndarray]]:
    """Padded test stays, their demographics, and each sample's stay in the batch and last row."""
    cohort, task = experiment.cohort, experiment.task
    samples, _ = experiment.test_samples()
    hours = pd.Series(task.hour[samples], index=task.stay[samples])
    lengths = hours.groupby(level=0).max()
    for first in range(0, len(lengths), BATCH):
        batch = lengths.iloc[first : first + BATCH]
        starts = cohort.offsets[batch.index]
        stays = [torch.tensor(cohort.inputs[a : a + n]) for a, n in zip(starts, batch, strict=True)]
        own = hours[hours.index.isin(batch.index)]
        static = torch.tensor(cohort.static[batch.index])
        place = batch.index.get_indexer(own.index)
        yield pad_sequence(stays, batch_first=True), static, place, own.to_numpy() - 1


def call(network: Released, experiment: Experiment, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """One prediction for each test sample, and the policies (samples, agents, K) behind it.

    For a label of the whole stay, the policies are those of every hour up to the prediction.
    """
    predictions, policies = [], []
    for values, static, place, row in _batches(experiment):
        outputs, policy = network.roll_out(values, static, draw)
        predictions.append(outputs.numpy()[place, row])
        if experiment.task.hourly:
            policies.append(policy.numpy()[place, row])
        else:
            policies.append(policy.numpy()[np.arange(values.shape[1]) <= row[:, None]])
    return np.concatenate(predictions), np.concatenate(policies)


def _habits(experiment: Experiment, policy: np.ndarray) -> dict[str, Any]:
    """Each agent's entropy, and mean skip: for decompensation, before a death, as in Table 3."""
    task, window = experiment.task, policy.shape[2]
    samples, _ = experiment.test_samples()
    entropies = entropy(policy, base=window, axis=2).mean(axis=0, dtype=float)
    if task.name == "decompensation":
        dying = task.target[samples, 0] == 1
        policy, samples = policy[dying], samples[dying]
    skips = policy.mean(axis=0, dtype=float) @ np.arange(1, window + 1)
    row: dict[str, Any] = {"window": window}
    row["patients_counted"] = len(set(experiment.cohort.patient[task.stay[samples]]))
    for agent, kept, k in zip(AGENTS, entropies, skips, strict=True):
        row[f"entropy_{agent}"] = kept
        row[f"skip_{agent}"] = k
        row[f"position_{agent}"] = window + 1 - k  # counted from 1, oldest first
    return row


def score_network(network: Released, experiment: Experiment, calls: int) -> Results:
    """One network's scores with its agents and with dice, and what its agents choose."""
    generator = torch.Generator().manual_seed(experiment.protocol.seed)

    def agents(policy: Tensor) -> Tensor:
        return torch.multinomial(policy, 1, generator=generator)[:, 0]

    def dice(policy: Tensor) -> Tensor:
        return agents(torch.ones_like(policy))

    own = [call(network, experiment, agents) for _ in range(calls)]
    thrown = [call(network, experiment, dice)[0] for _ in range(calls)]
    predictions = {RELEASED: [each for each, _ in own], f"{RELEASED}-dice": thrown}
    results = scoring.compare(experiment, predictions, RELEASED)
    results = results[results.metric.str.removesuffix("_lead").isin(scoring.TABLE_1)]

    cohort, split = experiment.cohort, experiment.splits[0]
    tested = set(cohort.patient[experiment.task.stay[experiment.test_samples()[0]]])
    row = scoring.keys(experiment) | {"patients": len(tested)}
    row["trained_on"] = len(tested & set(cohort.patient[split.train]))
    row |= _habits(experiment, own[0][1])
    calls_made = scoring.split_results(results)
    tables = {"released": pd.DataFrame([row])}
    return Results(results.drop(columns="by_split"), calls_made, tables)


def score_released(
    cohort: Cohort, every_stay: bool = False, calls: int = 5, resamples: int = 1000
) -> Results:
    """The four released networks on the benchmark's test patients, or on ``every_stay``.

    ``cohort`` is MIMIC-III, loaded with ``benchmark=True``, as the authors' inputs were.
    """
    if cohort.source != "mimic-iii" or not cohort.splits:
        raise InputError(
            "The authors' weights need MIMIC-III's inputs and the benchmark's split. "
            "Load it with icu.load_cohort(FOLDER, benchmark=True)."
        )
    [split] = cohort.splits
    if every_stay:
        split = replace(split, name="every stay", test=np.arange(len(cohort.stays)))
    cohort = scaled(cohort, *load_scaling())
    protocol = Protocol(resamples=resamples)
    found = []
    for name in CHECKPOINTS:
        experiment = Experiment(cohort, make_task(cohort, name), [split], protocol)
        found.append(score_network(load_released(name), experiment, calls))
    return combine(found)


def on_the_demo() -> Results:
    """The study's part. The demo has too few test patients, so every stay is scored."""
    return score_released(load_cohort("mimic-iii-demo", benchmark=True), every_stay=True)
