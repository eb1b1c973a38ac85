"""What the chapter's plain listing of Dr. Agent is run on, and checked against."""

from typing import Any

import torch
from torch import Tensor

from second_opinion.icu.checks.positive_control import HOURS, plant_lag
from second_opinion.icu.networks.dr_agent import DrAgent

#: The library's name for each part of the listing that it names differently.
RENAMED = {
    "primary.": "agents.primary.",
    "history.": "agents.history.",
    "gru.weight_ih": "gru.input.weight",
    "gru.weight_hh": "gru.state.weight",
    "gru.bias_ih": "gru.input.bias",
    "gru.bias_hh": "gru.state.bias",
}


def planted_lag_stays(stays: int, seed: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The positive control with hourly labels, as ``values, static, targets, lags``.

    ``values`` is (stays, hours, 2), ``static`` (stays, 3) and ``lags`` (stays). ``targets`` is
    (stays, hours), with NaN at the early hours, which have no label.
    """
    planted = plant_lag(stays, hourly=True, seed=seed)
    values = torch.tensor(planted.inputs).reshape(stays, HOURS, -1)
    targets = torch.full((stays, HOURS), torch.nan)
    targets[planted.task.stay, planted.task.hour - 1] = torch.tensor(planted.task.target[:, 0])
    return values, torch.tensor(planted.static), targets, torch.tensor(planted.lag)


def library_name(name: str) -> str:
    """The library's name for one of the listing's weights."""
    for plain, fast in RENAMED.items():
        name = name.replace(plain, fast)
    return name


def fast_copy(plain: Any, **settings: Any) -> DrAgent:
    """The library's Dr. Agent, with the sizes and weights of the listing's ``PlainDrAgent``."""
    fast = DrAgent(
        n_inputs=plain.gru.input_size,
        n_static=plain.first.in_features,
        n_outputs=1,
        hidden_size=plain.gru.hidden_size,
        agent_size=plain.primary.hidden.out_features,
        window=plain.window,
        head_size=plain.head.out_features,
        dropout=plain.dropout.p,
        mix=plain.mix,
        **settings,
    )
    weights = {library_name(name): value for name, value in plain.state_dict().items()}
    fast.to(plain.first.weight.dtype).load_state_dict(weights)
    return fast
