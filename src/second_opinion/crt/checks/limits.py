"""What the two limits that the authors disclose do in a population whose truth is known."""

import pandas as pd

from second_opinion.crt.decisions import FLAG_RATE
from second_opinion.evaluation.ranking import auroc


def _flagged(truth: pd.DataFrame) -> pd.Series:
    return truth["risk_of_all"] >= truth["risk_of_all"].quantile(1 - FLAG_RATE)


def enrichment(truth: pd.DataFrame) -> pd.DataFrame:
    """Outcomes, and the precision of one rule, in all recipients and in those the cohort keeps."""
    everyone = truth.assign(flagged=_flagged(truth))
    groups = {"all recipients": everyone, "the cohort": everyone[everyone["included"]]}
    rows = {}
    for name, group in groups.items():
        rows[name] = {
            "died": group["died"].mean(),
            "reduced_benefit": group["reduced_benefit"].mean(),
            "precision": group.loc[group["flagged"], "reduced_benefit"].mean(),
        }
    return pd.DataFrame(rows).T.rename_axis("patients")


def device_effect(truth: pd.DataFrame) -> pd.DataFrame:
    """The mean risk with the device, and without it in two worlds that give the same records.

    In world A the device works through a patient's reserve (see ``simulate_patients``). In world B
    it divides everyone's odds of the outcome by three.
    """
    risk = truth["risk_of_all"]
    risks = pd.DataFrame(
        {
            "with the device": risk,
            "without, world A": truth["risk_untreated"],
            "without, world B": 3 * risk / (1 + 2 * risk),
        }
    )
    patients = _flagged(truth).map({True: "flagged", False: "not flagged"})
    return risks.groupby(patients.rename("patients")).mean()


def regression_to_the_mean(truth: pd.DataFrame) -> dict[str, float]:
    """Among survivors, the AUROC of the ``measured`` and of the ``true`` LVEF for a fall."""
    alive = truth[~truth["died"]]
    columns = {"measured": "baseline_lvef", "true": "true_lvef"}
    return {name: auroc(alive["lvef_fell"], alive[column]) for name, column in columns.items()}
