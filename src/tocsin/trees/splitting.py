"""The compiled heart of the grower: split a sample's rows until every leaf is pure or too small.

A node's rows stay in the table's order, so each class is one run of them, heaviest row first.
A histogram cell is one int64: the weight in fixed point above, and the number of rows in the low 32 bits.
One addition then serves both, and sums are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.binning import MISSING_BIN, N_BINS
from tocsin.core.compiled import borrowing_kernel, borrowing_step

HELLINGER, ENTROPY, GINI = range(3)
LEAF = -1

_COUNT = 0xFFFFFFFF
_MAX_ORDERINGS = 4  # of a categorical feature's values, at a node with many classes


class Limits(NamedTuple):
    criterion: int
    max_features: int
    min_samples_leaf: int
    max_depth: int
    fewest_voters: int  # bounds on about how many rows of each class choose a node's split
    most_voters: int


class Columns(NamedTuple):
    """The parts of a `BinnedTable` that kernels read."""

    class_starts: Array
    weights: Array
    bins: Array
    n_bins: Array
    is_categorical: Array


class Nodes(NamedTuple):
    """Room for a tree. Children come after their parent, and the right one follows the left."""

    feature: Array  # int32 (n_nodes,), or LEAF
    left: Array  # int32 (n_nodes,)
    last_left_bin: Array  # uint8 (n_nodes,), for a numeric feature
    missing_right: Array  # bool (n_nodes,)
    span: Array  # int64 (n_nodes, 2): the node's first row in `Work.rows`, and the one after its last
    subsets: Array  # bool (n_categorical_splits, n_bins): the bins that go right
    subset: Array  # int32 (n_nodes,): the node's row in `subsets`, or -1


class Work(NamedTuple):
    """Scratch arrays. A node's classes are numbered by slot, among those present."""

    rows: Array  # uint32 (n_sampled,)
    row_weights: Array  # float32 (n_rows,): by row of the table
    voters: Array  # uint32 (n_sampled,): the rows that choose this node's split
    votes: Array  # int64 (n_sampled,): what each adds to a histogram
    voter_weights: Array  # float32 (n_sampled,)
    slot_ends: Array  # int64 (n_classes,): where each class ends among the voters
    slot_totals: Array  # int64 (n_classes,): the sum of its votes
    slot_units: Array  # float64 (n_classes,): the weight of one unit of its fixed point
    histogram: Array  # int64 (n_classes, N_BINS), zero between uses
    counts: Array  # int64 (N_BINS,): voters by bin, zero between uses
    order: Array  # uint8 (N_BINS + 1,): the occupied bins, in the order in which they are cut
    best_order: Array  # uint8 (N_BINS + 1,)
    sums: Array  # float64 (6, N_BINS)
    goes_right: Array  # uint8 (N_BINS,)
    features: Array  # int64 (n_features,): those known to be constant at this node come first
    pending: Array  # int64 (n_sampled, 3): a stack of node, depth and number of constant features
    random_state: Array  # uint64 (1,)


@borrowing_step
def _random_below(state: Array, limit: int) -> int:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33))) * limit >> 31


@borrowing_step
def _class_end(rows: Array, start: int, class_starts: Array) -> int:
    """Give the position in `rows` after the run of one class that begins at `start`."""
    label = 0
    while class_starts[label + 1] <= rows[start]:
        label += 1
    stop, beyond = start + 1, len(rows)
    while stop < beyond:
        middle = (stop + beyond) >> 1
        if rows[middle] < class_starts[label + 1]:
            stop = middle + 1
        else:
            beyond = middle
    return stop


@borrowing_step
def _count_minority(rows: Array, class_starts: Array) -> int:
    """Count the rows outside the largest class."""
    start = largest = 0
    while start < len(rows):
        stop = _class_end(rows, start, class_starts)
        start, largest = stop, max(largest, stop - start)
    return len(rows) - largest


@borrowing_step
def _choose_voters(rows: Array, columns: Columns, work: Work, n_wanted: int) -> tuple[int, int]:
    """Thin each large class of `rows` to voters that stand for it. Give the numbers of classes and voters."""
    n_slots = n_voters = start = 0
    while start < len(rows):
        stop = _class_end(rows, start, columns.class_starts)
        first_voter, total = n_voters, 0.0
        if stop - start < 2 * n_wanted:
            for row in rows[start:stop]:
                work.voters[np.uint64(n_voters)] = row
                work.voter_weights[np.uint64(n_voters)] = work.row_weights[row]
                total += work.row_weights[row]
                n_voters += 1
        else:
            # One row votes for a stride of rows. Strides shorten as rows get heavier, so none is overlooked.
            longest = (stop - start) / n_wanted
            quota = longest * columns.weights[rows[(start + stop) >> 1]]
            while start < stop:
                stride = min(int(min(longest, quota / columns.weights[rows[start]] + 0.5)), stop - start)
                stride = max(stride, 1)
                row = rows[start + _random_below(work.random_state, stride)]
                work.voters[n_voters] = row
                work.voter_weights[n_voters] = work.row_weights[row] * stride
                total += work.voter_weights[n_voters]
                n_voters += 1
                start += stride
        scale, votes = 2.0**30 / total, 0
        for voter in range(np.uint64(first_voter), np.uint64(n_voters)):
            work.votes[voter] = (int(work.voter_weights[voter] * scale + 0.5) << 32) + 1
            votes += work.votes[voter]
        work.slot_ends[n_slots], work.slot_totals[n_slots] = n_voters, votes
        work.slot_units[n_slots] = 1 / scale
        n_slots += 1
        start = stop
    return n_slots, n_voters


@borrowing_step
def _fill_histogram(bins: Array, n_bins: int, work: Work, n_slots: int) -> int:
    """Count the voters by class and bin, list the occupied bins in `work.order`, and give their number."""
    start = 0
    for slot in range(n_slots):
        histogram, stop = work.histogram[slot], work.slot_ends[slot]
        for voter in range(np.uint64(start), np.uint64(stop)):
            histogram[bins[work.voters[voter]]] += work.votes[voter]
        for index in range(n_bins):
            work.counts[index] += histogram[index] & _COUNT
        start = stop
    n_occupied = 0
    for index in range(n_bins):
        work.order[np.uint64(n_occupied)] = index
        n_occupied += work.counts[index] != 0
    return n_occupied


@borrowing_step
def _order_categories(work: Work, n_occupied: int, n_slots: int, slot: int) -> None:
    """Sort the occupied bins by one class's share of them. For two classes the best subset is then a cut."""
    shares = work.sums[0]
    for position in range(n_occupied):
        index, total = work.order[position], 1
        for other in range(n_slots):
            total += work.histogram[other, index] >> 32
        share = (work.histogram[slot, index] >> 32) / total
        while position > 0 and shares[position - 1] > share:
            shares[position], work.order[position] = shares[position - 1], work.order[position - 1]
            position -= 1
        shares[position], work.order[position] = share, index


@borrowing_step
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


@borrowing_step
def _best_cut(work: Work, n_occupied: int, n_slots: int, limits: Limits) -> tuple[float, int, int]:
    """Give the lowest cost of a cut in `work.order`, and the numbers of bins and voters to its left."""
    n_cuts = n_occupied - 1
    running = work.sums[0]
    left_terms, right_terms, left_weights, right_weights = (
        work.sums[2],
        work.sums[3],
        work.sums[4],
        work.sums[5],
    )
    for cut in range(n_cuts):
        left_terms[cut] = right_terms[cut] = left_weights[cut] = right_weights[cut] = 0.0
    for slot in range(n_slots):
        votes, total, unit = 0, float(work.slot_totals[slot] >> 32), work.slot_units[slot]
        for cut in range(n_cuts):
            votes += work.histogram[slot, work.order[cut]]
            running[cut] = votes >> 32
        if limits.criterion == HELLINGER:
            unit = 1 / total
            for cut in range(n_cuts):
                left_terms[cut] += math.sqrt(running[cut] * unit)
                right_terms[cut] += math.sqrt((total - running[cut]) * unit)
        else:
            for cut in range(n_cuts):
                left, right = running[cut] * unit, (total - running[cut]) * unit
                left_weights[cut] += left
                right_weights[cut] += right
                left_terms[cut] += left * left if limits.criterion == GINI else _x_log_x(left)
                right_terms[cut] += right * right if limits.criterion == GINI else _x_log_x(right)
    n_voters = work.slot_ends[n_slots - 1]
    best_cost, best_cut, best_n_left, n_left = np.inf, 0, 0, 0
    for cut in range(n_cuts):
        left, right = left_terms[cut], right_terms[cut]
        if limits.criterion == HELLINGER:
            # The squared distances of all pairs of classes sum to n_slots ** 2 less this.
            cost = left * left + right * right
        elif limits.criterion == GINI:
            cost = -left / max(left_weights[cut], 1e-300) - right / max(right_weights[cut], 1e-300)
        else:
            cost = _x_log_x(left_weights[cut]) - left + _x_log_x(right_weights[cut]) - right
        n_left += work.counts[work.order[cut]]
        if cost < best_cost and min(n_left, n_voters - n_left) >= limits.min_samples_leaf:
            best_cost, best_cut, best_n_left = cost, cut + 1, n_left
    return best_cost, best_cut, best_n_left


@borrowing_step
def _find_split(
    columns: Columns, work: Work, limits: Limits, n_slots: int, n_constant: int
) -> tuple[int, int, int, int, int]:
    """Try random features, and leave the best one's occupied bins in `work.best_order`.

    Give that feature or LEAF, its numbers of occupied bins, of bins to the left and of voters to the left,
    and the number of features that are constant among the voters.
    """
    features, order = work.features, work.order
    best_cost, best_feature, best_n_occupied, best_cut, best_n_left = np.inf, LEAF, 0, 0, 0
    n_tried = 0
    for position in range(n_constant, len(features)):
        if n_tried >= limits.max_features and best_feature != LEAF:
            break
        drawn = position + _random_below(work.random_state, len(features) - position)
        feature = features[drawn]
        features[drawn], features[position] = features[position], feature
        n_occupied = _fill_histogram(columns.bins[feature], columns.n_bins[feature], work, n_slots)
        n_orderings, first_slot = 1, 0
        if n_occupied == 1:
            features[position], features[n_constant] = features[n_constant], feature
            n_constant += 1
            n_orderings = 0
        elif columns.is_categorical[feature] and n_slots > 2:
            n_orderings, first_slot = min(n_slots, _MAX_ORDERINGS), _random_below(work.random_state, n_slots)
        elif not columns.is_categorical[feature] and order[0] == MISSING_BIN:
            n_orderings = 2
        n_tried += n_occupied > 1
        for ordering in range(n_orderings):
            if columns.is_categorical[feature]:
                _order_categories(work, n_occupied, n_slots, (first_slot + ordering) % n_slots)
            elif ordering == 1:
                for index in range(n_occupied - 1):
                    order[index] = order[index + 1]
                order[n_occupied - 1] = MISSING_BIN
            cost, cut, n_left = _best_cut(work, n_occupied, n_slots, limits)
            if cost < best_cost:
                best_cost, best_feature, best_cut, best_n_left = cost, feature, cut, n_left
                best_n_occupied = n_occupied
                for index in range(n_occupied):
                    work.best_order[index] = order[index]
        for index in range(n_occupied):
            work.counts[order[index]] = 0
            for slot in range(n_slots):
                work.histogram[slot, order[index]] = 0
    return best_feature, best_n_occupied, best_cut, best_n_left, n_constant


@borrowing_step
def _route_bins(work: Work, n_occupied: int, cut: int, is_categorical: bool, larger_right: bool) -> int:
    """Fill `work.goes_right`, and give a numeric split's last bin on the left.

    Categories and missing values that no voter had follow the larger side.
    """
    last_left, first_right = int(work.best_order[cut - 1]), int(work.best_order[cut])
    if first_right == MISSING_BIN:
        last_left = N_BINS - 1
    elif last_left != MISSING_BIN:
        last_left = (last_left + first_right - 1) >> 1
    for index in range(N_BINS):
        work.goes_right[index] = larger_right if is_categorical else np.uint8(index) > np.uint8(last_left)
    work.goes_right[MISSING_BIN] = larger_right
    for position in range(n_occupied):
        work.goes_right[work.best_order[position]] = position >= cut
    return last_left


@borrowing_step
def _partition(rows: Array, bins: Array, goes_right: Array, spare: Array) -> int:
    """Move the rows that go left to the front, keeping both sides in order, and give their number."""
    n_right = np.uint64(0)
    for position in range(np.uint64(len(rows))):
        row = rows[position]
        rows[position - n_right] = spare[n_right] = row  # writing both sides saves a branch
        n_right += goes_right[bins[row]]
    n_left = len(rows) - int(np.int64(n_right))
    right_rows = rows[n_left:]
    for position in range(len(right_rows)):
        right_rows[position] = spare[position]
    return n_left


@borrowing_kernel
def split_nodes(columns: Columns, limits: Limits, work: Work, nodes: Nodes) -> tuple[int, int]:
    """Grow a tree on `work.rows` into `nodes`, and give its numbers of nodes and of subsets."""
    nodes.span[0, 0], nodes.span[0, 1] = 0, len(work.rows)
    work.pending[0, 0] = work.pending[0, 1] = work.pending[0, 2] = 0
    n_nodes, n_pending, n_subsets = 1, 1, 0
    while n_pending:
        n_pending -= 1
        node, depth = work.pending[n_pending, 0], work.pending[n_pending, 1]
        n_constant = work.pending[n_pending, 2]
        start, stop = nodes.span[node, 0], nodes.span[node, 1]
        rows = work.rows[start:stop]
        nodes.feature[node], nodes.left[node], nodes.subset[node] = LEAF, node, -1
        nodes.last_left_bin[node], nodes.missing_right[node] = 0, False
        n_minority = _count_minority(rows, columns.class_starts)
        if n_minority == 0 or depth >= limits.max_depth or len(rows) < 2 * limits.min_samples_leaf:
            continue

        # Few rare rows face as few common ones. Otherwise every tree draws the same tight box round them.
        n_wanted = min(max(n_minority, limits.fewest_voters), limits.most_voters)
        while True:
            n_slots, n_voters = _choose_voters(rows, columns, work, n_wanted)
            feature, n_occupied, cut, n_left, n_seen = _find_split(columns, work, limits, n_slots, n_constant)
            if feature != LEAF or n_voters == len(rows):
                break
            n_wanted = len(rows)  # the rows that did not vote may yet differ
        if feature == LEAF:
            continue
        if n_voters == len(rows):
            n_constant = n_seen

        is_categorical = columns.is_categorical[feature]
        nodes.last_left_bin[node] = _route_bins(work, n_occupied, cut, is_categorical, 2 * n_left < n_voters)
        nodes.feature[node], nodes.left[node] = feature, n_nodes
        nodes.missing_right[node] = work.goes_right[MISSING_BIN]
        if is_categorical:
            for index in range(nodes.subsets.shape[1]):
                nodes.subsets[n_subsets, index] = work.goes_right[index]
            nodes.subset[node] = n_subsets
            n_subsets += 1
        middle = start + _partition(rows, columns.bins[feature], work.goes_right, work.voters)
        nodes.span[n_nodes, 0], nodes.span[n_nodes, 1] = start, middle
        nodes.span[n_nodes + 1, 0], nodes.span[n_nodes + 1, 1] = middle, stop
        for _ in range(2):
            work.pending[n_pending, 0], work.pending[n_pending, 1] = n_nodes, depth + 1
            work.pending[n_pending, 2] = n_constant
            n_pending += 1
            n_nodes += 1
    return n_nodes, n_subsets
