"""Growing one tree on a sample of a binned table."""

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.binning import N_BINS
from tocsin.trees.bagging import Bag, bag_of
from tocsin.trees.leaves import smooth_nodes, weigh_nodes
from tocsin.trees.model import Forest
from tocsin.trees.splitting import Columns, Limits, Nodes, Work, split_nodes
from tocsin.trees.table import BinnedTable


def grow_tree(table: BinnedTable, draws: Array, limits: Limits, smoothing: float, seed: int) -> Forest:
    """Grow a forest of one tree. `draws`, (n_rows,), says how much each row of `table` counts."""
    counts = np.array(draws, np.float32)
    if counts.shape != table.weights.shape or not (counts.min() >= 0 and 0 < counts.max() < np.inf):
        raise ValueError("draws must give each row of the table a finite count, and not 0 to all")
    return grow_on_bag(table, bag_of(table, counts), limits, smoothing, np.random.default_rng(seed))


def grow_on_bag(
    table: BinnedTable, bag: Bag, limits: Limits, smoothing: float, random: np.random.Generator
) -> Forest:
    """Grow a forest of one tree. This reorders the bag's rows."""
    rows, row_weights = bag
    columns = Columns(table.class_starts, table.weights, table.bins, table.n_bins, table.is_categorical)
    n_category_bins = int(table.n_bins[table.is_categorical].max(initial=1))
    nodes = _make_nodes(len(rows), n_category_bins)
    work = _make_work(table, rows, row_weights, int(random.integers(2**63)))
    n_nodes, n_subsets = split_nodes(columns, limits, work, nodes)
    left, feature = nodes.left[:n_nodes].copy(), nodes.feature[:n_nodes].copy()
    class_weights = np.zeros((n_nodes, table.n_classes))
    weigh_nodes(left, nodes.span, rows, row_weights, table.class_starts, class_weights)
    values = np.zeros((n_nodes, table.n_classes), np.float32)
    smooth_nodes(left, nodes.span, class_weights, float(smoothing), values)
    last = nodes.last_left_bin[:n_nodes]
    return Forest(
        n_categories=np.where(table.is_categorical, table.n_bins - 1, -1).astype(np.int32),
        categories=table.cuts[table.is_categorical, 1:n_category_bins],
        tree_starts=np.array([0, n_nodes], np.int32),
        feature=feature,
        threshold=np.where(last == 0, np.float32(np.nan), table.cuts[feature, last]),
        missing_right=nodes.missing_right[:n_nodes].copy(),
        subset=nodes.subset[:n_nodes].copy(),
        subsets=nodes.subsets[:n_subsets].copy(),
        left=left,
        values=values,
        share=(class_weights.sum(axis=1) / class_weights[0].sum()).astype(np.float32),
    )


def _make_nodes(n_sampled: int, n_category_bins: int) -> Nodes:
    n_nodes = 2 * n_sampled  # room that is never written costs no memory
    return Nodes(
        feature=np.empty(n_nodes, np.int32),
        left=np.empty(n_nodes, np.int32),
        last_left_bin=np.empty(n_nodes, np.uint8),
        missing_right=np.empty(n_nodes, np.bool_),
        span=np.empty((n_nodes, 2), np.int64),
        subsets=np.empty((n_sampled, n_category_bins), np.bool_),
        subset=np.empty(n_nodes, np.int32),
    )


def _make_work(table: BinnedTable, rows: Array, row_weights: Array, seed: int) -> Work:
    return Work(
        rows=rows,
        row_weights=row_weights,
        voters=np.empty(len(rows), np.uint32),
        votes=np.empty(len(rows), np.int64),
        voter_weights=np.empty(len(rows), np.float32),
        slot_ends=np.empty(table.n_classes, np.int64),
        slot_totals=np.empty(table.n_classes, np.int64),
        slot_units=np.empty(table.n_classes),
        histogram=np.zeros((table.n_classes, N_BINS), np.int64),
        counts=np.zeros(N_BINS, np.int64),
        order=np.empty(N_BINS + 1, np.uint8),
        best_order=np.empty(N_BINS + 1, np.uint8),
        sums=np.empty((6, N_BINS)),
        goes_right=np.empty(N_BINS, np.uint8),
        features=np.arange(len(table.bins), dtype=np.int64),
        pending=np.empty((len(rows) + 1, 3), np.int64),
        random_state=np.array([seed], np.uint64),
    )
