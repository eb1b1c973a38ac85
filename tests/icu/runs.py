"""Runs whose predictions are made up from the simulator's truth, so that answers are known."""

from second_opinion import icu
from second_opinion.icu.data.simulator import simulate_cohort, true_risk
from second_opinion.icu.training import Fit

PROTOCOL = icu.Protocol(epochs=1, splits=2, max_width=4, max_samples=200, resamples=50)
COHORT = simulate_cohort(500)


def made_up(task, cohort=COHORT, **predict):
    """A run whose models are functions of the true risk and the right answers."""
    (planned,) = icu.plan(cohort, PROTOCOL, [task])
    truth, target = true_risk(cohort, planned.task), planned.task.target
    tests = [planned.task.samples_of(split.test) for split in planned.splits]
    fits = {
        name.replace("_", "-"): [[Fit(0, 1, f(truth[rows], target[rows]))] for rows in tests]
        for name, f in predict.items()
    }
    return icu.Run(**vars(planned), models={}, fits=fits, settings={})


def indexed(results):
    return results.set_index(["model", "metric"])
