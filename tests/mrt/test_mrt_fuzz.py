from pathlib import Path

from bounds import run_with_bounds_checks


def test_no_archive_makes_a_kernel_leave_its_arrays(tmp_path):
    run_with_bounds_checks(Path(__file__).with_name("fuzz_mrt.py"), tmp_path, 150)
