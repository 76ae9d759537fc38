"""Slow, obvious versions of matching and mining, and random inputs for them."""

import itertools

import polars as pl

from tocsin.patterns import Pattern
from tocsin.patterns.language import NEXT, UNTIL, Event

VALUES = {"colour": ["r", "g"], "size": ["0", "1", "-3"]}


def random_frame(random, n_rows, n_keys=3):
    """Rows with runs, nulls and interleaved keys."""
    columns = {"key": random.integers(n_keys, size=n_rows)}
    for field, values in VALUES.items():
        cells = [values[0]]
        while len(cells) < n_rows:
            cells += [[*values, *values, None][random.integers(2 * len(values) + 1)]] * random.integers(1, 4)
        columns[field] = pl.Series(cells[:n_rows], dtype=pl.String)
    return pl.DataFrame(columns).cast({"size": pl.Int8})


def random_pattern(random, links=(NEXT, 2, 3, 7, UNTIL)):
    def step():
        fields = random.choice(list(VALUES), random.choice([1, 1, 2]), replace=False).tolist()
        return tuple(Event(field, str(random.choice(VALUES[field]))) for field in fields)

    n_steps = random.integers(1, 5)
    return Pattern(tuple(step() for _ in range(n_steps)), tuple(random.choice(links, n_steps - 1).tolist()))


def sequences_of(frame, keys):
    """For each key, its (row, events) pairs."""
    sequences = {}
    for row, (key, cells) in enumerate(zip(keys, frame.cast(pl.String).iter_rows(named=True), strict=True)):
        sequences.setdefault(key, []).append((row, set(cells.items())))
    return list(sequences.values())


def occurrences(pattern, sequences):
    """Every tuple of rows that fits, with the index of its sequence."""
    found = []
    for index, sequence in enumerate(sequences):
        holds = [[events.issuperset(step) for _, events in sequence] for step in pattern.steps]
        partial = [(place,) for place in range(len(sequence)) if holds[0][place]]
        for i, link in enumerate(pattern.links):
            partial = [
                (*places, place)
                for places in partial
                for place in range(places[-1] + 1, len(sequence))
                if holds[i + 1][place]
                and (all(holds[i][places[-1] : place]) if link == UNTIL else place - places[-1] <= link)
            ]
        found += [(index, [sequence[place][0] for place in places]) for places in partial]
    return found


def support_of(found, unit):
    if unit == "keys":
        return len({index for index, _ in found})
    return min((len(set(rows)) for rows in zip(*(rows for _, rows in found), strict=True)), default=0)


def all_patterns(max_length, links):
    singles = [[Event(field, value) for value in values] for field, values in VALUES.items()]
    steps = [(event,) for events in singles for event in events] + list(itertools.product(*singles))
    for n_steps in range(1, max_length + 1):
        for chosen in itertools.product(steps, repeat=n_steps):
            if sum(map(len, chosen)) <= max_length:
                yield from (
                    Pattern(chosen, joined) for joined in itertools.product(links, repeat=n_steps - 1)
                )


def repeats_itself(pattern):
    steps = [set(step) for step in pattern.steps]
    return any(
        link == UNTIL and (steps[i] <= steps[i + 1] or steps[i] >= steps[i + 1])
        for i, link in enumerate(pattern.links)
    )
