"""Who is in the study, and who had reduced benefit (Hu et al., "Study population").

The implant is a patient's first CRT procedure code. Windows are in calendar days and months, and
hold both their ends. The implant day counts as after the implant.

- Baseline LVEF: the latest one, 1 to 60 days before.
- Follow-up LVEF: of those 6 to 18 months after, the closest to 12 months; of two, the earlier.
- Reduced benefit: death within 18 months, or else a follow-up LVEF below the baseline.
"""

from dataclasses import dataclass, replace

import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data.definitions import implant_codes
from second_opinion.crt.data.ending import extract_end, given_end
from second_opinion.crt.data.records import PLACEHOLDER, Records, steps_taken
from second_opinion.errors import InputError

BASELINE_DAYS = 60
FOLLOW_UP_MONTHS = 6, 12, 18  # the earliest, the aim and the latest
OLDEST = 105  # years; an older recipient's birth date is masked
SHIFTED = 290  # years; MIMIC-III makes everyone over 89 about 300
FILTERS = {  # in order, each with what to try if it removes everyone
    "No CRT procedure code": "Check the codes, and that patient_id is the same in every table.",
    "Implant within 18 months of the extract's end": (
        "The end is taken to be {end:%Y-%m-%d}. If that is too early, give -p {option} YYYY-MM-DD."
    ),
    "No baseline LVEF in the 60 days before": (
        "Check that the reports state an LVEF, and that their type is echo or cath, or is mapped "
        "to one of those with -p labels."
    ),
    "Alive with no follow-up LVEF at 6 to 18 months": (
        "Add the echo and cath reports written after the implant, and the dates of death."
    ),
}


@dataclass(frozen=True)
class Cohort:
    """The included ``patients``, every recipient's implant day, the flow and the extract's end.

    ``patients`` has ``implant, age, sex, race, baseline_lvef, follow_up_lvef`` and the outcomes
    ``died``, ``lvef_fell`` (survivors only) and ``reduced_benefit`` (either). ``flow`` counts the
    exclusions, and ``assumptions`` the included patients whose values we had to interpret.
    """

    patients: pd.DataFrame
    implants: pd.Series
    flow: pd.DataFrame
    assumptions: pd.DataFrame
    end: pd.Timestamp

    @property
    def counts(self) -> dict[str, int]:
        """The numbers that ``second-opinion check crt --json`` prints."""
        outcomes = self.patients[["reduced_benefit", "died", "lvef_fell"]].sum().to_dict()
        return {"eligible": len(self.implants), "included": len(self.patients), **outcomes}


def implant_days(records: Records) -> pd.Series:
    """The day of each recipient's first CRT procedure, by ``patient_id``."""
    procedures = records.tables["procedures"].explode("code")
    crt = procedures[procedures["code"].isin(implant_codes(records.definitions))]
    return crt.groupby("patient_id")["date"].min().dt.normalize().rename("implant")


def chosen_lvefs(records: Records) -> pd.DataFrame:
    """Each recipient's baseline and follow-up LVEF: ``patient_id, date, value, role``."""
    implant = implant_days(records)
    findings = records.tables["findings"]
    lvefs = findings[findings["concept"] == "lvef"]
    # Reports with one time stamp cannot be ordered, so their mean stands for them.
    lvefs = lvefs.groupby(["patient_id", "date"], as_index=False)["value"].mean()

    earliest = implant - pd.Timedelta(days=BASELINE_DAYS)
    day_before = implant - pd.Timedelta(days=1)
    baseline = _closest(lvefs, earliest, implant, day_before)
    first, aim, last = (implant + pd.DateOffset(months=months) for months in FOLLOW_UP_MONTHS)
    follow_up = _closest(lvefs, first, aim, last)
    chosen = [baseline.assign(role="baseline"), follow_up.assign(role="follow-up")]
    return pd.concat(chosen, ignore_index=True)


def _closest(
    lvefs: pd.DataFrame, first: pd.Series, aim: pd.Series, last: pd.Series
) -> pd.DataFrame:
    """Each patient's LVEF from day ``first`` to day ``last`` that is closest to ``aim``."""
    window = pd.DataFrame({"first": first, "aim": aim, "last": last})
    rows = lvefs.merge(window.reset_index(), on="patient_id")
    rows["day"] = rows["date"].dt.normalize()
    rows["days away"] = (rows["day"] - rows["aim"]).abs()
    rows["time away"] = (rows["date"] - rows["aim"]).abs()
    rows = rows[rows["day"].between(rows["first"], rows["last"])]
    rows = rows.sort_values(["days away", "day", "time away"]).drop_duplicates("patient_id")
    return rows[["patient_id", "date", "value"]]


def _with_implants(records: Records) -> pd.DataFrame:
    """Every patient with the implant day, if any, after checking it against birth and death."""
    people = records.tables["patients"].copy()
    people["implant"] = implant_days(records).reindex(people["patient_id"]).to_numpy()
    people["birth_date"] = people["birth_date"].dt.normalize()
    people["death_date"] = people["death_date"].dt.normalize()
    for column, wrong, cause in (
        ("death_date", people["death_date"] < people["implant"], "the death is before the implant"),
        ("birth_date", people["birth_date"] > people["implant"], "the birth is after the implant"),
    ):
        if wrong.any():
            row = wrong.idxmax()
            when = f"{cause} on {people['implant'][row]:%Y-%m-%d}"
            raise records.patients.error(row, column, when, "Correct this date or the procedure's")
    return people.set_index("patient_id").sort_index()


def _ages(people: pd.DataFrame, flow: Flow) -> pd.Series:
    """Age at the implant, in years. A birth date that was masked for privacy gives none, or 90."""
    age = (people["implant"] - people["birth_date"]).dt.days / 365.25
    shifted = age >= SHIFTED
    placeholder = people["birth_date"] <= PLACEHOLDER
    masked = ~shifted & (age.isna() | (age > OLDEST) | placeholder)
    flow.note("Birth date moved back 300 years, to hide an age over 89: 90", "patients", shifted)
    flow.note("Birth date is empty or a placeholder: the age is unknown", "patients", masked)
    return age.mask(shifted, 90).mask(masked)


def build_cohort(records: Records, end: str = "", option: str = "end") -> Cohort:
    """Apply the paper's three exclusions to records that have their findings.

    ``end`` is the extract's last day as YYYY-MM-DD; by default, the latest date in any table.
    A message that asks for it calls it ``option``.
    """
    folder = records.patients.path.parent
    people = _with_implants(records)
    implant = people["implant"]
    last_day = given_end(end, option)
    if last_day is None and implant.notna().any():
        last_day = extract_end(records.tables, implant.min(), folder, option)

    lvefs = chosen_lvefs(records).set_index("patient_id")
    people["baseline_lvef"] = lvefs.loc[lvefs["role"] == "baseline", "value"]
    people["follow_up_lvef"] = lvefs.loc[lvefs["role"] == "follow-up", "value"]
    horizon = implant + pd.DateOffset(months=FOLLOW_UP_MONTHS[-1])
    people["died"] = people["death_date"] <= horizon
    people["lvef_fell"] = ~people["died"] & (people["follow_up_lvef"] < people["baseline_lvef"])
    people["reduced_benefit"] = people["died"] | people["lvef_fell"]

    passes = [
        implant.notna(),
        horizon <= pd.Timestamp(last_day),
        people["baseline_lvef"].notna(),
        people["died"] | people["follow_up_lvef"].notna(),
    ]
    flow = Flow()
    for (step, remedy), passed in zip(FILTERS.items(), passes, strict=True):
        people = people[flow.keep(step, "patients", passed[people.index])]
        if people.empty:
            raise InputError(
                f"{folder}: the cohort is empty, because no patient is left after the filter "
                f"{step!r}. {remedy.format(end=last_day, option=option)}"
            )
    assumptions = Flow()
    people["age"] = _ages(people, assumptions)
    people = people.drop(columns=["birth_date", "death_date"])
    return Cohort(people, implant.dropna(), flow.frame(), assumptions.frame(), last_day)


def before_implant(records: Records, cohort: Cohort) -> Records:
    """The records that a prediction may use: each recipient's, up to the day before the implant.

    Every feature is made from what this returns, so none can see the implant day or later.
    """
    flow = Flow()
    for steps in (records.flow, cohort.flow, cohort.assumptions):
        flow.extend(steps)
    tables = {"patients": cohort.patients[["age", "sex", "race"]]}
    for name, rows in records.tables.items():
        if name in ("patients", "procedures"):
            continue
        implant = cohort.implants.reindex(rows["patient_id"]).to_numpy()
        rows = rows[flow.keep("Not from before a CRT implant", name, rows["date"] < implant)]
        if name != "notes":  # word2vec learns from the notes of excluded patients
            included = rows["patient_id"].isin(cohort.patients.index)
            rows = rows[flow.keep("Patient is excluded", name, included)]
        tables[name] = rows
    return replace(records, tables=tables, flow=steps_taken(flow.frame()))
