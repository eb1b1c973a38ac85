"""Small cohorts, written out by hand or drawn by hypothesis."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from second_opinion.audit.flow import Flow
from second_opinion.icu.cohort import Measurements
from second_opinion.icu.data.assemble import Variable, assemble

# Quarters of an hour, so that times often tie with each other and with the edges of bins.
ROWS = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.integers(0, 1),
        st.integers(-4, 44).map(lambda n: n / 4),
        st.integers(-50, 50).map(lambda n: n / 10),
    ),
    max_size=60,
)


def cohort_of(rows, variables=None, **stays):
    """``rows`` are (stay, variable, hour, value); ``stays`` are columns such as hours."""
    frame = pd.DataFrame(stays).assign(stay_id=lambda f: f.index)
    stay, variable, hour, value = np.array(rows, float).reshape(-1, 4).T
    measured = Measurements(stay.astype(int), variable.astype(int), hour, value)
    variables = variables or [Variable("a"), Variable("b")]
    return assemble("test", "simulated", frame, frame[["stay_id"]], measured, variables, Flow())
