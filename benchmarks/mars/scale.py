"""CPU time and peak memory beyond the input, for a million rows by 50 columns. Linux only.

python benchmarks/mars/scale.py DEGREE [--full]     --full never stops early, and so grows all 101 terms
"""

import resource
import sys
import time

import numpy as np

from tocsin.mars import MARSRegressor


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(degree: int, is_full: bool) -> None:
    random = np.random.default_rng(0)
    X = random.random((1_000_000, 50))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y += random.standard_normal(len(y))
    model = MARSRegressor(max_degree=degree, min_gain=0 if is_full else 0.001, prune=not is_full, n_jobs=1)
    model.fit(X[:100, :5], y[:100])  # loads the kernels
    before, started = peak_gigabytes(), time.process_time()
    model.fit(X, y)
    print(
        f"{1 + len(model.coef_)} terms, R² {model.r_squared_:.4f}, {time.process_time() - started:.1f} s, "
        f"{peak_gigabytes() - before:.2f} GB"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), "--full" in sys.argv)
