"""The simulated hospital's text: clinic notes, and echo, catheter and ECG reports."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.crt.data.population import BASELINE_ERROR, correlated, reported

SENTENCES = 28  # drawn for each clinic note; with the personal ones, about 200 words


def expand(templates: Iterable[str]) -> np.ndarray:
    """Every sentence that the templates' ``<a|b>`` choices allow."""
    sentences: list[str] = []
    for template in templates:
        choices = [part.split("|") for part in re.split("[<>]", template)]
        sentences += map("".join, itertools.product(*choices))
    return np.array(sentences, object)


def days_after(dates: Any, days: Any) -> Any:
    """``dates`` moved by whole ``days``."""
    return dates + np.asarray(days).astype("timedelta64[D]")


def _mistype(sentence: str, rng: np.random.Generator) -> str:
    at = rng.integers(len(sentence))
    return sentence[:at] + sentence[at + 1 :]


def _filled(templates: Iterable[str], values: Iterable[Any]) -> np.ndarray:
    return np.array(list(map(str.format, templates, values)), object)


def _notes(people: pd.DataFrame, days: Any, kind: Any, texts: Iterable[str]) -> pd.DataFrame:
    dates = days_after(people["implant"], days)
    return pd.DataFrame({"date": dates, "type": kind, "text": list(texts)})


def _sentences(
    people: pd.DataFrame, owner: np.ndarray, words: Mapping[str, Any], rng: np.random.Generator
) -> np.ndarray:
    """A row of sentences for each note, on topics that are drawn by its ``owner``'s weights."""
    weights = {name: 0.5 * people[name] for name in words["topics"] if name in people}
    weights["routine"] = np.full(len(people), 15)
    weights["congested"] = np.exp(0.8 * correlated(people, rng, 0.6))
    weights["well"] = np.exp(0.8 * correlated(people, rng, -0.5))
    weights["conduction"] = 0.2 * np.exp(correlated(people, rng, 0, 0.45))
    edges = np.cumsum(list(weights.values()), axis=0).T  # patients by topics
    draws = rng.random((len(owner), SENTENCES)) * edges[owner, -1:]
    topic = sum(draws > edge[owner, None] for edge in edges.T)

    pools = [expand(words["topics"][name]) for name in weights]
    sizes = np.array([len(pool) for pool in pools])
    starts = np.cumsum(sizes) - sizes
    sentences = np.concatenate(pools)[starts[topic] + rng.integers(sizes[topic])]
    sentences[:, 0] = [_mistype(sentence, rng) for sentence in sentences[:, 0]]
    return sentences


def _personal(
    people: pd.DataFrame, owner: np.ndarray, words: Mapping[str, Any], rng: np.random.Generator
) -> np.ndarray:
    """For each note, some of the sentences that are copied forward, and perhaps the NYHA class."""
    columns = []
    for template in words["personal"]["sentences"]:
        columns.append(rng.choice(expand([template]), len(people))[owner])
    numerals = np.array(["", "I", "II", "III", "IV"])[people["nyha"]]
    templates = rng.choice(expand(words["reports"]["nyha"]), len(owner))
    columns.append(_filled(templates, numerals[owner]))
    sentences = np.column_stack(columns)
    sentences[rng.random(sentences.shape) < 0.45] = ""
    return sentences


def clinic_notes(
    people: pd.DataFrame, counts: np.ndarray, words: Mapping[str, Any], rng: np.random.Generator
) -> pd.DataFrame:
    """``counts`` notes for each patient before the implant, and one after it.

    A patient has fixed weights for the topics, so more notes reveal the weights more exactly, and
    the weights reveal the hidden states only in part.
    """
    owner = np.repeat(np.arange(len(people)), counts)
    body = _sentences(people, owner, words, rng)
    sentences = np.hstack([body, _personal(people, owner, words, rng)]).tolist()
    gaps = rng.choice([" ", "  ", "\n", "\n- "], len(owner)).tolist()
    texts = [gap.join(filter(None, note)) for gap, note in zip(gaps, sentences, strict=True)]
    texts[::25] = map(str.upper, texts[::25])
    kinds = rng.choice(["clinic", "progress", "consult", "discharge"], len(owner))

    worse = rng.choice(expand([words["after"]["reduced_benefit"]]), len(people))
    better = rng.choice(expand([words["after"]["benefit"]]), len(people))
    telling = np.where(people["reduced_benefit"], worse, better)
    before = _notes(people.iloc[owner], -rng.integers(1, 1500, len(owner)), kinds, texts)
    after = _notes(people, rng.integers(0, 90, len(people)), "clinic", telling)
    return pd.concat([before, after])


def _written(lvef: float) -> str:
    """A multiple of 5 as itself, and any other LVEF as the range around it."""
    if lvef % 5 == 0:
        return f"{lvef:g}"
    return f"{lvef - 2.5:g}-{lvef + 2.5:g}"


def reports(
    people: pd.DataFrame, words: Mapping[str, Any], rng: np.random.Generator
) -> pd.DataFrame:
    """The reports that hold each baseline and follow-up LVEF, among others that must not count."""
    n = len(people)
    pools = {name: expand(texts) for name, texts in words["reports"].items()}

    def say(name: str, values: Iterable[Any] = itertools.repeat("")) -> np.ndarray:
        return _filled(rng.choice(pools[name], n), values)

    def remeasured() -> Iterable[str]:
        return map(_written, reported(rng.normal(people["true_lvef"], BASELINE_ERROR)))

    def echo(who: Any, days: np.ndarray, finding: np.ndarray) -> pd.DataFrame:
        quoted = np.where(rng.random(n) < 0.25, say("quoted", remeasured()), "")
        parts = zip(say("imaging"), quoted, say("imaging"), finding, say("imaging"), strict=True)
        kinds = rng.choice(["echo", "Echo", "cath"], n, p=[0.7, 0.2, 0.1])
        return _notes(people, days, kinds, map(" ".join, parts))[np.asarray(who)]

    def some(share: float) -> np.ndarray:
        return rng.random(n) < share

    def ecg(days: np.ndarray, qrs: Any) -> pd.DataFrame:
        rhythm = np.where(people["fibrillation"] & some(0.6), say("no_sinus"), say("sinus"))
        block = np.where(people["lbbb"], say("lbbb"), say("no_lbbb"))
        return _notes(people, days, "ecg", rhythm + " " + block + " " + say("qrs", qrs.astype(int)))

    before = rng.integers(1, 61, n)  # the baseline's days before the implant
    off = rng.integers(-170, 171, n)  # the follow-up's days after the anniversary
    year = (people["implant"] + pd.DateOffset(months=12) - people["implant"]).dt.days.to_numpy()
    baseline = people["has_baseline"]
    follow_up = people["has_follow_up"]

    def further_off() -> np.ndarray:
        return year + rng.choice([-1, 1], n) * rng.integers(abs(off) + 1, 178)

    decoys = [  # who has each, and on which day
        (some(0.6), -rng.integers(61, 900, n)),  # too early
        (baseline & some(0.2), -before - rng.integers(1, 30, n)),  # not the closest
        (some(0.1), np.zeros(n)),  # on the day
        (some(0.2), rng.integers(1, 180, n)),  # too soon after
        (follow_up & some(0.2), further_off()),  # not the closest
        (some(0.2), rng.integers(552, 900, n)),  # too late
    ]
    return pd.concat(
        [
            echo(baseline, -before, say("lvef", map(_written, people["baseline_lvef"]))),
            echo(follow_up, year + off, say("lvef", map(_written, people["follow_up_lvef"]))),
            echo(some(0.1), -rng.integers(1, 61, n), say("unmeasured")),
            *(echo(who, days, say("lvef", remeasured())) for who, days in decoys),
            ecg(-rng.integers(1, 90, n), people["qrs"]),
            ecg(-rng.integers(90, 900, n), rng.normal(people["qrs"] - 4, 6)),
        ]
    )
