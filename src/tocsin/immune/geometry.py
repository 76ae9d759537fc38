"""Balls and the points inside them: the arithmetic under every kind of detector.

Points are float32 (n_dimensions, n_points), so that a loop over them runs in vector registers. A point's
depth is its greatest radius less distance over the detectors: above zero inside one, and otherwise minus
the paper's foreign distance. Nothing is reordered or fused, so a radius measured to a row never takes it in.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel, borrowing_step

_LINE = 64  # bytes
_TILE = 512  # points whose coordinates stay in the fastest cache while every detector visits them


class Detectors(NamedTuple):
    centres: Array  # float32 (n_detectors, n_dimensions)
    radii: Array  # float32 (n_detectors,)

    def depths(self, points: Array) -> Array:
        """Give float32 (n_points,): minus infinity if there are no detectors."""
        if self.centres.shape != (len(self.radii), len(points)):
            raise ValueError(f"the centres {self.centres.shape} do not fit the radii and the points")
        axes, starts = np.arange(len(points))[None], np.array([0, len(self.radii)])
        return summed_depths(points, axes, starts, self, floor=-np.inf)


def join(sets: list[Detectors]) -> Detectors:
    return Detectors(*map(np.concatenate, zip(*sets, strict=True)))


def as_floats(values: ArrayLike) -> Array:
    """Give the one layout that the kernels compile for."""
    return np.require(values, np.float32, ["C", "A", "W"])


def empty_lines(n_rows: int, length: int) -> Array:
    """Give float32 (n_rows, length) that starts on a cache line: a vector across two is slow to load."""
    buffer = np.empty(n_rows * length + _LINE // 4, np.float32)
    first = -buffer.ctypes.data % _LINE // 4
    return buffer[first : first + n_rows * length].reshape(n_rows, length)


def distances_to_nearest(points: Array, selves: Array) -> Array:
    """Give float32 (n_points,) distances to the nearest of `selves`, which are points too."""
    return np.negative(Detectors(selves.T, np.zeros(selves.shape[1], np.float32)).depths(points))


def summed_depths(points: Array, axes: Array, starts: Array, detectors: Detectors, floor: float) -> Array:
    """Add up each point's depth, or `floor` if more, in sets of detectors.

    Set `i` is the detectors from `starts[i]` to `starts[i + 1]`, and lives on the dimensions `axes[i]`.
    """
    totals = np.zeros(points.shape[1], np.float32)
    axes, starts = np.array(axes, np.int64, order="C"), np.array(starts, np.int64)
    centres, radii = map(as_floats, detectors)
    scratch = empty_lines(2, _TILE)
    _add_depths(as_floats(points), axes, starts, centres, radii, np.float32(floor), scratch, totals)
    return totals


def depth_table(points: Array, detectors: Detectors) -> Array:
    """Give float32 (n_points, n_detectors): each point's depth in each detector, or zero outside it."""
    table = np.empty((points.shape[1], len(detectors.radii)), np.float32)
    rows, centres, radii = map(as_floats, (points.T, detectors.centres.T, detectors.radii))
    _fill_depth_table(rows, centres, radii, np.arange(len(points)), table)
    return table


def nearest(points: Array, selves: Array) -> Array:
    """Give the nearest of `selves` to each point, as points."""
    axes, found = np.arange(len(points)), np.zeros(points.shape[1], np.int32)
    _find_nearest(as_floats(points), axes, as_floats(selves.T), empty_lines(2, _TILE), found)
    return selves[:, found]


@borrowing_step
def _square_distances(points: Array, first: int, axes: Array, centre: Array, squares: Array) -> None:
    for point in range(len(squares)):
        squares[point] = 0
    for dimension in range(len(axes)):
        values, middle = points[axes[dimension]][first:], centre[dimension]
        for point in range(len(squares)):
            gap = values[point] - middle
            squares[point] += gap * gap


@borrowing_step
def _deepen_in_six(
    points: Array, first: int, axes: Array, centre: Array, radius: np.float32, deepest: Array
) -> None:
    """The ensemble's usual case, in one pass over the points where the general way takes eight."""
    u, v, w = points[axes[0]][first:], points[axes[1]][first:], points[axes[2]][first:]
    x, y, z = points[axes[3]][first:], points[axes[4]][first:], points[axes[5]][first:]
    u0, v0, w0, x0, y0, z0 = centre[0], centre[1], centre[2], centre[3], centre[4], centre[5]
    for point in range(len(deepest)):
        a, b, c = u[point] - u0, v[point] - v0, w[point] - w0
        d, e, f = x[point] - x0, y[point] - y0, z[point] - z0
        depth, before = radius - np.sqrt(a * a + b * b + c * c + d * d + e * e + f * f), deepest[point]
        deepest[point] = depth if depth > before else before


@borrowing_kernel
def _add_depths(
    points: Array,
    axes: Array,
    starts: Array,
    centres: Array,
    radii: Array,
    floor: np.float32,
    scratch: Array,
    totals: Array,
) -> None:
    for first in range(0, len(totals), _TILE):
        tile = totals[first : first + _TILE]
        squares, deepest = scratch[0][: len(tile)], scratch[1][: len(tile)]
        for index in range(len(axes)):
            for point in range(len(tile)):
                deepest[point] = floor
            for detector in range(starts[index], starts[index + 1]):
                centre, radius = centres[detector], radii[detector]
                if len(centre) == 6:
                    _deepen_in_six(points, first, axes[index], centre, radius, deepest)
                    continue
                _square_distances(points, first, axes[index], centre, squares)
                for point in range(len(tile)):
                    depth, before = radius - np.sqrt(squares[point]), deepest[point]
                    deepest[point] = depth if depth > before else before
            for point in range(len(tile)):
                tile[point] += deepest[point]


@borrowing_kernel
def _find_nearest(points: Array, axes: Array, selves: Array, scratch: Array, found: Array) -> None:
    for first in range(0, len(found), _TILE):
        tile = found[first : first + _TILE]
        squares, least = scratch[0][: len(tile)], scratch[1][: len(tile)]
        for point in range(len(tile)):
            least[point] = np.inf
        for index in range(len(selves)):
            _square_distances(points, first, axes, selves[index], squares)
            for point in range(len(tile)):
                square, before, holder = squares[point], least[point], tile[point]
                least[point] = square if square < before else before
                tile[point] = np.int32(index) if square < before else holder


@borrowing_kernel
def _fill_depth_table(rows: Array, centres: Array, radii: Array, axes: Array, table: Array) -> None:
    for row in range(len(rows)):
        depths = table[row]
        _square_distances(centres, 0, axes, rows[row], depths)
        for detector in range(len(depths)):
            depths[detector] = max(radii[detector] - np.sqrt(depths[detector]), np.float32(0))
