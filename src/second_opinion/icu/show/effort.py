"""The effort that each model got, and the settings that it ran at."""

import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.icu.models import SETTING_NAMES, TASK_SETTINGS
from second_opinion.icu.show.names import STANDS_FOR, every_task, name, value
from second_opinion.report.page import Page, shows

HEADINGS = ("GRU units", "agent units", "head units", "dropout", "mix λ", "window K")
ALL_EPOCHS = "dr-agent/all-epochs"


def _choices(fits: pd.DataFrame) -> str:
    """The values that the splits chose, each with how many chose it."""
    counts = fits.drop_duplicates("split")["value"].value_counts()
    if counts.empty:
        return "–"
    return "; ".join(f"{chosen:g} in {splits}" for chosen, splits in counts.items())


@shows
def chosen_settings(results: Results) -> None:
    """What each model tuned on the first task, and what the validation data chose."""
    first = every_task(results)[0]
    rows = []
    for model in first.models:
        fits = first.table("settings", model=model)
        row = {"model": model, "tunes": name(fits.tunes.fillna("nothing").iloc[0])}
        row["value chosen, in how many splits"] = _choices(fits)
        rows.append(row | {"fits": len(fits), "median best epoch": fits.best_epoch.median()})
    given = results.parameters
    first.page.table(
        pd.DataFrame(rows),
        f"{first.title}: what the validation data chose. Training stops at epoch "
        f"{given['epochs']}, or after {given['patience']} epochs without a gain.",
        digits=0,
    )
    first.page.download(results.table("settings"), "settings", "Every fit on every task:")


@shows
def all_epochs(results: Results) -> None:
    """Dr. Agent as the paper trains it, beside the fits that stop early."""
    results.table("settings", model=ALL_EPOCHS)
    tasks = [each for each in every_task(results) if each.task in results.parameters["all_epochs"]]
    rows = []
    for shown in tasks:
        long = shown.table("settings", model=ALL_EPOCHS).iloc[0]
        usual = shown.table("settings", model="dr-agent", split=long.split)
        rows.append(
            {
                "task": f"{name(shown.task)}: {name(shown.headline)}",
                "best epoch": f"{long.best_epoch:.0f} of {long.epochs:.0f}",
                "usual fits' median best epoch": f"{usual.best_epoch.median():.0f}",
                "score": value(shown.row(ALL_EPOCHS, shown.headline)),
                "usual fits' lead": value(shown.row(ALL_EPOCHS, f"{shown.headline}_lead")),
            }
        )
    tasks[0].page.table(
        pd.DataFrame(rows),
        "Dr. Agent with no early stop: one fit, on the first split, at the authors' learning rate. "
        "The usual fits stop early. A lead below 0 favours this fit, but one fit is too few to "
        "judge by.",
    )


def authors_settings() -> None:
    """The settings in the authors' code."""
    papers = {name(task): each for task, each in TASK_SETTINGS.items() if task not in STANDS_FOR}
    table = pd.DataFrame(papers, index=list(SETTING_NAMES), dtype=object).T
    Page("settings").table(
        table.set_axis(list(HEADINGS), axis=1).rename_axis("task"),
        "The settings in the authors' code. Sepsis takes those of decompensation, and hospital "
        "stay those of length of stay.",
        digits=1,
    )
