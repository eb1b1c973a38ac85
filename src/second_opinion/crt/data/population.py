"""Simulated CRT recipients, with the truth that no hospital has.

Each patient has three hidden states: ``frailty`` and ``reserve`` (how much of the heart's weakness
pacing can undo), both standard normal, and a true LVEF. Then::

    P(death within 18 months) = sigmoid(-2.05 + frailty - 0.25 reserve + 0.01 (age - 71))
    baseline LVEF  = true LVEF + error
    follow-up LVEF = true LVEF + gain + error,   gain = 7 + 6 reserve - frailty

The true LVEF affects neither death nor gain, so whatever the baseline predicts here is regression
to the mean. The constants aim at the paper's cohort flow and Table 2, never at its model's scores.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

START = pd.Timestamp("2004-01-01")
END = pd.Timestamp("2015-12-31")
STEP = 2.5  # reports give a multiple of 5, or a range between two
BASELINE_ERROR = 4.5  # the standard deviation of a reading, in points of LVEF
FOLLOW_UP_ERROR = 7.0
HAS_BASELINE = 0.675  # the share of recipients with a reading in the window
HAS_FOLLOW_UP = 0.57
RACES = {"White": 0.872, "Black": 0.055, "Hispanic": 0.04, "Asian": 0.018, "Unknown": 0.015}


def reported(lvef: np.ndarray, lowest: float = 10) -> np.ndarray:
    """An LVEF as a report gives it."""
    return np.clip(np.round(lvef / STEP) * STEP, lowest, 75)


def correlated(
    people: pd.DataFrame, rng: np.random.Generator, frailty: float, reserve: float = 0
) -> np.ndarray:
    """A standard normal value for each patient, with these correlations to the hidden states."""
    noise = np.sqrt(1 - frailty**2 - reserve**2) * rng.standard_normal(len(people))
    return (frailty * people["frailty"] + reserve * people["reserve"] + noise).to_numpy()


def having(
    people: pd.DataFrame, rng: np.random.Generator, share: float, frailty: float, reserve: float = 0
) -> np.ndarray:
    """A trait that ``share`` of patients have, more often where ``correlated`` is high."""
    return ndtr(correlated(people, rng, frailty, reserve)) > 1 - share


def _before_the_implant(n: int, rng: np.random.Generator) -> pd.DataFrame:
    ids = pd.Index([f"{i + 1:06d}" for i in range(n)], name="patient_id")
    people = pd.DataFrame(rng.standard_normal((n, 2)), ids, ["frailty", "reserve"])
    days = rng.integers(0, (END - START).days, n)
    days[-1] = (END - START).days  # the extract's last date must appear in it
    people["implant"] = START + pd.to_timedelta(days, "D")
    people["age"] = np.clip(71.5 + 12 * correlated(people, rng, 0.05), 25, 98)
    people["female"] = having(people, rng, 0.22, -0.1, 0.2)
    people["race"] = rng.choice(list(RACES), n, p=list(RACES.values()))
    people["lbbb"] = having(people, rng, 0.39, -0.15, 0.55)
    half_qrs = 76.5 + 16.5 * correlated(people, rng, 0, 0.1)
    people["qrs"] = np.clip(2 * np.round(half_qrs), 80, 260)  # an ECG gives an even number
    people["nyha"] = 1 + np.digitize(correlated(people, rng, 0.35), [-2.3, -0.5, 1.8])
    people["true_lvef"] = rng.normal(24.8, 6.3, n)
    people["baseline_lvef"] = reported(rng.normal(people["true_lvef"], BASELINE_ERROR))
    return people


def _chance_of_a_fall(baseline: pd.Series, expected: pd.Series) -> pd.Series:
    """That a follow-up with this mean is reported as lower than the baseline."""
    return ndtr((baseline - STEP / 2 - expected) / FOLLOW_UP_ERROR)


def simulate_patients(recipients: int = 2641, seed: int = 0) -> pd.DataFrame:
    """One row for each recipient: hidden states, measurements, outcomes and true risks.

    With d the chance of death, f the chance that a survivor's LVEF falls and q the chance that a
    survivor is measured again, ``risk_of_all`` is d + (1 - d) f. The follow-up rule keeps every
    death but only measured survivors, so the cohort's ``risk`` is
    (d + (1 - d) q f) / (d + (1 - d) q).
    ``risk_untreated`` is ``risk_of_all`` without the device: no gain, and log odds of death
    higher by 0.4 + 0.25 reserve.
    """
    rng = np.random.default_rng(seed)
    people = _before_the_implant(recipients, rng)
    frailty = people["frailty"]
    reserve = people["reserve"]
    baseline = people["baseline_lvef"]

    log_odds = -2.05 + frailty - 0.25 * reserve + 0.01 * (people["age"] - 71)
    death = expit(log_odds)
    gain = 7 + 6 * reserve
    expected = people["true_lvef"] + gain - frailty
    people["follow_up_lvef"] = reported(rng.normal(expected, FOLLOW_UP_ERROR), lowest=5)
    people["died"] = rng.random(recipients) < death
    people["lvef_fell"] = ~people["died"] & (people["follow_up_lvef"] < baseline)
    people["reduced_benefit"] = people["died"] | people["lvef_fell"]

    people["has_baseline"] = rng.random(recipients) < HAS_BASELINE
    people["has_follow_up"] = rng.random(recipients) < HAS_FOLLOW_UP
    in_time = people["implant"] + pd.DateOffset(months=18) <= END
    has_outcome = people["died"] | people["has_follow_up"]
    people["included"] = in_time & people["has_baseline"] & has_outcome

    fall = _chance_of_a_fall(baseline, expected)
    measured = (1 - death) * HAS_FOLLOW_UP
    untreated_death = expit(log_odds + 0.4 + 0.25 * reserve)
    untreated_fall = _chance_of_a_fall(baseline, expected - gain)
    return people.assign(
        risk=(death + measured * fall) / (death + measured),
        risk_of_all=death + (1 - death) * fall,
        risk_untreated=untreated_death + (1 - untreated_death) * untreated_fall,
    )
