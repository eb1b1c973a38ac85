"""The paper's four kinds of classifier, and a user's own.

A *model* is a list of unfitted scikit-learn classifiers, among which the search chooses. The paper
gives no grid, so these settings are ours.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from xgboost import XGBClassifier

from second_opinion.errors import InputError
from second_opinion.runtime.user_code import load_object, split_reference

Classifier = Any  # anything with scikit-learn's fit and predict_proba


def with_risks(classifier: Classifier) -> Classifier:
    """The classifier, with its scores turned into risks by Platt's method if it gives none."""
    if hasattr(classifier, "predict_proba"):
        return classifier
    return CalibratedClassifierCV(classifier, cv=3, ensemble=False)


def _boosting(depth: int, trees: int) -> XGBClassifier:
    return XGBClassifier(
        max_depth=depth,
        n_estimators=trees,
        learning_rate=0.04,
        subsample=0.8,
        colsample_bytree=0.3,
        max_bin=32,
        n_jobs=1,
    )


MODELS: dict[str, list[Classifier]] = {
    "lr": [LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.003, 0.01, 0.1)],
    "svm": [with_risks(SVC(C=c)) for c in (0.3, 1, 3)],
    "random-forest": [RandomForestClassifier(200, min_samples_leaf=leaf) for leaf in (3, 10)],
    "xgboost": [_boosting(depth, trees) for depth in (2, 4) for trees in (80, 200)],
}


def named_models(names: str | Iterable[str]) -> dict[str, str]:
    """Each model's name and where it is, from a list such as ``"lr,mine.py:Trees"``.

    Models of your own join the paper's four, unless the list names some of those.
    """
    listed = names.split(",") if isinstance(names, str) else names
    models: dict[str, str] = {}
    for entry in filter(None, (str(entry).strip() for entry in listed)):
        if entry not in MODELS and ":" not in entry:
            raise InputError(
                f"models: {entry!r} is not known. Choose from {', '.join(MODELS)}, or name a "
                "scikit-learn classifier of your own as file.py:NAME."
            )
        name = entry if entry in MODELS else split_reference(entry)[1]
        if models.get(name, entry) != entry or (name in MODELS and entry != name):
            raise InputError(f"models: two models are called {name}. Rename {entry}.")
        models[name] = entry
    if models.keys().isdisjoint(MODELS):
        return {name: name for name in MODELS} | models
    return models


def settings_of(model: Any) -> list[Classifier]:
    """The classifiers to search, from a name, ``file.py:NAME``, a classifier or a list of them."""
    given = model
    if isinstance(model, str):
        model = MODELS[model] if model in MODELS else load_object(model)
    listed = model if isinstance(model, list | tuple) else [model]
    classifiers = []
    for one in listed:
        if isinstance(one, type) and issubclass(one, BaseEstimator):
            one = one()
        if not isinstance(one, BaseEstimator) or not is_classifier(one):
            raise InputError(
                f"models: {given!r} is not a scikit-learn classifier. Give one, such as "
                "ExtraTreesClassifier(), or a list of them to search."
            )
        classifiers.append(with_risks(one))
    if not classifiers:
        raise InputError(f"models: {given!r} holds no classifier. List at least one.")
    return classifiers


def search_space(models: str | Iterable[str] | Mapping[str, Any]) -> dict[str, list[Classifier]]:
    """Each model's classifiers, from a list of names or from a mapping of names to models."""
    by_name = models if isinstance(models, Mapping) else named_models(models)
    if not by_name:
        raise InputError("models is empty. Give at least one classifier.")
    return {name: settings_of(model) for name, model in by_name.items()}


def seeded(classifier: Classifier, seed: int) -> Classifier:
    """An unfitted copy, in which every ``random_state`` that was left open is ``seed``."""
    copy = clone(classifier)
    for name, value in copy.get_params().items():
        if name.split("__")[-1] == "random_state" and value is None:
            copy.set_params(**{name: seed})
    return copy


def describe_settings(classifiers: list[Classifier]) -> list[str]:
    """For each classifier, the plain settings in which those of the list differ."""
    plain = str | int | float | None
    settings = [classifier.get_params() for classifier in classifiers]
    descriptions = []
    for own in settings:
        words = []
        for name, value in own.items():
            differs = any(repr(other.get(name)) != repr(value) for other in settings)
            if differs and isinstance(value, plain):
                words.append(f"{name.split('__')[-1]} {value}")
        descriptions.append(", ".join(words) or "as given")
    return descriptions
