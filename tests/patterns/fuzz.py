"""Run by test_bounds.py with numba's bounds checks on: small odd logs through every kernel."""

import numpy as np
import slow

from tocsin.core.compiled import borrowing_kernel
from tocsin.patterns import count_pattern, mine
from tocsin.patterns.feature_mining import mine_features
from tocsin.patterns.matcher import Matcher


@borrowing_kernel
def read_past(array):
    return array[len(array)]


for seed in range(30):
    random = np.random.default_rng(seed)
    frame = slow.random_frame(random, random.choice([0, 1, 2, 9, 60]), n_keys=random.choice([1, 3, 50]))
    settings = {"key": "key", "against": slow.random_frame(random, 5) if seed % 2 else None}
    for method in ("best-first", "frequent"):
        mine(frame, method=method, min_support=1, max_length=3, within=random.choice([1, 2, 64]), **settings)
    patterns = [slow.random_pattern(random, links=(-1, 1, 64)) for _ in range(40)]
    count_pattern(patterns[0], frame, **settings)
    Matcher(patterns, counting=seed % 2 == 0).flags(frame, frame["key"])
    if frame.height:
        labels = random.choice(["normal", "attack"], frame.height)
        mine_features(frame, labels, fields="size", keys="key", context="colour", min_support=1).stream()(
            frame
        )
try:
    read_past(np.zeros(1))
except IndexError:
    print("checked")
