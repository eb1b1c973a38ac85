"""Three machine-learning studies in health care, rerun and audited."""

import os

from second_opinion.runtime.paths import INSTALLED, PACKAGE, cache_dir, can_write

STUDIES = ("icu", "crt", "care")

# numba keeps its compiled loops inside the package, unless it is told another place.
if INSTALLED or not can_write(PACKAGE):
    os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_dir().with_name("compiled-loops")))
