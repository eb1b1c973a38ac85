"""Whatever a user gives as a model, made into a ``Model`` and tried before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone

from second_opinion.errors import InputError
from second_opinion.icu.models import MODELS, VARIANTS, Model, network
from second_opinion.icu.networks.padded import Padded
from second_opinion.icu.scaling import Scaler, fit_scaler
from second_opinion.icu.training import OPTIMISER, seeded
from second_opinion.runtime.user_code import load_object

#: Names, ``file.py:NAME`` references, or a mapping from a name to anything that is a model.
Models = Sequence[str] | Mapping[str, Any]


def as_models(models: Models) -> dict[str, Model]:
    """Each model by its name. One from ``file.py:NAME`` is called ``NAME``."""
    if isinstance(models, Mapping):
        return {name: as_model(given) for name, given in models.items()}
    if isinstance(models, str) or not all(isinstance(given, str) for given in models):
        raise InputError("Give the models as a list of names, or as a dict of {name: model}.")
    found = {}
    for given in dict.fromkeys(models):
        name = model_name(given)
        if name in found or (name != given and name in MODELS):
            raise InputError(f"Two models are called {name}. Rename the one in {given}.")
        found[name] = as_model(given)
    return found


def model_name(given: str) -> str:
    """What results call a model that was asked for in words."""
    return given.rpartition(":")[2]


def as_model(given: Any) -> Model:
    """A model from its name, a ``file.py:NAME``, a module's class or a scikit-learn classifier.

    A list of two classifiers is one model with two settings, between which validation chooses.
    """
    if isinstance(given, Model):
        return given
    if isinstance(given, str):
        return _named(given)
    if isinstance(given, partial) and (ours := _ours(given.func)):
        return ours.varied(**given.keywords)
    if ours := _ours(given):
        return ours
    if isinstance(given, type) and issubclass(given, BaseEstimator):
        given = given()
    if _is_classifier(given):
        given = [given]
    if isinstance(given, list | tuple):
        if len(given) not in (1, 2) or not all(map(_is_classifier, given)):
            raise InputError(
                "Every model may try two settings. List one or two scikit-learn classifiers, each "
                "with predict_proba."
            )
        learner = partial(train_estimator, tuple(given))
        return Model(learner=learner, tunes="classifier", tries=(1, 2)[: len(given)])
    if isinstance(given, torch.nn.Module) or not callable(given):
        raise InputError(
            f"A {type(given).__name__} is no model here. Give a scikit-learn classifier that has "
            "predict_proba, or the class of a torch.nn.Module: each fit makes its own."
        )
    return network(partial(Padded, module=given))


def _is_classifier(given: Any) -> bool:
    is_made = not isinstance(given, type)
    return is_made and hasattr(given, "get_params") and hasattr(given, "predict_proba")


def _named(name: str) -> Model:
    if name in MODELS | VARIANTS:
        return (MODELS | VARIANTS)[name]
    if ":" in name or name.endswith(".py"):
        return as_model(load_object(name))
    raise InputError(
        f"There is no model {name!r}. Choose from {', '.join(MODELS | VARIANTS)}; or give your "
        "own as file.py:NAME."
    )


def _ours(given: Any) -> Model | None:
    return next((m for m in MODELS.values() if m.network and m.network is given), None)


def try_network(
    name: str, model: Model, settings: Mapping[str, Any], sizes: tuple[int, int, int], hourly: bool
) -> None:
    """Make a model's network and run it once, so that its faults show before any training.

    ``sizes`` are the numbers of hourly inputs, static inputs and outputs.
    """
    if model.network is None:
        return
    options = {key: value for key, value in settings.items() if key not in OPTIMISER}
    n_inputs, n_static, _ = sizes
    try:
        with seeded(0):
            made = model.network(*sizes, **options)
            values, static = torch.randn(3, 48, n_inputs), torch.randn(3, n_static)
            logits = made(values, static, torch.tensor([48, 48, 48]))
            if hourly:
                made.require_causal()
    except InputError as error:
        raise InputError(f"Model {name}: {error}") from error
    except Exception as error:
        raise InputError(
            f"Model {name} cannot be run ({type(error).__name__}: {error}). It is made as "
            "NAME(n_inputs, n_static, n_outputs), and called with (values, static, lengths)."
        ) from error
    if not logits.requires_grad:
        raise InputError(f"Model {name} has no weights to train. Give it some.")


@dataclass(frozen=True, repr=False)
class Estimators:
    """A user's fitted classifiers: one for a multiclass task, or else one for each output.

    Each comes with the classes that it met in training.
    """

    scaler: Scaler
    fitted: list[tuple[np.ndarray, Any]]
    multiclass: bool
    n_outputs: int
    parameters: float = np.nan

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The probabilities, (samples, outputs), for unscaled features."""
        scaled = self.scaler(x)
        if self.multiclass:
            return _probabilities(self.fitted[0], scaled, self.n_outputs)
        return np.column_stack([_probabilities(each, scaled, 2)[:, 1] for each in self.fitted])


def _probabilities(estimator: tuple[np.ndarray, Any], x: np.ndarray, n_classes: int) -> np.ndarray:
    """A column for every class, with 0 for one that training never met."""
    classes, fitted = estimator
    probabilities = np.zeros((len(x), n_classes))
    probabilities[:, classes] = fitted.predict_proba(x) if len(classes) > 1 else 1
    return probabilities


def train_estimator(
    estimators: Sequence[Any],
    x: np.ndarray,
    y: np.ndarray,
    valid_x: np.ndarray,
    valid_y: np.ndarray,
    kind: str,
    settings: dict[str, Any],
    epochs: int,
    patience: int,
    seed: int,
    device: str,
) -> Estimators:
    """The learner for scikit-learn classifiers, of which ``settings`` numbers one from 1.

    Any seed that it leaves open is the fit's.
    """
    changes = dict(settings)
    estimator = estimators[changes.pop("classifier") - 1]
    scaler = fit_scaler(x)
    scaled = scaler(x, overwrite=True)
    seeds = {
        name: seed
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    }
    multiclass = kind == "multiclass"
    fitted = []
    for label in [y.argmax(axis=1)] if multiclass else y.T.astype(int):
        classes, numbered = np.unique(label, return_inverse=True)
        copy = clone(estimator).set_params(**seeds | changes)
        if len(classes) > 1:
            copy.fit(scaled, numbered)
        fitted.append((classes, copy))
    return Estimators(scaler, fitted, multiclass, y.shape[1])
