"""The authors' four trained networks: their files, and the computation that their weights expect.

The checkpoints have no licence, so ``second-opinion fetch dr-agent-weights`` takes them from the
authors' repository. They differ from :class:`DrAgent` as the authors' code differs from the paper:
states before admission are zeros and the first hour makes no skip; outside mortality, the history
agent sees the last state; the hourly tasks' heads have no activation; and outputs are sigmoids.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.runtime import datasets

DATA_SET = "dr-agent-weights"
#: Each task's file, and the lambda that the authors' script for that task sets. No file
#: stores it, and the last two differ from their scripts in one width, so theirs is less sure.
CHECKPOINTS = {
    "mortality": ("mortality", 1.0),
    "decompensation": ("decompensation", 0.5),
    "length_of_stay": ("los", 1.0),
    "phenotyping": ("phenotyping", 0.3),
}
#: The tasks whose head has a ReLU. The phenotyping script has none, but cannot load that task's
#: file, whose risks are far too high without one and near the labels' frequencies with it.
RECTIFIED = ("mortality", "phenotyping")
#: From policies (stays, K), each stay's skip as ``k - 1``.
Draw = Callable[[Tensor], Tensor]


@dataclass(frozen=True, repr=False)
class Released:
    """One task's ``weights`` under the authors' names, and the ``mix`` that goes with them."""

    task: str
    weights: dict[str, Tensor]
    mix: float

    def layer(self, name: str, *inputs: Tensor) -> Tensor:
        """The linear layer ``name``, applied to the ``inputs`` side by side."""
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.linear(torch.cat(inputs, dim=-1), weight, bias)

    def policy(self, agent: str, seen: Tensor, static: Tensor) -> Tensor:
        """The probability of k = 1, ..., K. The checkpoint lists the oldest state first."""
        hidden = self.layer(f"{agent}_fc1", seen, static).tanh()
        return self.layer(f"{agent}_fc2", hidden).softmax(dim=1).flip(1)

    def gru(self) -> nn.GRUCell:
        """The recurrent cell, with its weights."""
        own = {n.removeprefix("rnn."): w for n, w in self.weights.items() if n.startswith("rnn.")}
        cell = nn.GRUCell(own["weight_ih"].shape[1], own["weight_hh"].shape[1], device="meta")
        cell.load_state_dict(own, assign=True)
        return cell

    @torch.no_grad()
    def roll_out(self, values: Tensor, static: Tensor, draw: Draw) -> tuple[Tensor, Tensor]:
        """The outputs (stays, hours, outputs) and the policies (stays, hours, agents, K).

        The primary agent comes first. The checkpoint calls it ``agent2``.
        """
        gru = self.gru()
        stay = torch.arange(len(values))
        window = len(self.weights["agent1_fc2.bias"])
        h = self.layer("init_h", static)
        recent = h.new_zeros(len(values), window, h.shape[1])
        states, policies = [], []
        for t, v in enumerate(values.unbind(dim=1)):
            seen = h
            if t > 0:
                recent = torch.cat([h[:, None], recent[:, :-1]], dim=1)
                if self.task == "mortality":
                    seen = recent.mean(dim=1)
            both = [self.policy("agent2", v, static), self.policy("agent1", seen, static)]
            if t > 0:
                chosen = (recent[stay, draw(both[0])] + recent[stay, draw(both[1])]) / 2
                h = self.mix * chosen + (1 - self.mix) * h
            h = gru(v, h)
            states.append(self.layer("fusion", h, static))
            policies.append(torch.stack(both, dim=1))
        hidden = torch.stack(states, dim=1)
        if self.task in RECTIFIED:
            hidden = hidden.relu()
        return self.layer("output", hidden).sigmoid(), torch.stack(policies, dim=1)


def read_checkpoint(file: BinaryIO, task: str) -> Released:
    """A checkpoint's weights. Nothing else in the file is run."""
    checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    # The phenotyping file calls its last layer "nn_output".
    weights = {name.removeprefix("nn_"): value for name, value in checkpoint["net"].items()}
    return Released(task, weights, mix=CHECKPOINTS[task][1])


def load_released(task: str) -> Released:
    """The authors' network for a task, if the fetched file is byte for byte the published one."""
    return read_checkpoint(datasets.verified(DATA_SET, CHECKPOINTS[task][0]), task)


def load_scaling() -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each of the 76 inputs, as the authors published them."""
    # The file is a pickle, which can run code: open only the very bytes that were published.
    file = datasets.verified(DATA_SET, "decomp_normalizer")
    scaling = np.load(file, allow_pickle=True, encoding="latin1")
    return scaling["means"], scaling["stds"]
