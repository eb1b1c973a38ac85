"""Who is in the study, and who had reduced benefit (Hu et al., "Study population").

The implant is a patient's first CRT procedure code. Windows are in calendar days and months, and
hold both their ends. The implant day counts as after the implant.

- Baseline LVEF: the latest one, 1 to 60 days before.
- Follow-up LVEF: of those 6 to 18 months after, the closest to 12 months; of two, the earlier.
- Reduced benefit: death within 18 months, or else a follow-up LVEF below the baseline.
"""

from dataclasses import dataclass, replace

import pandas as pd

from second_opinion.crt.data.records import Records
from second_opinion.crt.flow import Flow, join_flows
from second_opinion.errors import InputError

BASELINE_DAYS = 60
FOLLOW_UP_MONTHS = 6, 12, 18
FILTERS = {  # in order, each with what to try if it removes everyone
    "No CRT procedure code": "Check the codes, and that patient_id is the same in every table.",
    "Implant within 18 months of the extract's end": (
        "If the extract runs past its latest date, give its last day: -p end YYYY-MM-DD."
    ),
    "No baseline LVEF in the 60 days before": (
        "Check that the reports' type is echo or cath, and that they state an LVEF."
    ),
    "Alive with no follow-up LVEF at 6 to 18 months": (
        "Add the echo and cath reports written after the implant, and the dates of death."
    ),
}


@dataclass(frozen=True)
class Cohort:
    """The included ``patients`` by identifier, every recipient's implant day, and the flow.

    ``patients`` has ``implant, age, sex, race, baseline_lvef, follow_up_lvef`` and the outcomes
    ``died``, ``lvef_fell`` (survivors only) and ``reduced_benefit`` (either).
    """

    patients: pd.DataFrame
    implants: pd.Series
    flow: pd.DataFrame

    @property
    def counts(self) -> dict[str, int]:
        """The numbers that ``second-opinion check crt --json`` prints."""
        outcomes = self.patients[["reduced_benefit", "died", "lvef_fell"]].sum().to_dict()
        return {"eligible": len(self.implants), "included": len(self.patients), **outcomes}


def _lvef_at(
    findings: pd.DataFrame, first: pd.Series, aim: pd.Series, last: pd.Series
) -> pd.Series:
    """Each patient's LVEF from day ``first`` to day ``last`` that is closest to ``aim``."""
    window = pd.DataFrame({"first": first, "aim": aim, "last": last})
    lvef = findings[findings["concept"] == "lvef"]
    # Reports with one time stamp cannot be ordered, so their mean stands for them.
    rows = lvef.groupby(["patient_id", "date"], as_index=False)["value"].mean()
    rows = rows.merge(window.reset_index(), on="patient_id")
    day = rows["date"].dt.normalize()
    rows = rows.assign(
        days=(day - rows["aim"]).abs(), day=day, time=(rows["date"] - rows["aim"]).abs()
    )
    rows = rows[day.between(rows["first"], rows["last"])].sort_values(["days", "day", "time"])
    return rows.groupby("patient_id")["value"].first().reindex(aim.index)


def _last_day(records: Records, end: str) -> pd.Timestamp:
    day = pd.to_datetime(end, format="%Y-%m-%d", errors="coerce") if end else records.end
    if end and pd.isna(day):
        raise InputError(f"end is {end!r}, which is not a date. Write it as YYYY-MM-DD.")
    return day


def _recipients(records: Records) -> pd.DataFrame:
    """Every patient with the implant day, if any, after checking it against birth and death."""
    definitions, procedures = records.definitions, records.tables["procedures"]
    crt = definitions["match"][definitions["source"] == "procedure"].explode()
    implant = procedures[procedures["code"].isin(crt)].groupby("patient_id")["date"].min()
    people = records.tables["patients"].join(implant.rename("implant"), on="patient_id")
    people = people.assign(
        **{c: d.dt.normalize() for c, d in people.select_dtypes("datetime").items()}
    )
    for column, wrong, cause in (
        ("death_date", people["death_date"] < people["implant"], "the death is before the implant"),
        ("birth_date", people["birth_date"] > people["implant"], "the birth is after the implant"),
    ):
        for row in people.index[wrong]:
            when = f"{cause} on {people['implant'][row]:%Y-%m-%d}"
            raise records.patients.error(row, column, when, "Correct this date or the procedure's")
    return people.set_index("patient_id").sort_index()


def build_cohort(records: Records, end: str = "") -> Cohort:
    """Apply the paper's three exclusions to records that have their findings.

    ``end`` is the extract's last day as YYYY-MM-DD; by default, the latest date in any table.
    """
    people, findings = _recipients(records), records.tables["findings"]
    implant = people["implant"]
    earliest, latest = (implant - pd.Timedelta(days=days) for days in (BASELINE_DAYS, 1))
    first, aim, horizon = (implant + pd.DateOffset(months=months) for months in FOLLOW_UP_MONTHS)
    baseline = _lvef_at(findings, earliest, implant, latest)
    follow_up = _lvef_at(findings, first, aim, horizon)
    died = people["death_date"] <= horizon
    fell = ~died & (follow_up < baseline)
    people = people[["implant", "sex", "race"]].assign(
        age=(implant - people["birth_date"]).dt.days / 365.25,
        baseline_lvef=baseline,
        follow_up_lvef=follow_up,
        died=died,
        lvef_fell=fell,
        reduced_benefit=died | fell,
    )
    passes = (
        implant.notna(),
        horizon <= _last_day(records, end),
        baseline.notna(),
        died | follow_up.notna(),
    )
    flow = Flow("patients")
    for (step, remedy), passed in zip(FILTERS.items(), passes, strict=True):
        people = flow.keep(people, passed[people.index], step)
        if people.empty:
            raise InputError(
                f"{records.patients.path.parent}: the cohort is empty, because no patient is left "
                f"after the filter {step!r}. {remedy}"
            )
    return Cohort(people, implant.dropna(), flow.frame())


def before_implant(records: Records, cohort: Cohort) -> Records:
    """The records that a prediction may use: each recipient's, up to the day before the implant.

    Every feature is made from what this returns, so none can see the implant day or later.
    """
    tables, flows = {}, [records.flow, cohort.flow]
    for name, rows in records.tables.items():
        if name not in ("patients", "procedures"):
            flow, implant = Flow(name), cohort.implants.reindex(rows["patient_id"]).to_numpy()
            tables[name] = flow.keep(rows, rows["date"] < implant, "Not from before a CRT implant")
            if name != "notes":  # word2vec learns from the notes of excluded patients
                included = tables[name]["patient_id"].isin(cohort.patients.index)
                tables[name] = flow.keep(tables[name], included, "Patient is excluded")
            flows.append(flow.frame())
    tables["patients"] = cohort.patients[["age", "sex", "race"]]
    return replace(records, tables=tables, flow=join_flows(*flows))
