"""Three machine-learning studies in health care, rerun and audited."""

import os

from second_opinion.runtime.paths import INSTALLED, cache_dir

STUDIES = ("icu", "crt", "care")

if INSTALLED:  # numba would otherwise keep its compiled loops inside the installed package
    os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_dir().with_name("compiled-loops")))
