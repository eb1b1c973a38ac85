"""The paper's claims and its method's assumptions, each with its test on the published counts.

Their wording, sources and sections are in ``data/published/care_claims.csv``.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.claims import above, below, claim, within
from second_opinion.audit.papers import published
from second_opinion.care.checks.stability import agreement
from second_opinion.care.experiment import TESTED, Experiment, anova, commonest_variants, tukey
from second_opinion.care.learners import LEARNERS, SEARCH
from second_opinion.care.solver import choices, optimal_policy

TALK, NO_MEASURE = "talk to the client", "no measure taken"
NEEDS_A_LOG = "The log is private, and the published counts hold no clients, dates or severity."


def one_step_variants(experiment: Experiment, equal_starts: bool = False) -> int:
    """How many of the three tested policies' four commonest variants are a single step."""
    mdp = experiment.mdp
    mdp = replace(mdp, starts=np.sign(mdp.starts)) if equal_starts else mdp
    variants = [commonest_variants(mdp, experiment.policies[name], 4) for name in TESTED]
    return sum(len(steps) == 1 for found in variants for _, steps in found)


def paper_lengths() -> pd.Series:
    """What the paper's counts imply: the mean length of the episodes ``dropped`` for a missing
    measure and of those ``kept``, and the share of its final episodes with a ``single`` incident.
    """
    flow = published("care_flow")[["incidents", "episodes"]]
    _, complete, reported, final, long = (row for _, row in flow.iterrows())
    lost, short = complete - reported, final - long
    # A short episode has one incident or two, so its two totals fix the number of each.
    single = (2 * short.episodes - short.incidents) / final.episodes
    dropped, kept = lost.incidents / lost.episodes, reported.incidents / reported.episodes
    return pd.Series({"dropped": dropped, "kept": kept, "single": single})


def paper_claims(
    experiment: Experiment, found: pd.DataFrame, gains: pd.DataFrame, measures: pd.DataFrame
) -> list[dict[str, Any]]:
    """Every claim with its verdict. ``found`` is from ``seed_policies``, ``gains`` from
    ``policy_values`` against ``current``, and ``measures`` from ``measure_values``.
    """
    mdp, policies, runs = experiment.mdp, experiment.policies, experiment.runs[TESTED]
    paper, lengths = published("care_experiment").iloc[0], paper_lengths()
    gain = gains.set_index("policy")
    measure = measures.set_index(["state", "measure"])[gain.columns]
    usual = (policies["current"] * policies["most-frequent"]).sum()
    moved = (optimal_policy(mdp.rescaled(measures=0)) != policies["optimal"]).any(-1).sum()
    tuned = [
        getattr(s, name) == paper[name] for s in experiment.settings.values() for name in SEARCH
    ]
    ends = (policies["current"] * mdp.transitions[..., -1]).sum(-1)
    ending = [np.average(ends, weights=mdp.starts), ends.mean()]
    one_step = [one_step_variants(experiment, equal) for equal in (False, True)]

    # Each claim's rule, the published value, and ours with its interval.
    tests: dict[str, tuple] = {
        "similar": (above(0.5), np.nan, agreement(found, choices(mdp, policies["current"]))),
        **{learner: (above(-0.05), np.nan, *gain.loc[learner]) for learner in LEARNERS},
        "va-no-measure": (above(0), np.nan, *measure.loc["va", NO_MEASURE]),
        "sib-no-measure": (
            above(0),
            np.nan,
            *-measure.loc["sib", TALK][["estimate", "high", "low"]],
        ),
        "current": (within(0), len(mdp.states), usual),
        "tuning": (within(0), len(tuned), sum(tuned)),
        "anova": (below(0.05), paper["anova_p"], anova(runs)),
        "tukey": (within(0), paper["tukey_rejections"], (tukey(runs)["p"] < 0.05).sum()),
        "variants": (above(11), 12, one_step[0], *sorted(one_step)),
        "one-step": (above(0.5), np.nan, ending[0], *sorted(ending)),
        "seeds": (above(0.5), np.nan, found["share"].max()),
        "costs": (below(1), np.nan, moved),
        "one-incident": (above(0.5), np.nan, lengths["single"]),
        "missing-measures": (below(1.25), np.nan, lengths["dropped"] / lengths["kept"]),
    }
    claims = []
    for id, text, source, section, evidence in published("care_claims").to_numpy():
        test = () if evidence == "simulated" else tests[id.removeprefix("care-")]
        numbers = dict(zip(("rule", "published", "ours", "low", "high"), test, strict=False))
        claims.append(
            claim(id, text, source, section, evidence=evidence, why=NEEDS_A_LOG, **numbers)
        )
    return claims
