"""Running a fuzz script with numba's bounds checks really on.

A test calls `run_with_bounds_checks(script, tmp_path)`. The script calls `prove_bounds_are_checked()`.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tocsin.core.compiled import borrowing_kernel, borrowing_step

PROOF = "bounds are checked"


def run_with_bounds_checks(script, cache, *arguments, timeout=600):
    """Fail if the script raises, crashes or hangs. `cache` must be empty: a warm one ignores the setting."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": path}
    command = [sys.executable, "-W", "error::RuntimeWarning", script, *map(str, arguments)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    assert (run.returncode, run.stdout) == (0, f"{PROOF}\n"), run.stderr


@borrowing_step
def _byte(data, at):
    return data[np.uint64(at)]


@borrowing_kernel
def _canary(data):
    return _byte(data, len(data))


def prove_bounds_are_checked():
    try:
        _canary(np.zeros(2, np.uint8)[:1])
    except IndexError:
        print(PROOF)


def mutated(data, random):
    """A copy with a few bytes changed, runs dropped or repeated, or numbers set to extremes."""
    data = bytearray(data)
    for _ in range(random.choice([1, 2, 5, 30])):
        at, length = random.randrange(len(data) + 1), random.choice([1, 1, 2, 4])
        how = random.random()
        if how < 0.45:
            data[at : at + length] = random.randbytes(length)
        elif how < 0.9:
            data[at : at + length] = random.choice([b"\0", b"\xff", b"\x7f", b"\x80", b"\x01"]) * length
        elif how < 0.95:
            del data[at : at + random.randrange(40)]
        else:
            data[at:at] = data[at : at + random.randrange(40)]
    return bytes(data)
