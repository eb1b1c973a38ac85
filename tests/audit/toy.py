"""A study of two models whose risks are a known signal plus seeded noise."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from second_opinion.audit import Claim, Part, Results, Study, beats

DEFAULTS = {"cohort": "toy", "noise": 1.0, "unused": 0, "seed": 0}
LABELS = np.arange(400) % 2
KEYS = {"cohort": "toy", "task": "death"}
CALLS = []
#: What a test changes to stand in for another CPU, which acts like other seeds, or for a fault.
WORLD = {"seed": 0, "signal": 1.0}


def fit(model, noise):
    CALLS.append(model)
    frames = []
    for seed in range(6):
        rng = np.random.default_rng([seed, WORLD["seed"], len(model)])
        risk = WORLD["signal"] * LABELS + noise * rng.normal(size=len(LABELS))
        stays = {"split": 1, "stay_id": np.arange(len(LABELS)), "model": model, "seed": seed}
        frames.append(pd.DataFrame(stays | {"risk": risk.astype("float32")}))
    settings = pd.DataFrame({"model": [model], "noise": noise, "note": "007"})
    return Results(tables={"settings": settings}, predictions={"toy-death": pd.concat(frames)})


def score(earlier):
    CALLS.append("scores")
    fits = earlier.predictions["toy-death"].groupby(["model", "split", "seed"])["risk"]
    splits = fits.apply(lambda risk: roc_auc_score(LABELS, risk)).reset_index(name="estimate")
    splits = splits.assign(metric="auroc", **KEYS)
    results = splits.groupby("model", as_index=False)["estimate"].mean()
    return Results(results.assign(metric="auroc", n=len(LABELS), **KEYS), splits)


def plan(parameters):
    return [
        Part("new", fit, {"model": "new", "noise": parameters["noise"]}),
        Part("rival", fit, {"model": "rival", "noise": 2.0}),
        Part("scores", score, {}, needs=("new", "rival"), trains=False),
    ]


def claims(results):
    lead = results.row(model="new").estimate - results.row(model="rival").estimate
    how = {"asked_by": "paper", "evidence": "real", "rests_on": ("new", "scores")}
    return [Claim("care-lead", "New wins.", "Table 1", "leads", rule=beats(), ours=lead, **how)]


STUDY = Study(
    name="care",
    title="Toy",
    paper="A paper",
    data="Noise.",
    cohorts={"toy": "simulated"},
    plan=plan,
    claims=claims,
    central=("care-lead",),
    small={},
    answer=print,
    check=print,
    simulate=print,
)
