"""Learning a `Scale` from self rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, column_mask
from tocsin.immune.scale import FAR, LARGEST, Axis, Scale

_MARGIN = 0.1  # of the unit cube, on each side of the trained range
_SMALLEST_UNIT = 1e-30
_RANK_SHARE = 0.2  # of a category's place; by rarity alone, equally common ones would share a place
_UNSEEN_EXCESS = 0.25
_CATEGORY_SPAN = 2.0  # against 1 for a numeric column: the common categories would otherwise lie too close


def linear_scale(table: Array, categorical: Sequence[int], bounds: ArrayLike | None = None) -> Scale:
    """Map `bounds` (low, high), or the trained range and a margin, onto the unit cube, as the paper does."""
    lows, highs = _ranges(table)
    if bounds is None:
        margins = np.nan_to_num(highs - lows) * _MARGIN / (1 - 2 * _MARGIN)
        edges = np.array([lows - margins, highs + margins])
    else:
        edges = _checked_bounds(bounds, lows, highs, column_mask(categorical, len(lows)))
    axes = []
    for values, (low, high) in zip(table.T, edges.T, strict=True):
        if low < high:
            present, width = _present(values), max(high - low, _SMALLEST_UNIT)
            typical = np.median(present) if len(present) else (low + high) / 2
            axes.append(Axis(low, high, low, width, gain=1, missing_value=typical))
        else:
            axes.append(_constant_axis(low, values)._replace(offset=0.5))
    return _with_categories(axes, table, categorical, span=1)


def robust_scale(table: Array, pool: Array, categorical: Sequence[int]) -> Scale:
    """Map each trained range onto 0 to 1, with heavy tails squeezed. `pool` is a sample of `table`."""
    axes = []
    for feature, (low, high) in enumerate(zip(*_ranges(table), strict=True)):
        if low < high:
            present = _present(pool[:, feature])
            typical = np.median(present) if len(present) else low
            # Much like log(1 + x), but measured from the range, so that narrow ranges keep their precision.
            middle = min(max(0, low), high)
            unit = max(min(max(1, abs(middle)), high - low), _SMALLEST_UNIT)
            axes.append(Axis(low, high, middle, unit, gain=1, is_log=1, missing_value=typical))
        else:
            axes.append(_constant_axis(low, table[:, feature]))
    scale = _with_categories(axes, table, categorical, _CATEGORY_SPAN)
    ends, _ = scale.place(scale.axes[:, :2].T)  # of `low` and `high`
    gains = 1 / np.maximum(np.ptp(ends, axis=1), _SMALLEST_UNIT)
    scale.axes[:, Axis._fields.index("gain")] *= gains
    scale.axes[:, Axis._fields.index("offset")] = -ends[:, 0] * scale.axes[:, Axis._fields.index("gain")]
    return scale


def _present(values: Array) -> Array:
    return np.asarray(values[~np.isnan(values)], np.float64).clip(-LARGEST, LARGEST)


def _ranges(table: Array) -> tuple[Array, Array]:
    """Give each column's least and greatest finite value: NaN if it has none."""
    if 0 in table.shape:
        raise ValueError(f"X needs at least one row and one column, but its shape is {table.shape}")
    lows, highs = np.fmin.reduce(table), np.fmax.reduce(table)
    for column in np.flatnonzero(
        np.isinf(lows) | np.isinf(highs)
    ):  # or one infinity would make every value self
        if len(finite := table[np.isfinite(table[:, column]), column]):
            lows[column], highs[column] = finite.min(), finite.max()
    lows, highs = np.clip([lows, highs], -LARGEST, LARGEST)
    return lows.astype(np.float64), highs.astype(np.float64)


def _checked_bounds(bounds: ArrayLike, lows: Array, highs: Array, is_categorical: Array) -> Array:
    edges = np.asarray(bounds, np.float32)
    if edges.shape not in ((2,), (2, len(lows))) or not (np.abs(edges) <= LARGEST).all():
        raise ValueError("bounds must be (low, high): two finite numbers, or two for each column")
    edges = np.broadcast_to(edges.reshape(2, -1), (2, len(lows))).astype(np.float64)
    if (~is_categorical & ((lows < edges[0]) | (highs > edges[1]))).any():
        raise ValueError("bounds must hold every training row")
    return edges


def _constant_axis(value: float, values: Array) -> Axis:
    if np.isnan(value):
        return Axis(low=1, high=-1)
    return Axis(value, value, value, missing_value=value, missing_excess=0 if np.isnan(values).any() else FAR)


def _with_categories(axes: list[Axis], table: Array, categorical: Sequence[int], span: float) -> Scale:
    """Place each column's categories between 0 and `span`, from the commonest to the rarest."""
    n_codes, unseen = np.zeros(len(axes) + 1, np.int64), np.zeros((len(axes), 2), np.float32)
    all_codes, all_places = [np.empty(0, np.float32)], [np.empty(0, np.float32)]
    for feature in np.flatnonzero(column_mask(categorical, len(axes))):
        codes, counts = np.unique(table[:, feature], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        commoner = np.empty(len(codes))
        commoner[order] = (np.cumsum(counts[order]) - counts[order]) / len(table)
        rarity = np.log(counts.max() / counts) / np.log(2 * counts.max())
        all_codes.append(codes)
        all_places.append(span * ((1 - _RANK_SHARE) * rarity + _RANK_SHARE * commoner))
        n_codes[feature + 1], axes[feature] = len(codes), Axis()
        # Good and Turing: where many categories were seen just once, a new one is no surprise.
        surprise = 1 - np.sum(counts == 1) / len(table)
        unseen[feature] = span, FAR if len(codes) == 1 else _UNSEEN_EXCESS * surprise
    joined = np.concatenate(all_codes), np.concatenate(all_places, dtype=np.float32)
    return Scale(np.array(axes, np.float32), np.cumsum(n_codes), *joined, unseen)
