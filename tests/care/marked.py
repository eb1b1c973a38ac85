"""A user's log seeded with text that must not be published, and markup that must stay inert."""

import numpy as np

from second_opinion.care.data.simulator import simulate_log

MARKUP = '<script>alert("inert")</script>'
FORMULA = r"=1+1 $\frac$ {ref}`x`"
RARE_MEASURE, RARE_STATE = "visit by aunt quenneville", "bites zebulon"


def write(folder):
    frame = simulate_log(clients=150).log.frame()
    frame["measure"] = frame["measure"].str.replace("terminate contact", MARKUP)
    frame["aggression"] = frame["aggression"].replace("po", FORMULA)
    # Three clients alone share the rare labels, in enough incidents to enter the tables.
    few = frame["client"].isin(frame["client"].value_counts().index[:3])
    frame.loc[few & (frame["measure"] != ""), "measure"] = RARE_MEASURE
    frame.loc[few & (np.arange(len(frame)) % 2 == 0), "aggression"] = RARE_STATE
    frame["client"] = "Marchbanks-" + (77_410_000 + frame["client"]).astype(str)
    frame["Okonkwo-Pryce's remarks"] = "Seen by nurse Vandersloot"
    path = folder / "ward-thistlewood.csv"
    frame.rename(columns={"client": "Hollingbery number"}).to_csv(path, index=False)
    parameters = {
        "cohort": str(path),
        "columns": {"client": "Hollingbery number"},
        "state_rewards": {FORMULA: -1, RARE_STATE: -2},
        "measure_rewards": {MARKUP: 0, RARE_MEASURE: 0},
    }
    names = ["Marchbanks", "774100", "Okonkwo", "Vandersloot", "thistlewood", "Hollingbery"]
    return parameters, [*names, "quenneville", "zebulon"]
