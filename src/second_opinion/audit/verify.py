"""Compare a fresh run with the record, number by number.

Counts, and the metrics that a chapter declares exact, must agree to ``ROUNDING``. Another CPU
rounds differently, which can tip a near tie between two epochs or settings. So a trained number may
move by half the width of its recorded interval (at least ``FLOOR``), or without an interval by
``2 * FLOOR + RELATIVE * abs(value)``; and those that such a tie moves most, by their entry in
``SENSITIVE``. A single split's figure may move twice as far as the mean.
"""

import numpy as np
import pandas as pd

from second_opinion.audit.record import COLUMNS, KEYS, NUMBERS, Record

ROUNDING = 1e-6
FLOOR = 0.005
RELATIVE = 0.02
#: Least allowances, by a pattern in the name of a metric or a claim. Two epochs can rank patients
#: alike and still differ this much in these, which an interval over test patients does not show.
SENSITIVE = {
    "slope|intercept|calibrated": 0.2,
    "kappa|-stay$": 0.05,
    "(?:auprc|average_precision|min_re_p)_lead|lead-.*(?:auprc|min-re-p)": 0.02,
    "^skip_|looks-further": 0.3,
    "sampled": 0.1,
    "entropy|responsiveness|agents-prefer": 0.02,
}


def _tolerance(rows: pd.DataFrame, name: str, value: str, exact: pd.Series) -> pd.Series:
    half_width = ((rows.high - rows.low) / 2).replace(np.inf, np.nan).clip(lower=FLOOR)
    allowed = half_width.fillna(2 * FLOOR + RELATIVE * rows[value].abs())
    for pattern, least in SENSITIVE.items():
        allowed = allowed.clip(lower=least * rows[name].astype(str).str.contains(pattern))
    return allowed.mask(exact, 0)


def _compare(name: str, old: pd.DataFrame, new: pd.DataFrame, keys: list[str]) -> list[str]:
    both = old.merge(new, on=keys, how="outer", suffixes=("", "_new"), indicator="side")
    lines = []
    for row in both.to_dict("records"):
        where = f"{name} {' '.join(str(row[key]) for key in keys)}"
        if row["side"] != "both":
            lines.append(
                f"{where}: only in the {'record' if row['side'] == 'left_only' else 'rerun'}"
            )
            continue
        for column in (c for c in COLUMNS[name] if c in NUMBERS or c == "verdict"):
            was, now = row[column], row[f"{column}_new"]
            if column == "verdict":
                same = was == now
            else:
                allowed = 0 if column in ("n", "events", "published") else row["tolerance"]
                same = bool(np.isclose(now, was, ROUNDING, ROUNDING + np.nan_to_num(allowed), True))
            if not same:
                lines.append(f"{where}: {column} was {was}, is {now}")
    return lines


def differences(record: Record, rerun: Record) -> list[str]:
    """One line for each number or verdict of the rerun's study that is not as recorded."""
    [(study, run)] = rerun.runs.items()
    results, splits, claims = (
        table[table["study"] == study] for table in (record.results, record.splits, record.claims)
    )
    exact = results["metric"].isin(run["exact"])
    results = results.assign(tolerance=_tolerance(results, "metric", "estimate", exact))
    splits = splits.merge(results[[*KEYS, "tolerance"]], on=KEYS, how="left")
    splits["tolerance"] = 2 * splits["tolerance"].fillna(FLOOR + RELATIVE * splits.estimate.abs())
    exact = claims["evidence"] == "arithmetic"
    claims = claims.assign(tolerance=_tolerance(claims, "id", "ours", exact))
    return [
        *_compare("results", results, rerun.results, KEYS),
        *_compare("splits", splits, rerun.splits, [*KEYS, "split", "seed"]),
        *_compare("claims", claims, rerun.claims, ["id"]),
    ]
