"""The numbers that the papers print, each with its table or section."""

from typing import Any

import pandas as pd

from second_opinion.runtime.paths import ROOT


def published(name: str, **options: Any) -> pd.DataFrame:
    """The table ``data/published/<name>.csv``; ``options`` go to ``pandas.read_csv``."""
    return pd.read_csv(ROOT / "data" / "published" / f"{name}.csv", **options)
