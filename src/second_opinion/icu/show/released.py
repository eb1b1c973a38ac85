"""The authors' own trained networks, on the MIMIC-III demo."""

import pandas as pd

from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.icu.checks.released import RELEASED
from second_opinion.icu.show.names import AGENT_COLOURS, Shown, name, value
from second_opinion.report.page import Page, shows


@shows
def released_weights(results: Results) -> None:
    """How far the released agents are from dice, and what swapping in dice changes."""
    tasks = results.table("released")
    rows = []
    for task in tasks.to_dict("records"):
        shown = Shown(results, task["cohort"], task["task"])
        rows.append(
            {
                "task": f"{name(shown.task)}: {name(shown.headline)}",
                "patients": task["patients"],
                "of whom in training": task["trained_on"],
                "least entropy": min(task[f"entropy_{agent}"] for agent in AGENT_COLOURS),
                "score": shown.row(RELEASED, shown.headline).estimate,
                "lead over dice": value(shown.row(f"{RELEASED}-dice", f"{shown.headline}_lead")),
            }
        )
    page = Page("real")
    page.table(
        pd.DataFrame(rows),
        "The authors' weights on the MIMIC-III demo. A die's entropy is 1. These networks draw "
        "their skips, so scores are means over several draws. The 95% intervals cover the choice "
        "of patients and of draws.",
    )
    hourly = results.table("released", task="decompensation").iloc[0]
    printed = published("icu_skips").set_index("agent")["mean"]
    page.say(
        f"In decompensation, before a death, the primary and history agents skip "
        f"{hourly.skip_primary:.2f} and {hourly.skip_history:.2f} hours on average. The paper's "
        f"Table 3 prints {printed['primary']:.2f} and {printed['history']:.2f}."
    )
    page.say(
        "The authors' code keeps the states in a list, oldest first, so a later position in the "
        "list is a shorter skip. Counted from 1, the positions that these agents choose average "
        f"{hourly.position_primary:.2f} and {hourly.position_history:.2f}. If Table 3 gives "
        "positions, the agent with the larger figure looks back less, not more. We cannot tell: "
        f"our figures rest on {hourly.patients_counted} patients, and the code for that table is "
        "not released."
    )
