"""What a report says of a user's log. Every table leaves through the gate.

No figure is given for the return of a single measure: beside its rounded counts, that would tell
how a handful of incidents went.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST, Gate, rounded
from second_opinion.care.checks.own_data_advice import (
    Advice,
    advise,
    clients_by_measure,
    clients_in,
    measure_draws,
    plausible,
    smoothed,
    with_rest_pooled,
)
from second_opinion.care.episodes import REDUCTIONS, Episodes, Log, build_episodes
from second_opinion.care.mdp import TAU, shares
from second_opinion.care.solver import action_values, exact_return, state_values
from second_opinion.errors import InputError

BANDS = 20  # a probability is given as the foot of its band, one of this many
VARIANTS = 5  # for each policy
GAPS = (3, 7, 14, 28)
COSTS = {"no costs for measures": 0, "halved costs": 0.5, "doubled costs": 2}


def analyse(
    log: Log,
    gap_days: float = 9,
    reduction: str = "most-frequent",
    draws: int = 2000,
    seed: int = 0,
) -> Gate:
    """Everything that the report shows of a log."""
    if draws < 2:
        raise InputError(f"Parameter draws is {draws}. Give 2 or more.")
    episodes = build_episodes(log, gap_days, reduction)
    if clients_by_measure(episodes).max() < SMALLEST:
        raise InputError(
            f"{log.name}: after the filters, every measure rests on fewer than {SMALLEST} clients "
            "for each kind of aggression, too few to report. Use a larger log, merge kinds with "
            "-p labels, or read this one with 'second-opinion check care'."
        )
    advice = advise(episodes)
    values = measure_draws(episodes, advice, draws, seed)

    gate = Gate()
    gate.release_flow("flow", episodes.flow)
    gate.release("size", _size(log, episodes), "clients")
    gate.release("states", _states(episodes), "clients", settings=["reward"])
    gate.release("answer", _answer(episodes, advice, values), ["clients", "rival clients"])
    gate.release("rest", _rest(episodes, advice, draws, seed), ["clients", "usual clients"])
    gate.release(
        "measures",
        _measures(episodes, advice, values),
        "clients",
        counts=["calm"],
        shares={"share calm": ("calm", "incidents")},
        settings=["reward"],
    )
    gate.release("arrows", _arrows(episodes), "clients", shares={"chance": ("incidents", "of")})
    gate.release(
        "variants", _variants(episodes, advice), "clients", shares={"share": ("episodes", "of")}
    )
    gate.release("held out", _held_out(episodes, draws, seed), ["clients", "fewest"], digits=1)
    gate.release("settings", _other_settings(log, episodes, gap_days, reduction), "clients")
    return gate


def _count(client: np.ndarray) -> int:
    return len(np.unique(client))


def _calm_followed(episodes: Episodes) -> np.ndarray:
    _, _, following = np.unravel_index(episodes.step, episodes.shape)
    return following == len(episodes.states)


def _band(probability: float) -> float:
    return min(np.floor(probability * BANDS), BANDS - 1) / BANDS


def _size(log: Log, episodes: Episodes) -> pd.DataFrame:
    """The clients and incidents of the whole log, of the analysis, and of its busiest tenth."""
    by_client = np.sort(np.unique(episodes.client, return_counts=True)[1])[::-1]
    busiest = by_client[: len(by_client) // 10]
    rows = [
        ("log", _count(log.client), len(log.client)),
        ("analysed", len(by_client), by_client.sum()),
        ("busiest tenth", len(busiest), busiest.sum()),
    ]
    return pd.DataFrame(rows, columns=["part", "clients", "incidents"])


def _states(episodes: Episodes) -> pd.DataFrame:
    """Each kind of aggression with its reward, and calm, in which every client's episodes end."""
    state, _, _ = np.unravel_index(episodes.step, episodes.shape)
    names = [*episodes.states, TAU]
    clients = clients_in(episodes.client, state, len(episodes.states))
    return pd.DataFrame(
        {
            "state": names,
            "clients": [*clients, episodes.n_clients],
            "incidents": [*episodes.mdp.uses.sum(1), len(episodes.first)],
            "reward": [float(episodes.rewards.states[name]) for name in names],
        }
    )


def _answer(episodes: Episodes, advice: Advice, values: np.ndarray) -> pd.DataFrame:
    """Each state's best measure, against the usual one or, if it is that, the runner-up."""
    clients = clients_by_measure(episodes)
    expected = action_values(advice.mdp, state_values(advice.mdp, advice.best))
    rows = []
    for s, state in enumerate(episodes.states):
        usual = advice.usual[s].argmax()
        best = advice.best[s].argmax()
        others = [a for a in np.flatnonzero(advice.available[s]) if a != best]
        rival = usual
        if best == usual and others:
            rival = others[expected[s, others].argmax()]
        lead = values[:, s, best] - values[:, s, rival]
        rows.append(
            {
                "state": state,
                "usual": episodes.measures[usual],
                "best": episodes.measures[best],
                "rival": episodes.measures[rival] if others else "",
                "probability": _band(_chance_above_zero(lead)) if others else np.nan,
                "clients": clients[s, best],
                "rival clients": clients[s, rival],
            }
        )
    return pd.DataFrame(rows)


def _rest(episodes: Episodes, advice: Advice, draws: int, seed: int) -> pd.DataFrame:
    """Where only the usual measure is supported: whether it beats all the others, taken as one."""
    state, measure, _ = np.unravel_index(episodes.step, episodes.shape)
    clients = clients_by_measure(episodes)
    rows = []
    for s in np.flatnonzero(advice.available.sum(-1) == 1):
        usual = advice.usual[s].argmax()
        rest = (state == s) & (measure != usual)
        others = _count(episodes.client[rest])
        if min(others, clients[s, usual]) < SMALLEST:
            continue
        pooled = with_rest_pooled(episodes, rest)
        values = measure_draws(pooled, advise(pooled), draws, seed)
        lead = values[:, s, usual] - values[:, s, -1]
        rows.append(
            (episodes.states[s], _band(_chance_above_zero(lead)), others, clients[s, usual])
        )
    return pd.DataFrame(rows, columns=["state", "probability", "clients", "usual clients"])


def _chance_above_zero(lead: np.ndarray) -> float:
    """A draw that differs from zero by rounding error alone counts as half."""
    return float(np.where(np.abs(lead) < 1e-6, 0.5, lead > 0).mean())


def _measures(episodes: Episodes, advice: Advice, values: np.ndarray) -> pd.DataFrame:
    """Each measure in each state: how often calm followed, and whether it beats the usual one."""
    mdp = episodes.mdp
    clients = clients_by_measure(episodes)
    calm = _calm_followed(episodes)
    calm_clients = clients_by_measure(
        replace(episodes, client=episodes.client[calm], step=episodes.step[calm])
    )
    rows = []
    for s, a in np.argwhere(advice.available):
        usual = advice.usual[s].argmax()
        lead = values[:, s, a] - values[:, s, usual]
        rows.append(
            {
                "state": mdp.states[s],
                "measure": mdp.measures[a],
                "reward": float(mdp.rewards.measures[mdp.measures[a]]),
                "clients": clients[s, a],
                "incidents": mdp.uses[s, a],
                "calm": mdp.counts[s, a, -1] if calm_clients[s, a] >= SMALLEST else np.nan,
                "probability": np.nan if a == usual else _band(_chance_above_zero(lead)),
            }
        )
    return pd.DataFrame(rows)


def _arrows(episodes: Episodes) -> pd.DataFrame:
    """What followed each kind of aggression, whatever the measure."""
    state, _, following = np.unravel_index(episodes.step, episodes.shape)
    incidents = pd.DataFrame(
        {
            "state": np.take(episodes.states, state),
            "next": np.take([*episodes.states, TAU], following),
            "client": episodes.client,
        }
    )
    arrows = incidents.groupby(["state", "next"])["client"].agg(clients="nunique", incidents="size")
    return arrows.assign(of=arrows.groupby("state")["incidents"].transform("sum")).reset_index()


def _variants(episodes: Episodes, advice: Advice) -> pd.DataFrame:
    """The commonest whole episodes in which every measure was the usual one, or the best."""
    paths = [tuple(steps.tolist()) for steps in np.split(episodes.step, episodes.first[1:])]
    seen = pd.DataFrame({"path": paths, "client": episodes.client[episodes.first]})
    variants = seen.groupby("path")["client"].agg(clients="nunique", episodes="size")
    # Only the rounded counts may decide the order, or it would tell which of two is larger.
    variants = variants[variants["clients"] >= SMALLEST]
    variants = variants.iloc[np.argsort(-rounded(variants["episodes"]).to_numpy(), kind="stable")]

    rows = []
    for path, clients, count in variants.itertuples():
        state, measure, _ = np.unravel_index(path, episodes.shape)
        steps = zip(
            np.take(episodes.states, state), np.take(episodes.measures, measure), strict=True
        )
        rows.append(
            {
                "steps": tuple((str(kind), str(taken)) for kind, taken in steps),
                "usual": bool(advice.usual[state, measure].all()),
                "best": bool(advice.best[state, measure].all()),
                "clients": clients,
                "episodes": count,
                "of": len(paths),
            }
        )
    table = pd.DataFrame(rows, columns=["steps", "usual", "best", "clients", "episodes", "of"])
    commonest = [table.index[table[policy].astype(bool)][:VARIANTS] for policy in ("usual", "best")]
    return table.loc[commonest[0].union(commonest[1])]


def _held_out(episodes: Episodes, draws: int, seed: int) -> pd.DataFrame:
    """Choose the measures on half of the clients, and judge them on the other half's MDP.

    Each row is a lead in the return of an episode. ``fewest`` is the least number of clients behind
    it: those with each outcome, and those with each measure in which the two policies differ.
    """
    clients = np.random.default_rng(seed).permutation(np.unique(episodes.client))
    train, test = (episodes.of_clients(half) for half in np.array_split(clients, 2))
    advice = advise(train)
    behind = clients_by_measure(test)
    calm = _calm_followed(test)
    with_each_outcome = min(_count(test.client[calm]), _count(test.client[~calm]))

    used = advice.available | (test.mdp.uses > 0)
    model = smoothed(test.mdp, used)
    policies = {
        "usual": advice.usual,
        "best": advice.best,
        "logged": shares(test.mdp.uses + 1e-9 * used),
    }
    drawn: dict[str, list[np.ndarray]] = {name: [] for name in policies}
    for stack in plausible(test, used, draws, seed):
        for name, policy in policies.items():
            drawn[name].append(exact_return(stack, policy))

    differ = advice.best != advice.usual
    least = min(with_each_outcome, clients_by_measure(train).max(), behind.max())
    fewest = {"usual": behind[differ].min(initial=least), "logged": least}
    rows = []
    for rival in ("usual", "logged"):
        leads = np.concatenate(drawn["best"]) - np.concatenate(drawn[rival])
        low, high = np.quantile(leads, [0.025, 0.975])
        rows.append(
            {
                "rival": rival,
                "same": rival == "usual" and not differ.any(),
                "estimate": exact_return(model, advice.best) - exact_return(model, policies[rival]),
                "low": low,
                "high": high,
                "clients": test.n_clients,
                "fewest": fewest[rival],
            }
        )
    return pd.DataFrame(rows)


def _other_settings(log: Log, episodes: Episodes, gap_days: float, reduction: str) -> pd.DataFrame:
    """Each state's best measure under other settings, among those supported under both."""
    supported = pd.DataFrame(
        clients_by_measure(episodes) >= SMALLEST, episodes.states, episodes.measures
    )
    rows = []
    for setting, other in _other_episodes(log, episodes, gap_days, reduction):
        allowed = supported.reindex(index=other.states, columns=other.measures, fill_value=False)
        best = advise(other, allowed.to_numpy(bool)).best.argmax(-1)
        clients = clients_by_measure(other) * allowed.to_numpy(bool)
        for s, a in enumerate(best):
            rows.append((setting, other.states[s], other.measures[a], clients[s, a]))
    return pd.DataFrame(rows, columns=["setting", "state", "best", "clients"])


def _other_episodes(
    log: Log, episodes: Episodes, gap_days: float, reduction: str
) -> Iterator[tuple[str, Episodes]]:
    """The episodes under another gap, rule for several measures, or scale of costs."""
    rules: dict[str, tuple[float, str]] = {
        f"a gap of {gap} days": (gap, reduction) for gap in GAPS if gap != gap_days
    }
    if any(len(cell) > 1 for cell in log.cells):
        for other in REDUCTIONS:
            if other != reduction:
                rules[f"the {other} measure kept"] = (gap_days, other)
    for setting, rule in rules.items():
        # A long gap can leave no complete episode.
        with suppress(InputError):
            yield setting, build_episodes(log, *rule)
    for setting, scale in COSTS.items():
        yield setting, replace(episodes, rewards=episodes.mdp.rescaled(measures=scale).rewards)
