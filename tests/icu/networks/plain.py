"""The baselines' equations written out for one stay at a time, with torch's own operations."""

import math

import torch
from torch.nn import functional


def linear(layer, x):
    return functional.linear(x, layer.weight, layer.bias)


def gru_cell(gru, v, h):
    weights = gru.input.weight, gru.state.weight, gru.input.bias, gru.state.bias
    return torch.gru_cell(v[None], h[None], *weights)[0]


def gru_states(model, values, static):
    states = [values.new_zeros(model.gru.state.in_features)]
    for v in values:
        states.append(gru_cell(model.gru, torch.cat([v, static]), states[-1]))
    return torch.stack(states[1:])


def gru(model, values, static):
    return linear(model.output, gru_states(model, values, static))


def dipole(model, values, static):
    h, logits = gru_states(model, values, static), []
    query, key = linear(model.query_key, h).chunk(2, 1)
    for t in range(len(h)):
        attention = model.score(torch.tanh(query[t] + key[: t + 1]))[:, 0].softmax(0)
        combined = linear(model.combine, torch.cat([attention @ h[: t + 1], h[t]]))
        logits.append(linear(model.output, combined.tanh()))
    return torch.stack(logits)


def t_lstm(model, values, static):
    h = c = values.new_zeros(model.short_term.in_features)
    logits, last_measured = [], 0
    for hour, v in enumerate(values, 1):
        short = linear(model.short_term, c).tanh()
        c = c - short + short / math.log(math.e + hour - last_measured)
        i, f, g, o = (linear(model.input, torch.cat([v, static])) + model.state(h)).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        logits.append(linear(model.output, h))
        if v[-model.n_variables :].any():
            last_measured = hour
    return torch.stack(logits)


def sand(model, values, static):
    hours, width, size = len(values), model.embed.out_features, model.kernel_size
    padded = functional.pad(values, (0, 0, size - 1, 0))
    windows = [torch.cat([*padded[t : t + size].flip(0), static]) for t in range(hours)]
    angles = torch.arange(hours)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
    x = linear(model.embed, torch.stack(windows)) + positions
    future = torch.ones(hours, hours, dtype=bool).triu(1)
    for block in model.blocks:
        parts = (
            part.chunk(block.heads, 1) for part in linear(block.query_key_value, x).chunk(3, 1)
        )
        heads = [
            (q @ k.T / math.sqrt(q.shape[1])).masked_fill(future, -torch.inf).softmax(1) @ v
            for q, k, v in zip(*parts, strict=True)
        ]
        x = block.norms[0](x + linear(block.merge, torch.cat(heads, 1)))
        inner, _, outer = block.feed_forward
        x = block.norms[1](x + linear(outer, linear(inner, x).relu()))
    logits = list(linear(model.output, x))
    for t in range(1, hours + 1):
        for m in range(1, model.factor + 1):
            w = x.new_tensor([(1 - abs(s / t - m / model.factor)) ** 2 for s in range(1, t + 1)])
            mean = w @ x[:t] / w.sum()
            logits[t - 1] = (
                logits[t - 1] + linear(model.interpolated, mean).chunk(model.factor)[m - 1]
            )
    return torch.stack(logits)
