"""The chapter's tables as rows of the record."""

import pandas as pd

from second_opinion.care.checks.claims import NO_MEASURE
from second_opinion.care.data.sources import COUNTS
from second_opinion.care.experiment import Experiment, reward_table


def _rows(cohort: str, metrics: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(table.assign(metric=metric) for metric, table in metrics.items())
    return table.assign(cohort=cohort, task="responses", model=table["policy"])


def record_rows(
    data: str,
    experiment: Experiment,
    values: pd.DataFrame,
    gains: pd.DataFrame,
    regrets: pd.DataFrame,
    found: pd.DataFrame,
    measures: pd.DataFrame,
    covered: pd.DataFrame,
    stress: pd.DataFrame,
) -> pd.DataFrame:
    """The results on the chapter's ``data``, and those of the simulations under the cohort
    ``simulated``.
    """
    metrics = {
        "exact_return": values.assign(n=experiment.mdp.counts.sum()),
        "gain_over_current": gains,
        "played_return": reward_table(experiment).assign(n=len(experiment.runs)),
        "regret": regrets,
        "share_optimal": regrets[["policy"]].assign(estimate=regrets["optimal"]),
    }
    if data == "published":
        share = (found["share"] * (found["va"] == NO_MEASURE)).groupby(found["policy"]).sum()
        chance = measures.set_index(["state", "measure"])["chance"]["va", NO_MEASURE]
        metrics["share_va_no_measure"] = share.reset_index(name="estimate")
        metrics["chance_va_no_measure"] = pd.DataFrame({"policy": ["optimal"], "estimate": chance})
    simulated = {
        "coverage": covered.assign(policy="current/" + covered["method"].str.replace(" ", "-")),
        **{
            metric: pd.DataFrame(
                {
                    "policy": "optimal/" + stress.index.str.replace(" ", "-"),
                    "estimate": stress[column],
                }
            )
            for metric, column in {"promised_return": "promises", "true_return": "delivers"}.items()
        },
    }
    return pd.concat(
        [_rows(COUNTS if data == "published" else data, metrics), _rows("simulated", simulated)],
        ignore_index=True,
    )
