"""The ICU study as one value, which the command, the build and the Findings read."""

from typing import Any

from second_opinion.audit.results import Results
from second_opinion.audit.study import Study
from second_opinion.icu import commands
from second_opinion.icu.checks.claims import CENTRAL, claims
from second_opinion.icu.checks.protocol import plan_parts
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.labels import task_names
from second_opinion.runtime.parameters import defaults


def _answer(results: Results) -> None:
    from second_opinion.icu import show

    show.answer(results)


STUDY = Study(
    name="icu",
    title="ICU: does a second opinion improve prediction?",
    paper="Gao et al., JAMIA 2020",
    data="Real ICU stays from the open PhysioNet challenges of 2012 and 2019, not MIMIC-III.",
    cohorts={
        "physionet-2012": "real",
        "physionet-2019": "real",
        "mimic-iii-demo": "real",
        "simulated": "simulated",
    },
    plan=plan_parts,
    claims=claims,
    central=CENTRAL,
    small={
        "cohort": "simulated",
        "further_cohorts": [],
        "tasks": ["mortality", "decompensation"],
        "models": ["lr", "gru", "dr-agent"],
        "variants": ["random-skip", "no-skip"],
        "hourly_variants": [],
        "ensembles": [],
        "stays": 300,
        "epochs": 2,
        "seeds": 2,
        "max_width": 8,
        "max_samples": 500,
        "resamples": 200,
        "lag_stays": 100,
        "lag_repeats": 1,
    },
    answer=_answer,
    check=commands.check,
    simulate=commands.simulate,
)


def rerun(cohort: Cohort, **given: Any) -> Results:
    """The study on a cohort that is already loaded, such as MIMIC-III, and on no other.

    Every task gets the tuning and seeds that mortality does, unless other values of the chapter's
    parameters are ``given``. The record is neither read nor written.
    """
    alone = {"cohort": cohort, "further_cohorts": [], "lag_stays": 0}
    thorough = dict.fromkeys(["tuned_tasks", "seeded_tasks"], task_names(cohort))
    parameters = defaults("icu") | alone | thorough | given
    return STUDY.rerun(plan_parts(parameters), {}, parameters | {"cohort": cohort.name})
