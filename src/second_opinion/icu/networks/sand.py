"""The SAnD baseline ("Baseline models", 6), after Song et al., AAAI 2018."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.icu.fast.layers import Dropout
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network


class Block(nn.Module):
    """Masked self-attention, then a feed-forward layer, each added back and normalised."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        # An odd width cannot be shared out evenly.
        self.heads = heads if width % heads == 0 else 1
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = Dropout(dropout)

    def forward(self, batch: Batch, rows: Tensor) -> Tensor:
        attended = self.merge(batch.by_stay(self._attend, self.query_key_value(rows)))
        rows = self.norms[0](rows + self.dropout(attended))
        return self.norms[1](rows + self.dropout(self.feed_forward(rows)))

    def _attend(self, stays: Tensor, _asked: Tensor) -> Tensor:
        parts = stays.unflatten(2, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return attended.transpose(1, 2).flatten(2)


class SAnD(Network):
    """A causal convolution, positional encoding, attention blocks and dense interpolation.

    The convolution reads hours ``t - kernel_size + 1`` to ``t``, with zeros before admission.
    At hour ``t``, dense interpolation makes ``M = factor`` means of the hours ``s <= t``, the
    ``m``-th weighted by ``(1 - |s / t - m / M|) ** 2``. The linear output reads those and hour
    ``t`` itself. Positions are sinusoids rather than a table, so a stay may be of any length.
    """

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 32,
        *,
        heads: int = 2,
        blocks: int = 1,
        kernel_size: int = 3,
        factor: int = 4,
        dropout: float = 0.3,
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.kernel_size = kernel_size
        self.factor = factor
        self.embed = nn.Linear(kernel_size * n_inputs + n_static, hidden_size)
        self.dropout = Dropout(dropout)
        self.blocks = nn.ModuleList(Block(hidden_size, heads, dropout) for _ in range(blocks))
        self.interpolated = nn.Linear(hidden_size, factor * n_outputs)
        self.output = nn.Linear(hidden_size, n_outputs)

    def logits(self, batch: Batch) -> Tensor:
        values = functional.pad(batch.values, (0, 0, batch.sizes[0], 0))
        earlier = batch.earlier(self.kernel_size)[:, :-1].unbind(1)
        window = [batch.values, *(values.index_select(0, hour) for hour in earlier)]
        rows = self.embed(torch.cat([*window, batch.static.index_select(0, batch.stay)], 1))
        rows = self.dropout(rows + self._positions(batch).to(rows.dtype))
        for block in self.blocks:
            rows = block(batch, rows)
        # Both steps are linear, so the output layer can go first and leave fewer columns.
        history = batch.by_stay(self._interpolate, self.interpolated(rows))
        return batch.answered(history) + self.output(batch.answered(rows))

    def _positions(self, batch: Batch) -> Tensor:
        width, device = self.embed.out_features, batch.hour.device
        column = torch.arange(width, device=device)
        hours = torch.arange(len(batch.sizes), device=device)[:, None]
        angles = hours / 10_000 ** (column // 2 * 2 / width) + column % 2 * torch.pi / 2
        return angles.sin().index_select(0, batch.hour)

    def _interpolate(self, stays: Tensor, _asked: Tensor) -> Tensor:
        hours = torch.arange(1, stays.shape[1] + 1).to(stays)
        m = torch.arange(1, self.factor + 1).to(stays)[:, None, None] / self.factor
        weights = (1 - (hours / hours[:, None] - m).abs()).square().tril()
        weights /= weights.sum(2, keepdim=True)
        return torch.einsum("mts,bsmo->bto", weights, stays.unflatten(2, (self.factor, -1)))
