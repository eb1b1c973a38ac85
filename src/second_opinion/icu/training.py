"""The one training loop. A network, a cohort's arrays and a task are all data given to it.

It follows "Evaluation strategy": Adam for a limited number of epochs, keeping the epoch that does
best on the validation stays. Nothing is fitted to, or chosen on, the test stays.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from second_opinion.icu.cohort import Split
from second_opinion.icu.fast.packing import Batch, pack
from second_opinion.icu.networks.base import Network
from second_opinion.icu.scaling import fit_scaler
from second_opinion.icu.selection import validation_score
from second_opinion.icu.tasks import Task

#: The authors' optimiser settings. Any of them may be given among a network's settings.
OPTIMISER = {"learning_rate": 1e-3, "weight_decay": 0.0, "batch_size": 128}


@dataclass(frozen=True, repr=False)
class Stays:
    """Scaled stays to train on or predict for.

    Stay ``i`` is ``values[starts[i]:starts[i] + lengths[i]]`` with ``static[i]``. Predictions are
    wanted at ``rows``, the sorted positions in ``values`` of the samples' last hours.
    """

    values: Tensor
    static: Tensor
    starts: np.ndarray
    lengths: np.ndarray
    rows: np.ndarray
    hourly: bool

    def batches(self, order: np.ndarray, size: int, network: Network) -> Iterator[Batch]:
        """The stays in the given order, ``size`` at a time, on the network's device."""
        device = network.output.weight.device
        for part in np.split(order, range(size, len(order), size)):
            stays = self.static[torch.as_tensor(part)], self.starts[part], self.lengths[part]
            yield pack(self.values, *stays, hourly=self.hourly, device=device)

    def hours(self) -> np.ndarray:
        """The positions in ``values`` of every hour of these stays."""
        return _hours(self.starts, self.lengths)


@dataclass(frozen=True, repr=False)
class Trained:
    """A network at its best epoch, counted from 1, with its validation ``score`` there.

    ``history`` has a row for each epoch: its ``score``, the training cross-entropy ``loss`` and,
    for Dr. Agent, each agent's entropy as a share of the greatest possible, ``log K``.
    """

    network: Network
    score: float
    best_epoch: int
    history: pd.DataFrame

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return sum(weight.numel() for weight in self.network.parameters())


@dataclass(frozen=True, repr=False)
class Fit:
    """What is kept of one training run; see :class:`Trained` for the first four fields.

    ``validation`` and ``test`` are probabilities, (samples, outputs), in the task's order. If
    asked for, ``skips`` (samples, agents) holds the ``k`` sampled at each test sample and
    ``policy`` (samples, agents, K) its probabilities, the primary agent first. ``stay_skips`` and
    ``stay_policy`` hold the same for each test stay's hours up to its last sample, end to end.
    For a task that is not hourly, ``sampled_range`` (samples) is then how far the first output
    moves over ten passes if its skips are sampled, as they are in the authors' code.
    """

    score: float
    parameters: int
    best_epoch: int
    history: pd.DataFrame
    validation: np.ndarray
    test: np.ndarray
    skips: np.ndarray | None = None
    policy: np.ndarray | None = None
    stay_skips: np.ndarray | None = None
    stay_policy: np.ndarray | None = None
    sampled_range: np.ndarray | None = None


def fit(
    inputs: np.ndarray,
    offsets: np.ndarray,
    static: np.ndarray,
    task: Task,
    split: Split,
    network: type[Network],
    settings: dict[str, Any],
    epochs: int = 40,
    patience: int = 5,
    seed: int = 0,
    device: str = "cpu",
    keep_skips: bool = False,
) -> Fit:
    """Scale a cohort's arrays, train ``network`` on one split of a task, and predict."""
    samples = [task.samples_of(stays) for stays in (split.train, split.valid, split.test)]
    training, valid, test = _scaled_stays(inputs, offsets, static, task, samples)
    labelled = (training, task.target[samples[0]]), (valid, task.target[samples[1]])
    trained = train(*labelled, task.kind, network, settings, epochs, patience, seed, device)
    result = Fit(
        score=trained.score,
        parameters=trained.parameters,
        best_epoch=trained.best_epoch,
        history=trained.history,
        validation=predict(trained.network, valid),
        test=predict(trained.network, test),
    )
    if not keep_skips:
        return result
    with _seeded(seed):
        passes = [_sample(trained.network, test) for _ in range(1 if task.hourly else 10)]
    skips, policy, _ = passes[0]
    at = test.hours().searchsorted(test.rows)
    return replace(
        result,
        skips=skips[at],
        policy=policy[at],
        stay_skips=skips,
        stay_policy=policy,
        sampled_range=None if task.hourly else np.ptp([risk[at, 0] for *_, risk in passes], axis=0),
    )


def train(
    training: tuple[Stays, np.ndarray],
    validation: tuple[Stays, np.ndarray],
    kind: str,
    network: type[Network],
    settings: dict[str, Any],
    epochs: int,
    patience: int,
    seed: int,
    device: str,
) -> Trained:
    """Train on (stays, targets) until ``patience`` epochs in a row bring no better score."""
    if epochs < 1 or patience < 1:
        raise ValueError(f"epochs and patience must be at least 1, not {epochs} and {patience}.")
    (stays, target), (valid, valid_target) = training, validation
    options: dict[str, Any] = OPTIMISER | settings
    rate, decay, batch_size = (options.pop(name) for name in OPTIMISER)
    options |= {"n_inputs": stays.values.shape[1], "n_static": stays.static.shape[1]}
    options |= {"n_outputs": target.shape[1], "multiclass": kind == "multiclass"}
    targets = torch.full((len(stays.values), target.shape[1]), torch.nan)
    targets[stays.rows] = torch.tensor(target, dtype=torch.float32)

    with _seeded(seed):
        model = network(**options).to(device)
        # Starting from the outcome's frequency saves the epochs that would be spent finding it.
        frequency = torch.tensor((target.sum(0) + 0.5) / (len(target) + 1))
        model.output.bias.data.copy_(frequency.log() if model.multiclass else frequency.logit())
        optimiser = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
        shuffler = np.random.default_rng(seed)
        history, best, best_epoch, best_weights = [], -np.inf, 0, None
        for epoch in range(1, epochs + 1):
            batches = stays.batches(shuffler.permutation(len(stays.starts)), int(batch_size), model)
            figures = _epoch(model, optimiser, batches, targets)
            score = validation_score(valid_target, predict(model, valid), kind)
            history.append({"epoch": epoch, "score": score, **figures})
            if score > best:
                best, best_epoch, best_weights = score, epoch, deepcopy(model.state_dict())
            if epoch - best_epoch >= patience:
                break
    if best_weights is None:
        raise FloatingPointError(f"{network.__name__} diverged with the settings {settings}.")
    model.load_state_dict(best_weights)
    return Trained(model, best, best_epoch, pd.DataFrame(history))


@torch.no_grad()
def predict(network: Network, stays: Stays) -> np.ndarray:
    """The probabilities for the samples of ``stays``, as (samples, outputs)."""
    network.eval()
    answers = torch.empty(len(stays.values), network.output.out_features)
    # Stays of like length go together, in batches of about 16,000 hours.
    order = np.argsort(stays.lengths, kind="stable")
    size = 128 * max(1, round(125 * len(order) / max(stays.lengths.sum(), 1)))
    for batch in stays.batches(order, size, network) if len(order) else ():
        source = batch.answered(batch.source.to(batch.hour.device)).cpu()
        answers[source] = network.probabilities(network(batch)).cpu()
    return answers[stays.rows].numpy()


def _epoch(
    model: Network, optimiser: torch.optim.Optimizer, batches: Iterator[Batch], targets: Tensor
) -> dict[str, float]:
    model.train()
    steps = []
    for batch in batches:
        wanted = batch.answered(targets.index_select(0, batch.source).to(batch.hour.device))
        loss, figures = model.objective(batch, wanted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        steps.append({name: figure.item() for name, figure in figures.items()})
    return {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}


def _scaled_stays(
    inputs: np.ndarray, offsets: np.ndarray, static: np.ndarray, task: Task, parts: list[np.ndarray]
) -> list[Stays]:
    """The stays behind each part's samples, cut at their last one and scaled as the first part."""
    stays = []
    for samples in parts:
        stay, hour = task.stay[samples], task.hour[samples].astype(np.int64)
        last = np.diff(stay, append=-1) != 0
        stays.append((stay[last], offsets[stay[last]], hour[last], offsets[stay] + hour - 1))
    training, starts, lengths, _ = stays[0]
    values = torch.from_numpy(fit_scaler(inputs, _hours(starts, lengths))(inputs))
    static = fit_scaler(static, training)(static)
    return [
        Stays(values, torch.from_numpy(static[stay]), starts, lengths, rows, task.hourly)
        for stay, starts, lengths, rows in stays
    ]


def _hours(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


@torch.no_grad()
def _sample(network: Network, stays: Stays) -> list[np.ndarray]:
    """``Network.sample`` at every hour of the stays, in the order of ``Stays.hours``."""
    batches = replace(stays, hourly=True).batches(np.arange(len(stays.starts)), 256, network)
    parts = [(batch.source, *network.sample(batch)) for batch in batches]
    source, *outputs = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
    return [output[source.argsort()].numpy() for output in outputs]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch for a while, leaving the caller's random numbers as they were."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        # Gradients that fade over many hours become denormal numbers, which are slow on a CPU.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
