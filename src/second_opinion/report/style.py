"""The house style: one look for every figure, and one colour and name for every model."""

from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, with three of Tol's: all distinct under colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, WINE, INDIGO = "#CC79A7", "#56B4E9", "#882255", "#332288"
OLIVE, GREY, BLACK = "#999933", "#767676", "#222222"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, WINE, INDIGO, OLIVE, GREY)

MODELS = {
    "lr": ("LR", SKY),
    "mlp": ("MLP", OLIVE),
    "gru": ("GRU", BLUE),
    "dipole": ("Dipole", PURPLE),
    "t-lstm": ("T-LSTM", INDIGO),
    "sand": ("SAnD", ORANGE),
    "dr-agent": ("Dr. Agent", RED),
    "xgboost": ("XGBoost", GREEN),
    "ensemble": ("Ensemble", WINE),
    "saps-i": ("SAPS-I", GREY),
    "sofa": ("SOFA", GREY),
    "svm": ("SVM", PURPLE),
    "random-forest": ("Random forest", ORANGE),
    "random": ("Random", GREY),
    "staff-mix": ("Staff mix", OLIVE),
    "most-frequent": ("Most frequent", SKY),
    "current": ("Current", BLUE),
    "q-learning": ("Q-learning", RED),
    "sarsa": ("SARSA", INDIGO),
    "optimal": ("Optimal", GREEN),
}

SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,  # a user's label with a dollar sign stays text
}


def label(model: str) -> str:
    """A model's printed name: ``dr-agent/random-skip`` is "Dr. Agent, random skip"."""
    family, _, variant = model.partition("/")
    if family not in MODELS:
        return model
    return ", ".join(filter(None, [MODELS[family][0], variant.replace("-", " ")]))


def colour(model: str) -> str:
    """A model's colour, which its variants share."""
    return MODELS.get(model.partition("/")[0], ("", BLACK))[1]


def subplots(
    nrows: int = 1, ncols: int = 1, figsize: tuple[float, float] = (7, 3.4), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes in the house style, as from ``pyplot.subplots``.

    Mathematical text is off, so a logarithmic axis needs a plain formatter, such as ``"{x:g}"``.
    """
    matplotlib.style.use(["default", SETTINGS])  # the first undoes a personal matplotlibrc
    figure = Figure(figsize=figsize, layout="constrained")
    return figure, figure.subplots(nrows, ncols, **options)
