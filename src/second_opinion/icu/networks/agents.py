"""Dr. Agent's agents: their policy, and two ways to draw a skip from it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from second_opinion.icu.fast.layers import TanhLayer, tanh_
from second_opinion.icu.fast.packing import Batch


class Agent(nn.Module):
    """A two-layer perceptron with K outputs for the policy and one for its baseline."""

    def __init__(self, n_inputs: int, size: int, window: int) -> None:
        super().__init__()
        self.hidden = TanhLayer(n_inputs, size)
        self.output = nn.Linear(size, window + 1)

    def forward(self, seen: Tensor, known: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Log-probabilities, (rows, K), and the baseline, (rows).

        ``known`` is the hidden layer's output, if a :class:`Watcher` has computed it already.
        """
        hidden = self.hidden(seen, known)
        # A softmax along a short last axis is several times slower than along the first.
        outputs = torch.addmm(self.output.bias[:, None], self.output.weight, hidden.T)
        logits, baseline = outputs.split(len(outputs) - 1)
        return logits.log_softmax(0).T, baseline.squeeze(0)


class Watcher:
    """The history agent inside the recurrence: its logits, one hour at a time.

    As the hours go by, ``seen`` fills with ``e_h`` and ``hidden`` with the agent's hidden layer.
    To ``sample``, Gumbel noise is added: the largest noisy logit is a draw from their softmax.
    """

    @torch.no_grad()
    def __init__(self, agent: Agent, batch: Batch, sample: bool) -> None:
        rows = len(batch.values)
        self.window = agent.output.out_features - 1
        self.first_weight = agent.hidden.weight.detach().T
        self.first_bias = agent.hidden.bias.detach()
        self.second_weight = agent.output.weight.detach()[:-1]

        scores = batch.values.new_zeros(self.window, rows)
        if sample:
            uniform = scores.uniform_().clamp_(min=1e-20)
            scores = -torch.log(-torch.log(uniform))
        scores += agent.output.bias[:-1, None]

        width = agent.hidden.in_features - batch.static.shape[1]
        self.seen = scores.new_empty(rows, agent.hidden.in_features)
        self.seen[:, width:] = batch.static.index_select(0, batch.stay)
        self.hidden = scores.new_empty(rows, agent.hidden.out_features)

        self.scores_at = scores.split(batch.sizes, 1)
        self.seen_at = self.seen.split(batch.sizes)
        self.mean_at = self.seen[:, :width].split(batch.sizes)
        self.hidden_at = self.hidden.split(batch.sizes)

    def logits(self, t: int, h: Sequence[Tensor]) -> Tensor:
        """The logits, (K, stays), given the states before hour ``t``. Call it for each in turn."""
        mean = self.mean_at[t]
        stays = mean.shape[0]
        if t == 0:
            mean.copy_(h[0])
        else:
            # One state enters the window, and one leaves it.
            change = h[t][:stays] - h[max(t - self.window, 0)][:stays]
            torch.add(self.mean_at[t - 1][:stays], change, alpha=1 / self.window, out=mean)
        hidden = self.hidden_at[t]
        tanh_(torch.addmm(self.first_bias, self.seen_at[t], self.first_weight, out=hidden))
        return self.scores_at[t].addmm_(self.second_weight, hidden.T)


def draw(log_policy: Tensor) -> Tensor:
    """Each row's skip, as ``k - 1``: how many running sums of its policy a uniform draw passes."""
    sums = log_policy.T.exp().cumsum(0)[:-1]
    uniform = sums.new_empty(len(log_policy)).uniform_()
    return sums.le_(uniform).sum(0)
