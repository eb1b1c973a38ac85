"""One training step (forward, backward, Adam) of each network: 128 stays, 76 inputs, K = 10."""

from functools import partial
from itertools import count

import numpy as np
import torch
from scipy.special import ndtri

from benchmarks.harness import Row, seconds
from second_opinion.icu.checks.listing import fast_copy
from second_opinion.icu.cohort import Split
from second_opinion.icu.networks.dipole import Dipole
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.networks.gru import GRU
from second_opinion.icu.networks.sand import SAnD
from second_opinion.icu.networks.t_lstm import TLSTM
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import fit
from second_opinion.runtime.building.listings import listings

STAYS, INPUTS, STATIC = 128, 76, 12
STEPS = count()
EVEN = np.full(STAYS, 48)
#: Evenly spaced quantiles of a log-normal length of stay, so that no seed decides the longest.
UNEVEN = (52 * np.exp(0.9 * ndtri((np.arange(STAYS) + 0.5) / STAYS))).clip(5, 400).astype(int)
MORTALITY = {"hidden_size": 32}
HOURLY = {"hidden_size": 128, "agent_size": 128, "head_size": 72, "dropout": 0.5, "mix": 0.5}
#: The lengths, the authors' settings, and whether labels are hourly.
SHAPES = {
    "mortality": (EVEN, MORTALITY, False),
    "hourly": (EVEN, HOURLY, True),
    "uneven stays": (UNEVEN, HOURLY, True),
}


def batch(lengths, hourly=True):
    torch.manual_seed(0)
    values = torch.randn(STAYS, lengths.max(), INPUTS)
    targets = torch.rand(*values.shape[: 2 if hourly else 1], 1) < 0.15
    return values, torch.randn(STAYS, STATIC), torch.tensor(lengths), targets.float()


def step_seconds(model, loss, repeat):
    optimiser = torch.optim.Adam(model.parameters(), fused=True)

    def step():
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return seconds(step, repeat)


def network_seconds(model, stays, repeat):
    """As in training, no two batches of uneven stays have the same number of hours."""
    values, static, lengths, targets = stays
    spare = (lengths < lengths.max()).nonzero()[:, 0]

    def loss():
        longer = lengths.clone()
        longer[spare[: next(STEPS) % 100]] += 1
        return model.loss(values, static, longer, targets)

    return step_seconds(model, loss, repeat)


def torch_gru_seconds(values, width, repeat):
    """The yardstick has no output layer and no dropout: it is the recurrence alone."""
    gru = torch.nn.GRU(INPUTS, width, batch_first=True)
    return step_seconds(gru, lambda: gru(values)[0].mean(), repeat)


def bench_dr_agent():
    rows = []
    for name, (lengths, settings, hourly) in SHAPES.items():
        stays = batch(lengths, hourly)
        ours = network_seconds(DrAgent(INPUTS, STATIC, 1, **settings), stays, 7)
        theirs = torch_gru_seconds(stays[0], settings["hidden_size"], 7)
        rows.append(Row(f"Dr. Agent step, {name}", "torch.nn.GRU", ours, theirs))
    return rows


def bench_listing():
    """The library against the chapter's listing, which the tests hold it equal to."""
    chapter = listings("icu")
    plain = chapter.PlainDrAgent(INPUTS, STATIC)
    stays = batch(EVEN, hourly=False)
    values, static, _, died = stays
    targets = torch.full(values.shape[:2], torch.nan)
    targets[:, -1:] = died
    ours = network_seconds(fast_copy(plain), stays, 7)
    theirs = step_seconds(plain, lambda: chapter.joint_loss(plain, values, static, targets), 7)
    return Row("Dr. Agent step, mortality", "the chapter's plain listing", ours, theirs, 2)


def bench_baselines():
    rows = []
    networks = {
        "GRU": GRU,
        "Dipole": Dipole,
        "T-LSTM": partial(TLSTM, n_variables=17),
        "SAnD": SAnD,
    }
    for name, network in networks.items():
        model = network(INPUTS, STATIC, 1, 128)
        ours = network_seconds(model, batch(UNEVEN), 3)
        theirs = network_seconds(model, batch(np.full(STAYS, UNEVEN.max())), 1)
        rows.append(Row(f"{name} step, uneven stays", "itself on padded stays", ours, theirs, 2))
    return rows


def epoch_seconds(stays):
    """Scaling, one epoch and the predictions, on random stays with a label at every hour."""
    rng = np.random.default_rng(0)
    lengths = rng.choice(UNEVEN, stays)
    offsets, stay = np.r_[0, lengths.cumsum()], np.repeat(np.arange(stays), lengths)
    inputs = rng.random((len(stay), INPUTS), np.float32)
    # As in MIMIC, all but twelve inputs are masks and one-hot levels.
    inputs[:, 12:] = inputs[:, 12:] < 0.2
    target = (rng.random((len(stay), 1)) < 0.02).astype(np.float32)
    hour = np.arange(len(stay)) - offsets[stay] + 1
    task = Task("decompensation", "binary", True, ("death",), stay, hour, target)
    split = Split("random", *np.split(np.arange(stays), [stays * 72 // 100, stays * 85 // 100]))
    problem = inputs, offsets, rng.random((stays, STATIC), np.float32), task, split
    return seconds(lambda: fit(*problem, DrAgent, HOURLY, epochs=1), 1, warm_up=False)


def scale_hourly_epoch():
    """MIMIC-III's 42,000 stays, about three million hours; the peak memory is the point."""
    epoch_seconds(100)
    tenth, whole = epoch_seconds(4_200), epoch_seconds(42_000)
    return Row("Dr. Agent epoch, 42,000 stays", "ten times 4,200 stays", whole, 10 * tenth, 0.8)
