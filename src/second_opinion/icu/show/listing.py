"""What the chapter's live listing of Dr. Agent does: an illustration, and never a result."""

from collections.abc import Sequence

import pandas as pd
import seaborn
from torch import Tensor
from torch.nn import functional

from second_opinion.icu.show.names import AGENT_COLOURS
from second_opinion.report import style
from second_opinion.report.page import Page

#: Two risks that differ by less than this differ only by rounding.
ROUNDING = 1e-4


def learning(policies: Sequence[Sequence[Tensor]], lags: Tensor) -> None:
    """How often each agent picks the true lag. ``policies[epoch][agent]`` is (stays, K)."""
    window = policies[0][0].shape[1]
    is_lag = functional.one_hot(lags - 1, max(window, int(lags.max())))[:, :window]
    rows = []
    for epoch, both in enumerate(policies, 1):
        for agent, policy in zip(AGENT_COLOURS, both, strict=True):
            share = (policy * is_lag).sum(dim=1).mean().item()
            rows.append({"epoch": epoch, "agent": agent, "share": share})
    figure, axes = style.subplots(figsize=(5.5, 2.7))
    frame = pd.DataFrame(rows)
    seaborn.lineplot(
        frame, x="epoch", y="share", hue="agent", palette=AGENT_COLOURS, marker="o", ax=axes
    )
    axes.axhline(1 / window, color=style.GREY, ls="--", lw=0.8, label="a fair die")
    axes.set(xlabel="Epoch", ylabel="Chance of the true lag", ylim=(0, 1))
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="upper left")
    page = Page("illustration")
    page.figure(
        figure,
        f"The listing's agents on {len(lags)} simulated stays that they did not train on. "
        f"One that learns rises above a fair die with {window} sides.",
        alt="The probability of the true lag against epoch, for both agents.",
    )
    last = frame.groupby("agent").share.last()
    page.say(
        f"After the last epoch, the primary agent picks the true lag {last['primary']:.0%} of the "
        f"time, and the history agent {last['history']:.0%}."
    )


def agreement(plain: Tensor, fast: Tensor) -> None:
    """Whether the listing's risks are the library's."""
    gap = (plain - fast).abs().max().item()
    if gap < ROUNDING:
        text = f"The two agree on all {plain.numel():,} risks, to within {ROUNDING}."
    else:
        text = f"The two differ by up to {gap:.4f}: the listing is no longer the library's model."
    Page("illustration").say(text)
