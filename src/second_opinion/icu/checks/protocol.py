"""From the chapter's parameters to the study's parts: which model gets what effort on which task.

A part's arguments hold only what can move its numbers, so that a changed parameter refits no more
than it must. The first cohort gets the whole study. So does PhysioNet 2019 as a further one, with
the book's own models. As further cohorts, the simulator and the demo only show that each task runs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from second_opinion.audit.results import Results
from second_opinion.audit.study import Part
from second_opinion.errors import InputError
from second_opinion.icu.checks import parts, released, released_network
from second_opinion.icu.checks.ensemble import ENSEMBLES
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data.simulator import MAX_STAYS
from second_opinion.icu.experiment import Protocol
from second_opinion.icu.labels import RULES, task_names
from second_opinion.icu.models import MODELS, TASK_SETTINGS, UNTUNED, VARIANTS, Model
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.own_models import as_model, as_models, model_name, try_network
from second_opinion.runtime.parameters import defaults

PAPERS_TASKS = ("mortality", "decompensation", "length_of_stay", "phenotyping")
OUTPUTS = {"binary": 1, "multiclass": 10, "multilabel": 25}


@dataclass(frozen=True)
class Source:
    """What a plan knows of a cohort without reading it. A ``slight`` one can rank no models."""

    name: str
    tasks: tuple[str, ...]
    n_inputs: int
    n_static: int
    data: tuple[str, ...] = ()
    slight: bool = False
    hospitals: bool = False


SOURCES = {
    source.name: source
    for source in (
        Source("physionet-2012", ("mortality", "hospital_stay"), 74, 8, ("physionet-2012",)),
        Source("physionet-2019", ("sepsis",), 68, 5, ("physionet-2019",), hospitals=True),
        Source("simulated", PAPERS_TASKS, 20, 5, slight=True),
        Source(
            "mimic-iii-demo",
            PAPERS_TASKS,
            76,
            12,
            ("mimic-iii-demo", "mimic-iii-benchmark"),
            slight=True,
        ),
    )
}
#: On a slight cohort, these take the place of parameters that were left at the study's values.
LIGHT = {
    "further_cohorts": [],
    "settings": 1,
    "splits": 1,
    "seeds": 1,
    "max_width": 32,
    "max_samples": 3000,
    "resamples": 1000,
    "all_epochs": [],
}
#: The controls that the headlines rest on get every split. Those with no verdict get one seed.
EVERY_SPLIT = (UNTUNED, "dr-agent/random-skip", "dr-agent/no-skip", "dr-agent/shuffled-labels")
ONE_SEED = ("dr-agent/fixed-skip", "dr-agent/shuffled-labels", "dr-agent/all-epochs", *ENSEMBLES)
#: The models whose subgroups are scored, and which are moved between hospitals.
EXAMINED = ("dr-agent", "xgboost")
#: Dr. Agent's K, lambda and gamma for mortality. At these, each task keeps the authors' own.
AUTHORS = {"window": 10, "mix": 1.0, "discount": 0.9}
RANGES = {
    "stays": (1, MAX_STAYS),
    "ablation_splits": (1, 1000),
    "window": (2, 400),
    "mix": (0, 1),
    "discount": (0, 1),
    "lag_repeats": (1, 1000),
}
FEWEST_LAG_STAYS = 100
#: A model's first fits are one for each split. With fewer, its part runs beside others.
WIDE_SPLITS = 3

Parameters = Mapping[str, Any]


def plan_parts(parameters: Parameters) -> list[Part]:
    """Every part of the study. ``cohort`` is a name, or else a cohort that is already loaded."""
    first = _source(parameters["cohort"])
    _check(parameters, first)
    usual = defaults("icu")
    if first.slight:
        lighter = {name: value for name, value in LIGHT.items() if parameters[name] == usual[name]}
        parameters = {**parameters, **lighter}
    planned = list(_cohort_parts(parameters, first, paired=True))

    ours = [name for name in parameters["models"] if name in MODELS]
    for name in dict.fromkeys(parameters["further_cohorts"]):
        if name == first.name:
            continue
        source = SOURCES[name]
        further = {**parameters, **AUTHORS, "cohort": name, "tasks": [], "models": ours}
        if source.slight:
            further |= LIGHT | {"variants": [], "hourly_variants": [], "ensembles": []}
        planned += _cohort_parts(further, source, paired=not source.slight)

    if parameters["released_weights"] and "mimic-iii-demo" in parameters["further_cohorts"]:
        data = (*SOURCES["mimic-iii-demo"].data, released_network.DATA_SET)
        planned.append(Part("mimic-iii-demo/released", released.on_the_demo, {}, data=data))
    if parameters["lag_stays"]:
        arguments = {"stays": parameters["lag_stays"], "repeats": parameters["lag_repeats"]}
        arguments["seed"] = parameters["seed"]
        planned.append(Part("simulated/planted_lag", parts.planted_lag, arguments))
    return planned


def _source(cohort: str | Cohort) -> Source:
    if isinstance(cohort, str):
        return SOURCES[cohort]
    sizes = cohort.inputs.shape[1], cohort.static.shape[1]
    return Source(cohort.name, tuple(task_names(cohort)), *sizes)


def _protocol(parameters: Parameters) -> Protocol:
    return Protocol(**{field.name: parameters[field.name] for field in fields(Protocol)})


def _check(parameters: Parameters, source: Source) -> None:
    """Refuse any parameter that would fail later, and any model that cannot do its tasks."""
    _protocol(parameters)
    for name, (least, most) in RANGES.items():
        if not least <= parameters[name] <= most:
            raise InputError(f"{name} is {parameters[name]}. Give one from {least} to {most:,}.")
    if parameters["lag_stays"] and not FEWEST_LAG_STAYS <= parameters["lag_stays"] <= MAX_STAYS:
        raise InputError(
            f"lag_stays is {parameters['lag_stays']}. Give {FEWEST_LAG_STAYS} to {MAX_STAYS:,}, "
            "or 0 to leave the positive control out."
        )
    variants = [name.removeprefix("dr-agent/") for name in VARIANTS]
    choices = {
        "further_cohorts": list(SOURCES),
        "tasks": source.tasks,
        "variants": variants,
        "hourly_variants": variants,
        "all_epochs": list(RULES),
        "tuned_tasks": list(RULES),
        "seeded_tasks": list(RULES),
        "ensembles": list(ENSEMBLES),
    }
    for name, allowed in choices.items():
        for value in parameters[name]:
            if value not in allowed:
                raise InputError(f"{name} has {value!r}. Choose from: {', '.join(allowed)}.")

    others = [name for name in parameters["models"] if name not in ENSEMBLES]
    for name, model in as_models(others).items():
        if name in ENSEMBLES or name in ("data", "scores", "leads"):
            raise InputError(f"The name {name} is taken. Give your model another.")
        if name in MODELS or name in VARIANTS:
            continue
        for task in parameters["tasks"] or source.tasks:
            sizes = source.n_inputs, source.n_static, OUTPUTS[RULES[task].kind]
            settings = model.settings(task, n_variables=source.n_inputs // 2)[0]
            try_network(name, model, settings, sizes, RULES[task].hourly)


def _cohort_parts(parameters: Parameters, source: Source, paired: bool) -> Iterator[Part]:
    where = {"cohort": parameters["cohort"]}
    if source.name == "simulated":
        where |= {"stays": parameters["stays"], "seed": parameters["seed"]}
    yield Part(f"{source.name}/flow", parts.cohort_flow, where, data=source.data, trains=False)
    for task in dict.fromkeys(parameters["tasks"] or source.tasks):
        plan = TaskPlan(parameters, source, task, where | {"task": task})
        yield plan.data()
        if paired and task == "mortality":
            yield from plan.with_predictions()
        else:
            yield from plan.with_scores(paired)
        if source.hospitals:
            yield from plan.hospitals()


def reference_of(model: str) -> str:
    """The model whose lead over ``model`` is reported: a variant's is the model that it varies."""
    if model == "dr-agent/all-epochs":  # it runs on tasks that have no other variant
        return "dr-agent"
    if model in VARIANTS:
        return UNTUNED
    return "ensemble" if model in ENSEMBLES and model != "ensemble" else "dr-agent"


def parts_behind(
    results: Results, cohort: str, task: str, models: Sequence[str]
) -> tuple[str, ...]:
    """The parts that fit and score ``models``, and that fit the models they are compared with."""
    fitted = []
    for model in models:
        if model == "dr-agent/best-window":
            fitted += [*parts.BEST_WINDOWS, *parts.OTHER_WINDOWS]
        else:
            fitted += [reference_of(model), model]
    has_predictions = f"{cohort}-{task}" in results.predictions
    scored = [f"scores/{m}" for m in models if has_predictions or m != reference_of(m)]
    return tuple(f"{cohort}/{task}/{name}" for name in dict.fromkeys([*fitted, *scored]))


@dataclass(frozen=True)
class TaskPlan:
    """The parts of one task of one cohort. ``where`` holds the arguments that name both."""

    parameters: Parameters
    source: Source
    task: str
    where: dict[str, Any]

    def name(self, *words: str) -> str:
        """A part's full name."""
        return "/".join([self.source.name, self.task, *map(model_name, words)])

    def variants(self) -> list[str]:
        """The variants of Dr. Agent that this task gets."""
        names = []
        if self.task == "mortality":
            names += self.parameters["variants"]
        elif RULES[self.task].kind == "binary":
            names += self.parameters["hourly_variants"]
        return [f"dr-agent/{name}" for name in names]

    def models(self) -> list[str]:
        """Every model to fit, each after the one that it is compared with."""
        asked = [*self.parameters["models"], *self.variants(), *self.parameters["ensembles"]]
        if self.task in self.parameters["all_epochs"]:
            asked.append("dr-agent/all-epochs")
        if self.task != "mortality":
            asked = [name for name in asked if name not in ENSEMBLES]
        listed = [each for name in asked for each in (reference_of(name), name)]
        return list(dict.fromkeys(["dr-agent", *listed]))

    def protocol(self, model: str) -> Protocol:
        """The effort that ``model`` gets."""
        protocol = _protocol(self.parameters)
        splits = protocol.splits
        seeds = protocol.seeds
        if model in VARIANTS and model not in EVERY_SPLIT:
            splits = min(splits, self.parameters["ablation_splits"])
        if self.task != "mortality" or model == "dr-agent/all-epochs":
            splits = 1
        controlled = self.variants() and (model == "dr-agent" or model in VARIANTS)
        if model in ONE_SEED or not (controlled or self.task in self.parameters["seeded_tasks"]):
            seeds = 1
        settings = protocol.settings if self.task in self.parameters["tuned_tasks"] else 1
        return replace(protocol, settings=settings, splits=splits, seeds=seeds)

    def training(self, name: str) -> dict[str, Any]:
        """The arguments of a part that fits one model: those that the model has a use for."""
        model = Model() if name in ENSEMBLES else as_model(name)
        effort = asdict(self.protocol(name))
        effort["max_width"] = min(effort["max_width"], max(TASK_SETTINGS[self.task][:3]))
        used = {
            "patience": name not in ENSEMBLES and not model.all_epochs,
            "settings": len(model.tries) > 1,
            "max_width": "hidden_size" in model.takes,
            "max_samples": model.learner is not None,
        }
        effort = {key: value for key, value in effort.items() if used.get(key, True)}
        changes = {
            key: self.parameters[key]
            for key, usual in AUTHORS.items()
            if model.network is DrAgent and self.parameters[key] != usual
            if key not in model.changes
        }
        return self.where | effort | {"model": name, "changes": changes}

    def scoring(self, model: str) -> dict[str, Any]:
        """The arguments of a part that scores predictions, on the splits that ``model`` has."""
        effort = asdict(self.protocol(model))
        return self.where | {key: effort[key] for key in ("splits", "resamples", "seed")}

    def data(self) -> Part:
        """The task's flow and sizes."""
        arguments = self.scoring("dr-agent")
        return Part(self.name("data"), parts.task_data, arguments, (), self.source.data, False)

    def _fits(self, name: str, compute: Any, arguments: dict[str, Any]) -> Part:
        narrow = arguments["splits"] < WIDE_SPLITS
        return Part(name, compute, arguments, data=self.source.data, narrow=narrow)

    def _scores(self, name: str, compute: Any, models: list[str], **arguments: Any) -> Part:
        needs = tuple(dict.fromkeys(map(self.name, models)))
        arguments |= self.scoring(models[0])
        return Part(self.name("scores", name), compute, arguments, needs, self.source.data, False)

    def with_predictions(self) -> Iterator[Part]:
        """Each model's predictions, and all that follows from them."""
        models = self.models()
        for model in models:
            arguments = self.training(model)
            if model in ENSEMBLES or not as_model(model).keep_skips:
                del arguments["resamples"]
            yield self._fits(self.name(model), parts.fit_and_predict, arguments)
            name, reference = model_name(model), reference_of(model)
            pair = [model, reference]
            yield self._scores(name, parts.score_predictions, pair, model=name, reference=reference)
        windows = [*parts.OTHER_WINDOWS, *parts.BEST_WINDOWS]
        if set(windows) <= set(models):
            yield self._scores("dr-agent/best-window", parts.best_window, windows)
        yield self._scores("bedside/dr-agent", parts.bedside_scores, ["dr-agent"])
        for model in EXAMINED:
            if model in models:
                yield self._scores(
                    f"subgroups/{model}", parts.subgroup_scores, [model], model=model
                )

    def with_scores(self, paired: bool) -> Iterator[Part]:
        """Each model's scores and, if ``paired``, the lead over it."""
        for model in self.models():
            arguments = self.training(model) | {"paired": paired}
            yield self._fits(self.name(model), parts.fit_and_score, arguments)
            reference = reference_of(model)
            if paired and model != reference:
                arguments = {"model": model_name(model), "reference": reference}
                arguments["seed"] = self.parameters["seed"]
                needs = self.name(model), self.name(reference)
                name = self.name("scores", model)
                yield Part(name, parts.lead_from_resamples, arguments, needs, trains=False)

    def hospitals(self) -> Iterator[Part]:
        """Models trained at one hospital, at their first setting and from one seed."""
        for model in EXAMINED:
            if model in self.models():
                arguments = self.training(model) | {"settings": 1, "seeds": 1}
                name = self.name("hospitals", model)
                yield self._fits(name, parts.across_hospitals, arguments)
