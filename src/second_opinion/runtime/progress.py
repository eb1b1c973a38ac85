"""Words for whoever is waiting, which never become part of a page."""

import os
import sys
from typing import TextIO


def terminal() -> TextIO | None:
    """Where progress is written. Under a build, the kernel captures ``sys.stderr``."""
    return sys.__stderr__ if os.environ.get("SECOND_OPINION_RUN") else sys.stderr


def tell(text: str) -> None:
    """Print a line of progress."""
    print(text, file=terminal(), flush=True)
