"""The report on a user's own ICU stays. Everything here is drawn from the gate alone."""

import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.audit.results import Missing
from second_opinion.report import Page, figures, interval, shows, style
from second_opinion.report.markup import listed
from second_opinion.report.page import show

page = Page("own")
INTERVAL = ["estimate", "low", "high"]
#: Each task's name, and what it predicts.
TASKS = {
    "mortality": ("Mortality", "death in hospital, at hour 48"),
    "decompensation": ("Decompensation", "death within 24 hours, at each hour"),
    "length_of_stay": ("Length of stay", "the time left in the ICU, at each hour"),
    "phenotyping": ("Phenotyping", "25 conditions, at the end of the stay"),
    "hospital_stay": ("Hospital stay", "the time left in hospital, at each hour"),
    "sepsis": ("Sepsis", "sepsis within six hours, at each hour"),
}
METRICS = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "kappa": "kappa",
    "macro_auroc": "macro AUROC",
    "micro_auroc": "micro AUROC",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
}
#: What guessing scores on each headline metric. A perfect model scores 1.
CHANCE = {"auroc": 0.5, "macro_auroc": 0.5, "kappa": 0}
#: A headline score above this is more often a leak than a discovery.
TOO_GOOD = 0.97
#: What a task's patients with the outcome are said to have done.
EVENTS = {
    "mortality": "died",
    "decompensation": "died within a day of a prediction",
    "sepsis": "had sepsis",
}
MOST_VARIABLES = 8


def heading(title: str, level: int = 3) -> None:
    """A heading of our own words, for a section that not every report has."""
    show(f"<h{level}>{title}</h{level}>")


def _tasks(gate: Gate, kept: bool = True) -> list[str]:
    tasks = gate.table("tasks")
    return tasks.loc[tasks["kept"] == kept, "task"].tolist()


def _about(gate: Gate, task: str, which: str = "first") -> pd.Series:
    return gate.table(f"{task}/{which}/about").iloc[0]


def _headline(gate: Gate, task: str, which: str = "first") -> pd.Series:
    about = _about(gate, task, which)
    return gate.table(f"{task}/{which}/scores", model=about["best"], metric=about["metric"]).iloc[0]


def _score(gate: Gate, task: str, which: str) -> str:
    """The chosen model's headline score, and the people on whom it rests."""
    about, row = _about(gate, task, which), _headline(gate, task, which)
    figure = interval(row["estimate"], row["low"], row["high"], about["digits"])
    figure = figure.replace("(", "(95% interval ")
    text = f"{METRICS[about['metric']]} {figure} on about {page.count(about['patients'])} patients"
    if task in EVENTS:
        text += f", of whom about {page.count(about['with_outcome'])} {EVENTS[task]}"
    if row["low"] <= CHANCE[about["metric"]]:
        return f"{text}. That is not clearly better than guessing"
    return text


def _standing(gate: Gate, task: str) -> str:
    """How the chosen model compares with each other one, as a sentence."""
    try:
        leads = gate.table(f"{task}/first/leads")
    except Missing:
        return ""
    clauses = [
        f"{words} {listed(list(map(style.label, rows['model'])))}"
        for words, rows in leads.groupby("wording", sort=True)
    ]
    return f" As trained here, it is {', and '.join(clauses)}."


def _trust(gate: Gate, task: str, which: str) -> str:
    """Whether the chosen model's risks can be taken at their word, as a sentence."""
    best = _about(gate, task, which)["best"]
    try:
        fits = gate.table(f"{task}/{which}/calibration", model=best).set_index("metric")
    except Missing:
        return ""
    slope, intercept = fits.loc["calibration_slope"], fits.loc["calibration_intercept"]
    faults = {
        "too high on average": intercept["too_low"],
        "too low on average": intercept["too_high"],
        "too extreme": slope["too_low"],
        "too close to the average": slope["too_high"],
    }
    found = [fault for fault, shown in faults.items() if shown]
    if found:
        return f" Its risks are {listed(found)}."
    return " There is no clear sign that its risks are too high or too low."


def answer(gate: Gate) -> None:
    """For each task: the chosen model, how good it is, how sure that is, and on how many people."""
    for task in _tasks(gate):
        name, question = TASKS[task]
        best = style.label(_about(gate, task)["best"])
        text = f"To predict {question}, the best model in validation was {best}."
        text += f" It scores {_score(gate, task, 'first')}."
        page.say(text + _standing(gate, task) + _trust(gate, task, "first"), lead=f"{name}.")
        if _headline(gate, task)["estimate"] > TOO_GOOD:
            page.say(
                f"A score above {TOO_GOOD} suggests that an input gives the outcome away. Check "
                "when the variables that matter were really known.",
                lead="Too good?",
            )
        if gate.table("cohort")["second_cohort"].iloc[0]:
            page.say(_in_second_cohort(gate, task))
    for task in _tasks(gate, kept=False):
        page.say(
            "This task is left out. It is too small: it needs at least "
            f"{SMALLEST} test patients with each outcome, and both outcomes in validation.",
            lead=f"{TASKS[task][0]}.",
        )
    metrics = dict.fromkeys(_about(gate, task)["metric"] for task in _tasks(gate))
    guesses = listed([f"{CHANCE[metric]} in {METRICS[metric]}" for metric in metrics])
    page.say(
        f"Guessing scores {guesses}. A perfect model scores 1. The scores and the models are "
        "explained under “The evidence”."
    )


def _in_second_cohort(gate: Gate, task: str) -> str:
    try:
        score = _score(gate, task, "second")
    except Missing:
        return "The second cohort lacks this outcome, or has too few patients to test it."
    return f"Frozen, in the second cohort, it scores {score}.{_trust(gate, task, 'second')}"


def flow(gate: Gate) -> None:
    """What was read, removed, changed or assumed, and who entered each task."""
    facts = gate.table("cohort").iloc[0]
    page.say(
        f"The cohort has about {page.count(facts['stays'])} stays of "
        f"{page.count(facts['patients'])} patients, and {facts['variables']} measured variables. "
        f"Counts are rounded to tens, and <{SMALLEST} stands for any from 0 to {SMALLEST - 1}. "
        f"So a printed 10 is {SMALLEST} to 14."
    )
    if facts["unread_files"]:
        page.say("The folder holds other files, which were not read; the command check lists them.")
    page.flow(gate.table("flow"), "From your files to the cohort, with each assumption made.")
    if facts["second_cohort"]:
        page.flow(gate.table("second flow"), "The same for the second cohort.")
    flows = []
    for task in _tasks(gate):
        steps = gate.table(f"{task}/flow").drop(columns="unit")
        steps.insert(0, "task", TASKS[task][0])
        flows.append(steps)
    page.flow(pd.concat(flows), "From the cohort to each task, in stays.")
    page.say(
        "Each hour holds the latest value of each variable, carried forward and never back. "
        "A model sees nothing from after the hour at which it predicts, and hourly predictions "
        "stop at hour 400."
    )
    if facts["source"] == "meds":
        page.say(
            "A stay runs from an ICU admission to the next ICU discharge. Its outcome is the first "
            "hospital discharge after its admission."
        )
    if facts["source"] in ("plain", "meds"):
        page.say(
            "Each value is taken as given, in one unit for each variable, and a model may read it "
            "from the time that the files give for it."
        )


def evidence(gate: Gate) -> None:
    """Each task's comparison of models, calibration, subgroups and variables."""
    for task in _tasks(gate):
        heading(TASKS[task][0])
        _models(gate, task, "first")
        _calibration(gate, task, "first")
        _subgroups(gate, task, "first")
        _variables(gate, task)
        if f"{task}/second/about" in gate.tables:
            heading(f"{TASKS[task][0]}, in the second cohort")
            _models(gate, task, "second")
            _calibration(gate, task, "second")
            _subgroups(gate, task, "second")


def intervals(rows: pd.DataFrame, digits: int) -> list[str]:
    """Each row's estimate with its interval, as text."""
    return [interval(middle, low, high, digits) for middle, low, high in rows[INTERVAL].to_numpy()]


def _cells(rows: pd.DataFrame, digits: int) -> pd.Series:
    return pd.Series(intervals(rows, digits), rows["model"].to_numpy())


@shows
def _models(gate: Gate, task: str, which: str) -> None:
    about = _about(gate, task, which)
    best = style.label(about["best"])
    columns = {}
    for metric, rows in gate.table(f"{task}/{which}/scores").groupby("metric", sort=False):
        columns[METRICS[str(metric)]] = _cells(rows, about["digits"])
    leads = gate.tables[f"{task}/{which}/leads"]
    caption = f"Each model on about {page.count(about['patients'])} patients, with 95% intervals."
    if len(leads):
        columns[f"lead of {best}"] = _cells(leads, about["digits"])
        caption += (
            f" A lead is the paired difference in {METRICS[about['metric']]}; "
            f"above 0, it favours {best}."
        )
    if not leads["model"].isin(gate.table(f"{task}/{which}/scores")["model"]).all():
        caption += " A lead over a bedside score is among the stays that have that score."
    table = pd.concat(columns, axis=1).fillna("–")
    page.table(table.rename_axis("model"), caption)


def _calibration(gate: Gate, task: str, which: str) -> None:
    if f"{task}/{which}/bands" not in gate.tables:
        return
    about = _about(gate, task, which)
    best = style.label(about["best"])
    fits = gate.table(f"{task}/{which}/calibration").groupby("metric", sort=False)
    columns = {METRICS[str(name)]: _cells(rows, about["digits"] - 1) for name, rows in fits}
    page.table(
        pd.DataFrame(columns).rename_axis("model"),
        "Can the risks be taken at their word? A slope should be 1: below it, risks are too "
        "extreme. An intercept should be 0: below it, risks are too high.",
    )
    bands = gate.table(f"{task}/{which}/bands")
    if len(bands) < 2:
        page.say(
            "The calibration curve is left out, because no two bands of risk each have "
            f"{SMALLEST} patients with the outcome and without."
        )
        return
    patients = bands["patients"].astype(float)
    low, high = proportion_confint(bands["observed"] * patients, patients, method="wilson")
    page.figure(
        figures.calibration({about["best"]: bands.assign(low=low, high=high)}),
        f"Risks from {best} against what happened; on the dashed line they agree. Each band has "
        f"at least {SMALLEST} patients with the outcome and without. Its share and interval come "
        "from rounded counts, so a small band's are rough.",
        f"Observed share against predicted risk in {len(bands)} bands.",
    )


def _subgroups(gate: Gate, task: str, which: str) -> None:
    name = f"{task}/{which}/subgroups"
    about = _about(gate, task, which)
    groups = gate.tables[name]
    too_small = f"fewer than {SMALLEST} test patients with the outcome or without"
    if groups.empty:
        reason = f"each has {too_small}" if gate.thinned(name) else "no sex, age or unit is given"
        page.say(f"No subgroup is shown, because {reason}.")
        return
    caption = f"The {METRICS[about['metric']]} of {style.label(about['best'])} in each subgroup."
    if gate.thinned(name):
        caption += f" Groups with {too_small} are left out."
    page.table(groups[["group", "patients", *INTERVAL]], caption, digits=2)


@shows
def _variables(gate: Gate, task: str) -> None:
    about = _about(gate, task)
    metric = METRICS[about["metric"]]
    variables = gate.table(f"{task}/variables")
    top = variables.head(MOST_VARIABLES)
    names = [name if len(name) <= 44 else f"{name[:43]}…" for name in top["variable"]]
    figure = figures.forest(top.assign(label=names, model=about["best"]), f"Fall in {metric}", 0)
    clear = variables.loc[variables["low"] > 0, "variable"].head(3).tolist()
    finding = f"It relies most clearly on {listed(clear)}." if clear else "No fall is clear of 0."
    page.figure(
        figure,
        f"Which variables matter to {style.label(about['best'])}: the fall in its {metric} when "
        f"one is shuffled between test stays, with 95% intervals. {finding}",
        f"The fall in {metric} for {len(top)} variables, largest first.",
    )
    page.download(variables[["variable", *INTERVAL]], f"{task}-variables", "Every variable:")


def limits(gate: Gate) -> None:
    """The limits that apply to this cohort and this run."""
    facts = gate.table("cohort").iloc[0]
    tasks = _tasks(gate)
    small = [task for task in tasks if task in EVENTS and _about(gate, task)["digits"] == 2]
    if small:
        page.say(
            f"For {listed([TASKS[task][0].lower() for task in small])}, fewer than 100 test "
            "patients have the rarer outcome. The intervals are wide, and models that cannot be "
            "told apart here may still differ.",
            lead="Few events.",
        )
    if facts["second_cohort"]:
        page.say(
            "The models were not refitted or recalibrated for it. Patients whom they learned from "
            "were left out, as far as identifiers, sex and age could tell.",
            lead="The second cohort.",
        )
    else:
        page.say(
            "The test patients come from the same place and time as the training patients. To see "
            "how the models do later or elsewhere, build again with -p validate_on FOLDER.",
            lead="One cohort.",
        )
    page.say(_effort(gate, tasks[0], facts["published_split"]), lead="Training.")
    for task in tasks:
        training = gate.table(f"{task}/training")
        unfinished = list(map(style.label, training.loc[~training["converged"], "model"]))
        if unfinished:
            page.say(
                f"For {TASKS[task][0].lower()}, {listed(unfinished)} reached the last epoch, "
                f"number {training['epochs'].iloc[0]}, and might have improved. Raise -p epochs.",
                lead="Not fully trained.",
            )
    page.say(
        "A model learns what is measured, and when, as well as the values; both follow local "
        "habits of care. A variable that repeats another can seem not to matter.",
        lead="Not causes.",
    )


def _effort(gate: Gate, task: str, published_split: bool) -> str:
    training = gate.table(f"{task}/training").iloc[0]
    text = "Patients were divided at random: 72% to train, 13% to validate and 15% to test."
    if published_split:
        text = "Patients were divided as in the MIMIC-III benchmark."
    if training["splits"] > 1:
        text += f" {TASKS[task][0]} is a mean over {training['splits']} such splits, and its"
        text += " counts, curve and variables are those of the first."
    text += (
        f" No layer has over {training['max_width']} units. Networks and trees train until their "
        f"validation score stops improving, or to epoch {training['epochs']}."
    )
    text += f" Models that read summaries learn from at most {training['max_samples']:,} samples."
    if training["seeds"] == 1:
        return text + " Each model was trained once, so the intervals omit the luck of training."
    return text + f" The intervals include the luck of {training['seeds']} trainings."
