"""Where and from what code a part was computed."""

import os
import platform
import subprocess
from typing import Any

import joblib
import numpy as np

from second_opinion.runtime import jobs
from second_opinion.runtime.fingerprints import library_versions
from second_opinion.runtime.paths import INSTALLED, ROOT

#: Each of these makes a numerical library use other instructions than its choice for the CPU.
CAPS = ("MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA", "OPENBLAS_CORETYPE")


def cpu_kind() -> str:
    """All that decides how sums are rounded. On one kind, a refit gives the very same numbers."""
    import torch
    from llvmlite.binding import get_host_cpu_name

    vectors = np.show_config(mode="dicts")["SIMD Extensions"].get("found", ["baseline"])
    facts = [
        f"{platform.system()} {platform.machine()} {get_host_cpu_name()}",
        f"torch {torch.backends.cpu.get_cpu_capability()} on {jobs.device()}",
        f"NumPy {vectors[-1]}",
    ]
    facts += [f"{name}={os.environ[name]}" for name in CAPS if name in os.environ]
    return ", ".join(facts)


def machine() -> dict[str, Any]:
    """This machine, as the manifest describes it."""
    return {
        "hardware": f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores",
        "cpu": cpu_kind(),
        "versions": {"python": platform.python_version(), **library_versions()},
    }


def git(*words: str) -> str:
    """What git prints in the checkout; nothing, in an installed copy."""
    if INSTALLED or not (ROOT / ".git").exists():
        return ""
    done = subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True, check=False)
    return done.stdout.strip()


def commit() -> str:
    """The checkout's commit, marked if the code differs from it."""
    head = git("rev-parse", "HEAD") or "unknown"
    if git("status", "--short", "src", "notebooks", "data/published"):
        return f"{head} with uncommitted changes"
    return head
