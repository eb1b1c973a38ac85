"""A model as a value, and the paper's models as a table of such values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from second_opinion.icu.networks.base import Network
from second_opinion.icu.networks.dipole import Dipole
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.networks.gru import GRU
from second_opinion.icu.networks.mlp import train_mlp
from second_opinion.icu.networks.sand import SAnD
from second_opinion.icu.networks.t_lstm import TLSTM
from second_opinion.icu.tabular import boosted_trees, logistic_regression

#: The settings in the authors' code. A stand-in task takes those of the task that it stands for.
SETTING_NAMES = ("hidden_size", "agent_size", "head_size", "dropout", "mix", "window")
TASK_SETTINGS = {
    "mortality": (32, 32, 20, 0.3, 1.0, 10),
    "decompensation": (128, 128, 72, 0.5, 0.5, 10),
    "length_of_stay": (128, 128, 72, 0.5, 1.0, 5),
    "phenotyping": (256, 64, 128, 0.5, 0.3, 3),
    "sepsis": (128, 128, 72, 0.5, 0.5, 10),
    "hospital_stay": (128, 128, 72, 0.5, 1.0, 5),
}
WIDTHS = SETTING_NAMES[:3]
#: Every network has Dr. Agent's width and dropout, and tries these learning rates.
SHARED = ("hidden_size", "dropout")
LEARNING_RATES = (0.001, 0.003)


@dataclass(frozen=True)
class Model:
    """A ``network``, which reads the hours, or a ``learner``, which reads their summaries.

    It ``takes`` some of the authors' settings for the task, ``tunes`` one setting over the values
    that it ``tries``, and has ``changes`` to either. With ``all_epochs`` it never stops early.
    ``shuffled_labels`` is for the control of that name. ``keep_skips`` keeps what agents choose.
    """

    network: Callable[..., Network] | None = None
    learner: Callable[..., Any] | None = None
    takes: tuple[str, ...] = ()
    tunes: str = ""
    tries: tuple[float, ...] = ()
    changes: Mapping[str, Any] = field(default_factory=dict)
    all_epochs: bool = False
    shuffled_labels: bool = False
    keep_skips: bool = False

    def untuned(self) -> "Model":
        """The same model at the first value that it tries: for a network, the authors'."""
        return replace(self, tries=self.tries[:1])

    def varied(self, **changes: Any) -> "Model":
        """The same model with other settings."""
        return replace(self, changes={**self.changes, **changes})

    def settings(self, task: str, max_width: int = 256, n_variables: int = 0) -> list[dict]:
        """The settings to try on a task, with no layer wider than ``max_width``."""
        known = dict(zip(SETTING_NAMES, TASK_SETTINGS[task], strict=True))
        known |= {name: min(known[name], max_width) for name in WIDTHS}
        known["n_variables"] = n_variables
        fixed = {name: known[name] for name in self.takes} | dict(self.changes)
        if not self.tunes or self.tunes in self.changes:
            return [fixed]
        return [fixed | {self.tunes: value} for value in self.tries]


def network(kind: Callable[..., Network], takes: tuple[str, ...] = ()) -> Model:
    """A network that tunes its learning rate."""
    return Model(network=kind, takes=takes, tunes="learning_rate", tries=LEARNING_RATES)


MODELS = {
    "lr": Model(learner=logistic_regression, tunes="penalty", tries=(0.1, 0.02)),
    "mlp": Model(learner=train_mlp, takes=SHARED, tunes="weight_decay", tries=(0.001, 0.02)),
    "gru": network(GRU, SHARED),
    "dipole": network(Dipole, SHARED),
    "t-lstm": network(TLSTM, (*SHARED, "n_variables")),
    "sand": network(SAnD, SHARED),
    "dr-agent": replace(network(DrAgent, SETTING_NAMES), keep_skips=True),
    "xgboost": Model(learner=boosted_trees, tunes="max_depth", tries=(3, 5)),
}
#: The models that the paper compares Dr. Agent with.
BASELINES = ("lr", "mlp", "gru", "dipole", "t-lstm", "sand")

#: Each variant is one change to Dr. Agent at the authors' learning rate, and is compared with that.
UNTUNED = "dr-agent/untuned"
_AUTHORS = MODELS["dr-agent"].untuned()
_PLAIN = replace(_AUTHORS, keep_skips=False)
VARIANTS = {
    UNTUNED: _AUTHORS,
    "dr-agent/random-skip": _PLAIN.varied(skip="random"),
    "dr-agent/no-skip": _PLAIN.varied(skip=1),
    "dr-agent/primary-only": _PLAIN.varied(agents="primary"),
    "dr-agent/history-only": _PLAIN.varied(agents="history"),
    "dr-agent/no-demographics": _PLAIN.varied(demographics=False),
    "dr-agent/window-2": _PLAIN.varied(window=2),
    "dr-agent/window-5": _PLAIN.varied(window=5),
    "dr-agent/window-20": _PLAIN.varied(window=20),
    "dr-agent/instant-reward": _PLAIN.varied(discount=0.0),
    # With mortality's mix of 1, the paper's rule would double the state every hour.
    "dr-agent/paper-mix": _PLAIN.varied(paper_mix=True, mix=0.25),
    "dr-agent/fixed-skip": _PLAIN.varied(skip=3, window=10),
    "dr-agent/shuffled-labels": replace(_PLAIN, shuffled_labels=True),
    "dr-agent/all-epochs": replace(_AUTHORS, all_epochs=True),
}
