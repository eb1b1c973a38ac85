"""Dr. Agent: a GRU in which two agents choose the earlier state that each hour builds on.

The equations are those of "Materials and methods" in Gao et al., JAMIA 2020, with ``v_t`` the
hour's inputs, ``v_d`` the demographics and ``[a, b]`` a concatenation::

    h_0 = W v_d
    e_p = [v_t, v_d]                              what the primary agent sees
    e_h = [mean(h_(t-K), ..., h_(t-1)), v_d]      what the history agent sees
    k   ~ softmax(MLP(e))                         each agent's skip, from 1 to K
    m   = mix * mean(h_(t-k_p), h_(t-k_h)) + (1 - mix) * h_(t-1)
    h_t = GRU(v_t, m)
    y_t = sigmoid(MLP([h_t, v_d]))                or a softmax

States before admission are ``h_0``. Skips are sampled in training. A prediction takes instead the
probability-weighted mean of the K states, so that it is the same at every call.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import torch
from torch import Tensor, nn

from second_opinion.errors import InputError
from second_opinion.icu.fast.kernels import Recurrence
from second_opinion.icu.fast.layers import Dropout
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.agents import Agent, Watcher, draw
from second_opinion.icu.networks.base import Network

AGENTS = {"both": ("primary", "history"), "primary": ("primary",), "history": ("history",)}


@dataclass(frozen=True)
class Rollout:
    """One pass through a batch.

    ``states`` is (rows, hidden) and ``skips`` (rows, agents), holding ``k - 1`` if sampled. For
    each agent there are log-probabilities, (rows, K), and if it learns a baseline, (rows).
    """

    states: Tensor
    skips: Tensor
    log_policies: list[Tensor]
    baselines: list[Tensor]


class DrAgent(Network):
    """Dr. Agent, with the authors' settings for mortality as defaults.

    ``model(values, static, lengths)`` gives the logits, with skips averaged over the policies.
    ``model.loss`` samples the skips, and so trains the agents too.

    ``window`` is K, ``mix`` is lambda and ``discount`` is gamma, where 0 gives the instantaneous
    reward. The ablations and controls are settings too:

    - ``agents``: ``"both"``, or ``"primary"`` or ``"history"`` alone.
    - ``demographics=False`` hides ``v_d`` everywhere.
    - ``paper_mix`` takes the paper's ``m = mean(h_(t-k_p), h_(t-k_h)) + mix * h_(t-1)`` in place
      of the rule in the authors' code.
    - ``skip``: ``"learned"``, ``"random"`` (uniform), or a fixed ``k``, where 1 is no skip.
    - ``reward``: ``"paper"`` is ``(y_hat - 0.5) . y / sum(y)``, so a negative label earns nothing.
      ``"likelihood"``, which is not in the paper, is minus the cross-entropy of any label.
    """

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 32,
        agent_size: int = 32,
        window: int = 10,
        *,
        head_size: int = 20,
        dropout: float = 0.3,
        mix: float = 1.0,
        discount: float = 0.9,
        entropy_weight: float = 0.01,
        agents: Literal["both", "primary", "history"] = "both",
        demographics: bool = True,
        paper_mix: bool = False,
        skip: Literal["learned", "random"] | int = "learned",
        reward: Literal["paper", "likelihood"] = "paper",
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        for name, value, allowed in (
            ("agents", agents, [*AGENTS]),
            ("skip", skip, ["learned", "random", *range(1, window + 1)]),
            ("reward", reward, ["paper", "likelihood"]),
        ):
            if value not in allowed:
                raise InputError(f"{name} is {value!r}, but must be one of {allowed}.")
        if window < 1:
            raise InputError(f"window is {window}, but must be at least 1.")
        self.window = window
        self.skip = skip
        self.names = AGENTS[agents]
        self.reward = reward
        self.discount = discount
        self.entropy_weight = entropy_weight
        self.chosen_share = 1.0 if paper_mix else mix
        self.last_share = mix if paper_mix else 1 - mix
        self.n_seen = n_static if demographics else 0

        self.first = nn.Linear(n_static, hidden_size, bias=False) if self.n_seen else None
        self.gru = Recurrence(n_inputs, hidden_size)
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(hidden_size + self.n_seen, head_size)
        self.output = nn.Linear(head_size, n_outputs)
        # Made last, so that under one seed the variants start from the same predictor.
        sees = {"primary": n_inputs + self.n_seen, "history": hidden_size + self.n_seen}
        learners = self.names if skip == "learned" else ()
        self.agents = nn.ModuleDict({a: Agent(sees[a], agent_size, window) for a in learners})

    def logits(self, batch: Batch) -> Tensor:
        return self.read_out(batch, self.roll_out(batch, sample=False).states)

    def read_out(self, batch: Batch, states: Tensor) -> Tensor:
        """The head: ``MLP([h_t, v_d])`` at the answered rows."""
        static = batch.static[:, : self.n_seen].index_select(0, batch.answered(batch.stay))
        joined = torch.cat([self.dropout(batch.answered(states)), static], 1)
        return self.output(self.head(joined).relu())

    def roll_out(self, batch: Batch, *, sample: bool) -> Rollout:
        """Run the GRU, with skips that are sampled or else averaged over their probabilities."""
        batch = replace(batch, static=batch.static[:, : self.n_seen])
        values = batch.values
        earlier = batch.earlier(self.window)
        n_agents = len(self.names)
        share = self.chosen_share / n_agents

        # Only the history agent has to wait for the recurrence. Any other chooses at once.
        history = cast(Agent, self.agents["history"]) if "history" in self.agents else None
        n_at_once = n_agents - 1 if history else n_agents
        policies = [self._control(values)] * n_at_once
        baselines = []
        if "primary" in self.agents:
            policies[0], baseline = self.agents["primary"](batch.with_static(values))
            baselines.append(baseline)
        shares = [share] * n_agents
        if self.last_share:
            # The mixing rule's h_(t-1) is one more column of skips, which stays 0.
            shares.append(self.last_share)
        skips = earlier.new_zeros(len(values), len(shares))
        if sample:
            for i, policy in enumerate(policies):
                skips[:, i] = draw(policy.detach())
            positions = earlier.gather(1, skips)
            weights = values.new_tensor(shares).repeat(len(values), 1)
        else:
            positions = earlier
            weights = values.new_zeros(earlier.shape)
            weights[:, 0] = self.last_share
            for policy in policies:
                weights.add_(policy.detach().exp(), alpha=share)
        columns = positions, weights, earlier, skips, skips[:, n_agents - 1]
        hours = list(zip(*(column.split(batch.sizes) for column in columns), strict=True))
        watcher = Watcher(history, batch, sample) if history else None

        def choose(t: int, h: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
            positions, weights, window, skips, history_skip = hours[t]
            if watcher and sample:
                history_skip.copy_(watcher.logits(t, h).max(0).indices)
                return window.gather(1, skips), weights
            if watcher:
                weights.add_(watcher.logits(t, h).softmax(0).T, alpha=share)
            return positions, weights

        first = self.first(batch.static) if self.first else None
        states = self.gru(batch, values, first, choose)
        if history and watcher and sample:
            policy, baseline = history(watcher.seen, watcher.hidden)
            policies.append(policy)
            baselines.append(baseline)
        return Rollout(states, skips[:, :n_agents], policies, baselines)

    def _control(self, values: Tensor) -> Tensor:
        """The log-probabilities of a skip that is not learned: uniform, or certain."""
        policy = values.new_full((self.window,), -math.log(self.window))
        if isinstance(self.skip, int):
            policy.fill_(-torch.inf)[self.skip - 1] = 0
        return policy.expand(len(values), -1)

    def objective(self, batch: Batch, targets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Cross-entropy, plus REINFORCE for each agent ("Joint learning").

        With ``R`` the long-term reward and ``B`` the agent's baseline, an agent adds the mean over
        hours of ``-log p(k) (R - B) - entropy_weight * entropy + (R - B) ** 2``. The first term
        holds ``R - B`` constant, and what an agent sees passes no gradient to the GRU.
        """
        rollout = self.roll_out(batch, sample=True)
        logits = self.read_out(batch, rollout.states)
        loss, each = self.cross_entropy(logits, targets)
        figures = {"loss": loss}
        if self.reward == "paper":
            known = targets.nan_to_num()
            confidence = (self.probabilities(logits) - 0.5) * known
            rewards = confidence.sum(1) / known.sum(1).clamp(min=1)
        else:
            rewards = -each
        returns = long_term_rewards(batch, rewards.detach(), self.discount)
        for i, name in enumerate(self.agents):
            log_policy = rollout.log_policies[i].T
            advantage = returns - rollout.baselines[i]
            entropy = -(log_policy.exp() * log_policy).sum() / len(returns)
            chosen = log_policy.gather(0, rollout.skips[None, :, i])[0]
            reinforce = (advantage.square() - chosen * advantage.detach()).mean()
            loss = loss + reinforce - self.entropy_weight * entropy
            figures[f"entropy_{name}"] = entropy / math.log(self.window)
        return loss, figures

    def sample(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Sampled ``k`` (rows, agents), the policies (rows, agents, K) and the predictions."""
        rollout = self.roll_out(batch, sample=True)
        policies = torch.stack(rollout.log_policies, 1).exp()
        return rollout.skips + 1, policies, self.probabilities(self.read_out(batch, rollout.states))


def long_term_rewards(batch: Batch, rewards: Tensor, discount: float) -> Tensor:
    """``R_t = sum(discount ** i * r_(t+i))`` at each row, from rewards at the answered rows."""
    if not batch.hourly:
        hours_left = batch.lengths[batch.stay] - 1 - batch.hour
        return rewards[batch.stay] * discount ** hours_left.to(rewards.dtype)
    hours = rewards.clone().split(batch.sizes)
    for t in reversed(range(1, len(hours))):
        hours[t - 1][: batch.sizes[t]].add_(hours[t], alpha=discount)
    return torch.cat(hours)
