"""The one training loop. A network, a cohort's arrays and a task are all data given to it.

It follows "Evaluation strategy": Adam for a limited number of epochs, keeping the epoch that does
best on the validation stays. Nothing is fitted to, or chosen on, the test stays.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Split
from second_opinion.icu.fast.adam import Adam
from second_opinion.icu.fast.packing import Batch, pack
from second_opinion.icu.networks.base import Network
from second_opinion.icu.scaling import Scaler, fit_scaler
from second_opinion.icu.selection import validation_score
from second_opinion.icu.tasks import Task

#: The authors' optimiser settings. Any of them may be given among a network's settings.
OPTIMISER = {"learning_rate": 1e-3, "weight_decay": 0.0, "batch_size": 128}
#: How often a whole stay's risk is sampled, to see how far it moves.
PASSES = 10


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
        device = next(network.parameters()).device
        for first in range(0, len(order), size):
            part = order[first : first + size]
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
class FrozenNetwork:
    """A trained network, with the scalers that were fitted to its training stays."""

    network: Network
    input_scaler: Scaler
    static_scaler: Scaler

    def predict(self, cohort: Cohort, task: Task, samples: np.ndarray) -> np.ndarray:
        """The probabilities, (samples, outputs), for sorted samples of any cohort."""
        values = self.input_scaler(cohort.inputs)
        static = self.static_scaler(cohort.static)
        return predict(self.network, _stays(values, cohort.offsets, static, task, samples))


@dataclass(frozen=True, repr=False)
class Skips:
    """What the agents chose in the test stays, the primary agent first.

    For each stay's hours up to its last sample, end to end, ``k`` (hours, agents) is one draw of
    the skips and ``policy`` (hours, agents, K) its probabilities. ``at`` are the test samples'
    positions among those hours. If the task is not hourly, ``sampled_range`` (samples) is how far
    the first output moves between passes with sampled skips, as the authors' code predicts.
    """

    k: np.ndarray
    policy: np.ndarray
    at: np.ndarray
    sampled_range: np.ndarray


@dataclass(frozen=True, repr=False)
class Fit:
    """What is kept of one training run, of any model.

    ``score`` is on the validation samples. ``validation`` and ``test`` are probabilities, (samples,
    outputs), in the task's order. ``frozen`` is the pickled model, which ``Run.predict`` applies
    to other samples. A network also has the ``best_epoch`` and ``history`` of :class:`Trained`.
    """

    score: float
    parameters: float
    test: np.ndarray
    frozen: bytes = b""
    validation: np.ndarray | None = None
    best_epoch: int | None = None
    history: pd.DataFrame | None = None
    skips: Skips | None = None


def fit(
    inputs: np.ndarray,
    offsets: np.ndarray,
    static: np.ndarray,
    task: Task,
    split: Split,
    network: Callable[..., Network],
    settings: Mapping[str, Any],
    epochs: int = 40,
    patience: int = 5,
    seed: int = 0,
    device: str = "cpu",
    keep_skips: bool = False,
) -> Fit:
    """Scale a cohort's arrays, train ``network`` on one split of a task, and predict."""
    samples = [task.samples_of(stays) for stays in (split.train, split.valid, split.test)]
    training_stays, lengths = _seen(task, samples[0])
    input_scaler = fit_scaler(inputs, _hours(offsets[training_stays], lengths))
    static_scaler = fit_scaler(static, training_stays)
    values, scaled_static = input_scaler(inputs), static_scaler(static)
    training, valid, test = (_stays(values, offsets, scaled_static, task, s) for s in samples)

    labelled = (training, task.target[samples[0]]), (valid, task.target[samples[1]])
    trained = train(*labelled, task.kind, network, settings, epochs, patience, seed, device)
    if task.hourly:
        trained.network.require_causal()
    with seeded(seed, device):
        skips = _skips(trained.network, test) if keep_skips else None
        validation = predict(trained.network, valid)
        risks = predict(trained.network, test)
    frozen = FrozenNetwork(trained.network.cpu(), input_scaler, static_scaler)
    return Fit(
        score=trained.score,
        parameters=trained.parameters,
        test=risks,
        frozen=cloudpickle.dumps(frozen),
        validation=validation,
        best_epoch=trained.best_epoch,
        history=trained.history,
        skips=skips,
    )


def train(
    training: tuple[Stays, np.ndarray],
    validation: tuple[Stays, np.ndarray],
    kind: str,
    network: Callable[..., Network],
    settings: Mapping[str, Any],
    epochs: int,
    patience: int,
    seed: int,
    device: str,
) -> Trained:
    """Train on (stays, targets) until ``patience`` epochs in a row bring no better score."""
    if epochs < 1 or patience < 1:
        raise InputError(f"epochs and patience must be at least 1, not {epochs} and {patience}.")
    stays, target = training
    valid, valid_target = validation
    options: dict[str, Any] = {**OPTIMISER, **settings}
    rate, decay, batch_size = (options.pop(name) for name in OPTIMISER)
    sizes = stays.values.shape[1], stays.static.shape[1], target.shape[1]
    targets = torch.full((len(stays.values), target.shape[1]), torch.nan)
    targets[stays.rows] = torch.tensor(target, dtype=torch.float32)

    with seeded(seed, device):
        model = network(*sizes, multiclass=kind == "multiclass", **options).to(device)
        # Starting from the outcome's frequency saves the epochs that would be spent finding it.
        frequency = torch.tensor((target.sum(0) + 0.5) / (len(target) + 1))
        model.start_at(frequency.log() if model.multiclass else frequency.logit())
        optimiser = Adam(model.parameters(), rate, decay)
        shuffler = np.random.default_rng(seed)
        history = []
        best, best_epoch, best_weights = -np.inf, 0, None
        for epoch in range(1, epochs + 1):
            order = shuffler.permutation(len(stays.starts))
            figures = _epoch(model, optimiser, stays.batches(order, batch_size, model), targets)
            score = validation_score(valid_target, predict(model, valid), kind)
            history.append({"epoch": epoch, "score": score, **figures})
            if score > best:
                best, best_epoch, best_weights = score, epoch, deepcopy(model.state_dict())
            if epoch - best_epoch >= patience:
                break
    if best_weights is None:
        raise InputError(f"Training diverged with the settings {settings}. Change them.")
    model.load_state_dict(best_weights)
    return Trained(model, best, best_epoch, pd.DataFrame(history))


@torch.no_grad()
def predict(network: Network, stays: Stays) -> np.ndarray:
    """The probabilities for the samples of ``stays``, as (samples, outputs)."""
    network.eval()
    answers = torch.empty(len(stays.values), network.n_outputs)
    # Stays of like length go together, in batches of about 16,000 hours.
    order = np.argsort(stays.lengths, kind="stable")
    size = 128 * max(1, round(125 * len(order) / max(stays.lengths.sum(), 1)))
    for batch in stays.batches(order, size, network):
        source = batch.answered(batch.source.to(batch.hour.device)).cpu()
        answers[source] = network.probabilities(network.logits(batch)).cpu()
    return answers[stays.rows].numpy()


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch for a while, leaving the caller's random numbers, and any unused GPU, alone."""
    cards = [] if device == "cpu" else [torch.device(device)]
    with torch.random.fork_rng(devices=cards):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        # Gradients that fade over many hours become denormal numbers, which are slow on a CPU.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def _epoch(
    model: Network, optimiser: Adam, batches: Iterator[Batch], targets: Tensor
) -> dict[str, float]:
    """One pass through the batches. Returns the mean of each figure that the model follows."""
    model.train()
    steps = []
    for batch in batches:
        wanted = batch.answered(targets.index_select(0, batch.source).to(batch.hour.device))
        loss, figures = model.objective(batch, wanted)
        loss.backward()
        optimiser.step()
        steps.append({name: figure.item() for name, figure in figures.items()})
    return {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}


def _seen(task: Task, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stays behind ``samples``, and each one's hours up to its last sample."""
    stay = task.stay[samples]
    last = np.diff(stay, append=-1) != 0
    return stay[last], task.hour[samples][last].astype(np.int64)


def _stays(
    values: np.ndarray, offsets: np.ndarray, static: np.ndarray, task: Task, samples: np.ndarray
) -> Stays:
    stay, lengths = _seen(task, samples)
    return Stays(
        values=torch.from_numpy(values),
        static=torch.from_numpy(static[stay]),
        starts=offsets[stay],
        lengths=lengths,
        rows=offsets[task.stay[samples]] + task.hour[samples] - 1,
        hourly=task.hourly,
    )


def _hours(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every position in the ranges that begin at ``starts``, end to end."""
    earlier = lengths.cumsum() - lengths
    return np.repeat(starts - earlier, lengths) + np.arange(lengths.sum())


def _skips(network: Network, stays: Stays) -> Skips:
    passes = [_sample(network, stays) for _ in range(1 if stays.hourly else PASSES)]
    k, policy, _ = passes[0]
    at = stays.hours().searchsorted(stays.rows)
    risks = [probabilities[at, 0] for _, _, probabilities in passes]
    return Skips(k.astype(np.int16), policy, at, np.ptp(risks, axis=0))


@torch.no_grad()
def _sample(network: Network, stays: Stays) -> list[np.ndarray]:
    """``Network.sample`` at every hour of the stays, in the order of ``Stays.hours``."""
    network.eval()
    batches = replace(stays, hourly=True).batches(np.arange(len(stays.starts)), 256, network)
    parts = [(batch.source, *network.sample(batch)) for batch in batches]
    source, *outputs = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
    return [output[source.argsort()].numpy() for output in outputs]
