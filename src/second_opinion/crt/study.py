"""The CRT study as the command, the build and the Findings know it: its parts and its claims."""

from typing import Any

from second_opinion.audit.study import Part, Study
from second_opinion.crt import commands, show
from second_opinion.crt.checks import on_real_data, on_simulation
from second_opinion.crt.checks.claims import CENTRAL, claims
from second_opinion.crt.classifiers import MODELS, named_models, search_space
from second_opinion.crt.selection import check_beta
from second_opinion.errors import InputError
from second_opinion.runtime.fingerprints import code_digest
from second_opinion.runtime.user_code import split_reference

COUNTS = ["recipients", "notes", "dimensions", "repeats", "control_repeats", "studies"]
REAL_SEEDS = 3
SHUFFLES = 40


def _reference(models: dict[str, str]) -> str:
    """The model that others are compared with: the paper's winner, if it is there."""
    if "xgboost" in models:
        return "xgboost"
    return next(name for name in models if name in MODELS)


def _model(name: str, source: str) -> dict[str, str]:
    """A model as a part's arguments. With the digest of its ``code``, an edit refits it."""
    if source in MODELS:
        return {"name": name, "source": source}
    file, _ = split_reference(source)
    return {"name": name, "source": source, "code": code_digest(file)}


def _simulation(parameters: dict[str, Any]) -> list[Part]:
    hospital = {name: parameters[name] for name in ("recipients", "notes", "seed")}
    controls = hospital | {"repeats": parameters["control_repeats"]}
    beta = {"beta": parameters["beta"]}
    models = named_models(parameters["models"])

    parts = [Part("simulated/cohort", on_simulation.cohort, hospital, trains=False)]
    for name, source in models.items():
        arguments = _model(name, source) | controls | beta
        parts.append(Part(f"simulated/model/{name}", on_simulation.model, arguments))
    # The paper's protocol chooses among its own classifiers. A user's is compared with them.
    papers = ("simulated/cohort", *(f"simulated/model/{name}" for name in MODELS if name in models))
    everything = tuple(part.name for part in parts)
    reference = {"reference": _reference(models)}
    many = hospital | {"repeats": parameters["repeats"]}
    vectors = controls | {"dimensions": parameters["dimensions"]}
    seed = {"seed": parameters["seed"]}
    return [
        *parts,
        Part("simulated/test-set", on_simulation.test_set, beta, papers, trains=False),
        Part("simulated/calibration", on_simulation.calibration, {}, papers, trains=False),
        Part("simulated/comparison", on_simulation.comparison, reference, everything, trains=False),
        Part("simulated/spread", on_simulation.spread, many, papers),
        Part("simulated/added-value", on_simulation.added_value, vectors),
        Part("simulated/leakage", on_simulation.leakage, controls),
        Part("simulated/population", on_simulation.population, seed, trains=False),
    ]


def _music(parameters: dict[str, Any]) -> list[Part]:
    models = named_models(parameters["real_models"])
    repeats = {"repeats": REAL_SEEDS}
    data = ("music",)
    parts = [Part("music/guideline", on_real_data.music_guideline, repeats, data=data)]
    for name, source in models.items():
        arguments = _model(name, source) | repeats
        parts.append(Part(f"music/model/{name}", on_real_data.music_model, arguments, data=data))
    needs = tuple(part.name for part in parts)
    reference = {"reference": _reference(models)}
    return [
        *parts,
        Part("music/scores", on_real_data.music_scores, reference, needs, data, trains=False),
        Part("music/shuffled", on_real_data.music_shuffled, {"shuffles": SHUFFLES}, data=data),
    ]


def _readmissions(parameters: dict[str, Any]) -> list[Part]:
    uci = "uci-diabetes-130"
    number = {"studies": parameters["studies"]}
    studies = Part(f"{uci}/studies", on_real_data.readmissions, number, data=(uci,))
    scores = Part(
        f"{uci}/scores", on_real_data.readmission_scores, {}, (studies.name,), trains=False
    )
    return [studies, scores]


def plan(parameters: dict[str, Any]) -> list[Part]:
    """The study's parts, after checking the chapter's parameters."""
    for name in COUNTS:
        if parameters[name] < 1:
            raise InputError(f"{name} is {parameters[name]}. Ask for at least 1.")
    check_beta(parameters["beta"])
    search_space(parameters["models"])
    search_space(parameters["real_models"])

    parts = _simulation(parameters)
    if parameters["real_patients"]:
        parts += _music(parameters) + _readmissions(parameters)
    if parameters["real_notes"]:
        data = ("clinical-notes",)
        parts += [
            Part("clinical-notes/findings", on_real_data.findings, {}, data=data, trains=False),
            Part("clinical-notes/specialty", on_real_data.specialty, {}, data=data),
        ]
    return parts


STUDY = Study(
    name="crt",
    title="Patient selection for a heart device (CRT)",
    paper="Hu et al., PLOS ONE 2019",
    data=(
        "The paper's printed figures; a simulated hospital; and real heart-failure patients, from "
        "MUSIC and the UCI diabetes data set, neither of which is a CRT cohort."
    ),
    cohorts={"simulated": "simulated"},
    plan=plan,
    claims=claims,
    central=CENTRAL,
    small={
        "recipients": 400,
        "notes": 2,
        "dimensions": 8,
        "models": ["lr", "xgboost"],
        "repeats": 1,
        "control_repeats": 1,
        "real_patients": False,
        "real_notes": False,
    },
    answer=show.answer,
    check=commands.check,
    simulate=commands.simulate,
)
