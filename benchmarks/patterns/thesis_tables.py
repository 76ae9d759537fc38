"""Tables 3.2 and 3.3 of the thesis on generated input: the best-first miner as a share of the exhaustive."""

import argparse
import itertools

import numpy as np

from tocsin.patterns import LinkGraph, mine

N_SYMBOLS, N_EVENTS, N_LINKS, N_ENTRIES = 26, 1000, 236, 3
THRESHOLDS = {"3.2": (3, 4, 6), "3.3": (3,)}


def independent_events(random):
    return random.integers(N_SYMBOLS, size=N_EVENTS), dict.fromkeys(range(N_SYMBOLS), 1 / N_SYMBOLS)


def site_visit(random):
    ring = [(page, (page + 1) % N_SYMBOLS) for page in range(N_SYMBOLS)]
    others = sorted(set(itertools.permutations(range(N_SYMBOLS), 2)) - set(ring))
    pairs = ring + random.permutation(others)[: N_LINKS - len(ring)].tolist()
    links = {page: [to for source, to in pairs if source == page] for page in range(N_SYMBOLS)}
    pages = [random.integers(N_ENTRIES)]
    while len(pages) < N_EVENTS:
        pages.append(random.choice(links[pages[-1]]))
    return np.array(pages), LinkGraph(links, range(N_ENTRIES))


def totals(inputs, thresholds, **settings):
    """Scans, candidates and interesting patterns at each threshold, summed over the inputs."""
    figures = []
    for events, expected in inputs:
        found = mine(events, expected=expected, threshold=thresholds[0], **settings)
        ratios = np.array([finding.interestingness for finding in found])
        figures.append([found.n_scans, found.n_candidates, *((ratios > t).sum() for t in thresholds)])
    return np.sum(figures, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--supports", type=int, nargs="+", default=[1, 3, 8])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--min-to-expand", type=float, nargs="+", default=[1.5, 3])
    arguments = parser.parse_args()
    unlimited = {"rank": "ratio", "top": None, "distinct": False, "max_work": None, "max_memory": None}
    for table, generate in (("3.2", independent_events), ("3.3", site_visit)):
        inputs = [generate(np.random.default_rng(seed)) for seed in arguments.seeds]
        for support, within in itertools.product(arguments.supports, (2, 4)):
            settings = unlimited | {"min_support": support, "within": within}
            if support == 1:  # else there are millions: every run of five events is a pattern
                settings["max_length"] = 3
            whole = totals(inputs, THRESHOLDS[table], method="exhaustive", **settings)
            cells = [table, support, within, f"{whole[1]:,}", " / ".join(f"{n:,}" for n in whole[2:])]
            for least in arguments.min_to_expand:
                part = totals(inputs, THRESHOLDS[table], min_to_expand=least, **settings)
                shares = [f"{n / total:.0%}" if total else "-" for n, total in zip(part, whole, strict=True)]
                cells.append(f"{' / '.join(shares[2:])} for {shares[1]}")
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
