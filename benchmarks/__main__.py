"""``python -m benchmarks [NAME ...]``: one line for each benchmark, with its ratio and memory.

A name is a module (``care``) or a function (``scale_mimic``). Without names, every ``bench_``
function runs. Each runs in a process of its own, on one thread, with an empty cache.
"""

import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import second_opinion.runtime.jobs  # noqa: F401 (sets the allocator options that workers inherit)
from benchmarks.harness import measure, peak_together
from second_opinion.errors import InputError

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def main(names):
    os.environ.update(dict.fromkeys((*THREADS, "SECOND_OPINION_WORKERS"), "1"))
    known = [
        (path.stem, name)
        for path in sorted(Path(__file__).parent.glob("*.py"))
        for name in re.findall(r"^def ((?:bench|scale)_\w+)", path.read_text(), re.MULTILINE)
    ]
    chosen = [
        (module, name)
        for module, name in known
        if name in names or (name.startswith("bench_") and (not names or module in names))
    ]
    if unknown := set(names) - {part for pair in known for part in pair}:
        sys.exit(
            f"No benchmark {min(unknown)}. Choose from: {', '.join(name for _, name in known)}"
        )
    print("| Work | Against | Ours, s | Theirs, s | Ratio | Target | Peak, MB |")
    print("|---|---|--:|--:|--:|---|--:|")
    for module, name in chosen:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                measuring = pool.submit(measure, module, name)
                together = peak_together(measuring.done)
                rows, largest = measuring.result()
                megabytes = max(largest, together)
            except InputError as error:
                print(f"| {name} | skipped: {error} | | | | | |", flush=True)
                continue
        for row in rows:
            ratio = row.theirs / row.ours
            target = (
                f"{row.target:,.4g}×, {'met' if ratio >= row.target else 'missed'}"
                if row.target
                else ""
            )
            cells = [row.work, row.against, f"{row.ours:,.4g}", f"{row.theirs:,.4g}"]
            cells += [f"{ratio:,.{2 if ratio < 100 else 0}f}×", target, f"{megabytes:,.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
