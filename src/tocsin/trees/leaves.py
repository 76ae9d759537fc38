"""Turning the rows in a grown tree's leaves into probabilities for every node."""

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel


@borrowing_kernel
def weigh_nodes(
    left: Array, span: Array, rows: Array, row_weights: Array, class_starts: Array, class_weights: Array
) -> None:
    """Add each class's weight at each node to `class_weights`, float64 (n_nodes, n_classes)."""
    for node in range(len(left) - 1, -1, -1):
        child = left[node]
        if child != node:
            for label in range(class_weights.shape[1]):
                class_weights[node, label] = class_weights[child, label] + class_weights[child + 1, label]
            continue
        label, total = 0, 0.0
        for row in rows[span[node, 0] : span[node, 1]]:
            while class_starts[label + 1] <= row:
                class_weights[node, label] = total
                label, total = label + 1, 0.0
            total += row_weights[row]
        class_weights[node, label] = total


@borrowing_kernel
def smooth_nodes(left: Array, span: Array, class_weights: Array, smoothing: float, values: Array) -> None:
    """Fill `values`, float32 (n_nodes, n_classes), counting `smoothing` more rows like its parent."""
    for parent in range(-1, len(left)):
        if parent >= 0 and left[parent] == parent:
            continue
        first, n_children = (left[parent], 2) if parent >= 0 else (0, 1)
        for node in range(first, first + n_children):
            n_rows, total = span[node, 1] - span[node, 0], 0.0
            for label in range(values.shape[1]):
                total += class_weights[node, label]
            inherited = smoothing / (smoothing + n_rows) if parent >= 0 else 0.0
            for label in range(values.shape[1]):
                own = class_weights[node, label] / total
                values[node, label] = (1 - inherited) * own + inherited * values[max(parent, 0), label]
