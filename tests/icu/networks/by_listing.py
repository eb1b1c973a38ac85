"""Dr. Agent and its variants, computed by the chapter's listing, one stay at a time.

The listing is given the library model's own parameters, so gradients reach those. A variant
replaces only the piece of the listing that it changes.
"""

import torch
from torch import nn
from torch.nn import functional

from second_opinion.icu.checks.listing import library_name
from second_opinion.runtime.building.listings import listings

BOTH = ("primary", "history")


class Unlearned(nn.Module):
    """In an agent's place: equal or fixed weights, unless the skips are given."""

    def __init__(self, skip):
        super().__init__()
        self.skip = skip

    def forward(self, seen, recent):
        if self.training:
            return recent[:, self.draw(None).item()], None
        if self.skip == "random":
            return recent.mean(dim=1), None
        return recent[:, self.skip - 1], None


def sharing(model, settings):
    """The listing, with the parameters of the library's ``model`` and a variant's ``settings``."""
    shape = {name: settings[name] for name in ("window", "mix") if name in settings}
    plain = listings("icu").PlainDrAgent(6, 3, size=8, dropout=0, **shape).double()
    theirs = dict(model.named_parameters())
    for name, _ in list(plain.named_parameters()):
        if library_name(name) in theirs:
            layer, _, leaf = name.rpartition(".")
            setattr(plain.get_submodule(layer), leaf, theirs[library_name(name)])
    if not settings.get("demographics", True):
        plain.first.weight = nn.Parameter(plain.first.weight[:, :0])
    if "skip" in settings:
        plain.primary, plain.history = Unlearned(settings["skip"]), Unlearned(settings["skip"])

    usual = plain.mixed
    if settings.get("paper_mix"):
        plain.mixed = lambda h_p, h_h, last: (h_p + h_h) / 2 + plain.mix * last
    if settings.get("agents") == "primary":
        plain.mixed = lambda h_p, h_h, last: usual(h_p, h_p, last)
    if settings.get("agents") == "history":
        plain.mixed = lambda h_p, h_h, last: usual(h_h, h_h, last)
    return plain


def replay(agent, skips):
    """Make an agent draw these skips, one an hour."""
    remaining = iter(skips)
    agent.draw = lambda policy: next(remaining)[None] - 1


def run(model, values, static, settings, skips=None):
    """One stay's logits (hours, outputs), and the choices of the agents that learn."""
    plain = sharing(model, settings).train(skips is not None)
    if skips is not None:
        # An agent that acts alone has the only column.
        replay(plain.primary, skips[:, 0])
        replay(plain.history, skips[:, -1])
    if not settings.get("demographics", True):
        static = static[:0]
    logits, choices = plain(values[None], static[None])
    learning = [i for i, name in enumerate(BOTH) if name in model.agents]
    return logits.reshape(len(values), -1), [[hour[i] for i in learning] for hour in choices]


def loss(model, stays, settings):
    """The joint loss over ``stays``, each (values, static, hourly targets with NaN, skips).

    The listing's ``joint_loss`` is for one outcome, so the errors and rewards of several are here.
    """
    errors, agents, hours = [], 0, 0
    for values, static, targets, skips in stays:
        logits, choices = run(model, values, static, settings, skips)
        y = targets.nan_to_num()
        labelled = ~targets[:, 0].isnan()
        if settings.get("multiclass"):
            risks = logits.softmax(dim=1)
            error = functional.cross_entropy(logits, y, reduction="none")
        else:
            risks = logits.sigmoid()
            error = functional.binary_cross_entropy(risks, y, reduction="none").mean(dim=1)
        rewards = ((risks - 0.5) * y).sum(dim=1) / y.sum(dim=1).clamp(min=1)
        if settings.get("reward") == "likelihood":
            rewards = -error * labelled
        discount = settings.get("discount", 0.9)
        agents += len(values) * listings("icu").agents_loss(
            choices, rewards.detach()[None], discount
        )
        hours += len(values)
        errors.append(error[labelled])
    return torch.cat(errors).mean() + agents / hours
