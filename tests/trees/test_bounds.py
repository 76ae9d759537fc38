import os
import subprocess
import sys
from pathlib import Path


def test_no_kernel_leaves_its_arrays(tmp_path):
    # A warm cache would ignore the setting, so the kernels compile afresh.
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-W", "error::RuntimeWarning", Path(__file__).with_name("fuzz.py")]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "bounds are checked\n"), run.stderr
