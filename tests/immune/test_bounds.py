import os
import sys
from pathlib import Path
from subprocess import check_output


def test_odd_tables_stay_in_bounds_and_score_as_numbers(tmp_path):
    cold_and_checked = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    fuzz = [sys.executable, "-Werror::RuntimeWarning", Path(__file__).with_name("fuzz.py")]
    assert check_output(fuzz, env=cold_and_checked, text=True) == "bounds are checked\n"
