import os
import subprocess
import sys
from pathlib import Path


def test_kernels_stay_in_bounds(tmp_path):
    fresh = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    script = Path(__file__).with_name("fuzz.py")
    assert (
        subprocess.check_output([sys.executable, "-W", "error::RuntimeWarning", script], env=fresh)
        == b"checked\n"
    )
