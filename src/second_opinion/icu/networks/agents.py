"""Dr. Agent's agents: their policy, and two ways to draw a skip from it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from second_opinion.icu.fast.layers import Linear, for_loop, product
from second_opinion.icu.fast.packing import Batch


class Agent(nn.Module):
    """A two-layer perceptron with K outputs for the policy and one for its baseline."""

    def __init__(self, n_inputs: int, size: int, window: int) -> None:
        super().__init__()
        self.hidden, self.output = Linear(n_inputs, size), Linear(size, window + 1)

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities, (rows, K), and the baseline, (rows)."""
        hidden = self.hidden(seen, tanh=True)
        # A softmax along a short last axis is several times slower than along the first.
        outputs = torch.addmm(self.output.bias[:, None], self.output.weight, hidden.T)
        logits, baseline = outputs.split(len(outputs) - 1)
        return logits.log_softmax(0).T, baseline.squeeze(0)


class Watcher:
    """The history agent inside the recurrence: its logits, one hour at a time.

    ``seen`` fills with ``e_h`` as the hours go by. The policy is that of ``Agent.forward``, with
    ``tanh(x) = 2 sigmoid(2 x) - 1`` folded into the weights. To ``sample``, Gumbel noise is added:
    the largest of the noisy logits is a draw from their softmax.
    """

    @torch.no_grad()
    def __init__(self, agent: Agent, batch: Batch, sample: bool) -> None:
        hidden, output, self.window = agent.hidden, agent.output, agent.output.out_features - 1
        noise = batch.values.new_zeros(self.window, len(batch.values))
        if sample:
            noise.uniform_().clamp_(min=1e-20).log_().neg_().log_().neg_()
        self.first = for_loop(2 * hidden.weight), 2 * hidden.bias
        self.second = 2 * output.weight[:-1]
        self.scores = noise.add_((output.bias - output.weight.sum(1))[:-1, None]).split(
            batch.sizes, 1
        )
        self.seen = noise.new_empty(noise.shape[1], hidden.in_features)
        width = hidden.in_features - batch.static.shape[1]
        self.seen[:, width:] = batch.static.index_select(0, batch.stay)
        self.hours = self.seen.split(batch.sizes)
        self.means = self.seen[:, :width].split(batch.sizes)

    def logits(self, t: int, h: Sequence[Tensor]) -> Tensor:
        """The logits, (K, stays), given the states before hour ``t``. Call it for each in turn."""
        mean, stays = self.means[t], self.means[t].shape[0]
        if t == 0:
            mean.copy_(h[0])
        else:
            # One state enters the window, and one leaves it.
            change = h[t][:stays] - h[max(t - self.window, 0)][:stays]
            torch.add(self.means[t - 1][:stays], change, alpha=1 / self.window, out=mean)
        return self.scores[t].addmm_(self.second, product(self.hours[t], *self.first).sigmoid_().T)


def draw(log_policy: Tensor) -> Tensor:
    """Each row's skip, as ``k - 1``: how many running sums of its policy a uniform draw passes."""
    sums = log_policy.T.exp().cumsum(0)[:-1]
    return sums.le_(sums.new_empty(len(log_policy)).uniform_()).sum(0)
