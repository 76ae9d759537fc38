"""What training saw as normal: who talks to whom, and the usual sizes of each service's connections."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.keys import Keys, KeyTable, combine
from tocsin.core.windows import Floats, Times
from tocsin.kinds.connections.encoding import DIRECTION, FAILED, SERVICE, SIZES

# Each sort of key, and the columns that make it.
KEY_PARTS = {
    "source": ("source",),
    "target": ("target",),
    "service": ("service",),
    "pair": ("source", "target"),
    "channel": ("source", "target", "service"),
    "source_service": ("source", "service"),
    "target_service": ("target", "service"),
    "subnet_service": ("source", "target_net", "service"),
    "source_subnet": ("source_net", "target"),
    "direction_service": ("direction", "service"),
}
REMEMBERED = ("source", "target", "service", "pair", "source_service", "target_service", "direction_service")

_MOST_KEYS = 1_000_000  # of each sort; the busiest are kept
_LEAST_CHANNELS = 3  # a service with fewer is no yardstick for itself
_LEAST_SPREAD = 1.0  # in doublings, so that a service of constant size does not make each change huge


def key_of(rows: pl.DataFrame, sort: str) -> Keys:
    """The key of each row. `rows` has the SERVICE and DIRECTION columns."""
    return combine(*(rows[part].to_numpy() for part in KEY_PARTS[sort]))


def log_sizes(rows: pl.DataFrame) -> Floats:
    """Duration and bytes in doublings, (3, n_rows). Formats differ below a second, so that counts as one."""
    sizes: Floats = np.array([rows[size].to_numpy() for size in SIZES]).clip(min=1)
    return np.log2(sizes, out=sizes)


@dataclass(frozen=True)
class Baseline:
    arrays: Mapping[str, NDArray[Any]]
    # While training only: when each key was first and last seen, and how far from that a row must lie.
    spans: Mapping[str, Times] | None = None
    apart: int = 0

    @classmethod
    def learn(cls, normal: pl.DataFrame, keep_hosts: bool, horizon: int) -> "Baseline":
        rows = normal.with_columns(SERVICE, DIRECTION, second=pl.col("ts").dt.epoch("s"))
        arrays, spans = _service_sizes(rows), {}
        remembered = rows if keep_hosts else rows.clear()
        for sort in REMEMBERED:
            keys = (
                remembered.select("source", "second", key=pl.Series(key_of(remembered, sort)))
                .group_by("key", maintain_order=True)
                .agg(
                    users=pl.col("source").n_unique(),
                    first=pl.min("second"),
                    last=pl.max("second"),
                    n=pl.len(),
                )
                .sort("n", descending=True, maintain_order=True)
                .head(_MOST_KEYS)
            )
            arrays[f"{sort}_keys"] = keys["key"].to_numpy()
            arrays[f"{sort}_users"] = keys["users"].to_numpy().astype(np.float32)
            spans[sort] = np.array([keys["first"].to_numpy(), keys["last"].to_numpy()])
        seconds = rows["second"].to_numpy()
        return cls(arrays, spans, apart=min(horizon, int(np.ptp(seconds)) // 4) if len(seconds) else 0)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Baseline":
        for sort in REMEMBERED:
            if (
                arrays[f"{sort}_keys"].ndim != 1
                or arrays[f"{sort}_keys"].shape != arrays[f"{sort}_users"].shape
            ):
                raise ValueError("the baseline's arrays do not match")
        if arrays["sizes"].shape != (2, len(SIZES), len(arrays["sized_keys"]) + 1):
            raise ValueError("the baseline's sizes do not match")
        return cls(arrays)

    @cached_property
    def _tables(self) -> dict[str, KeyTable]:
        return {sort: KeyTable.of(self.arrays[f"{sort}_keys"]) for sort in (*REMEMBERED, "sized")}

    def users(self, sort: str, keys: Keys, seconds: Times) -> Floats:
        """How many sources used each key in the baseline; 0 for one that it lacks."""
        slots = self._tables[sort].find(keys)
        known = np.flatnonzero(slots >= 0)
        if self.spans is not None:
            # A training row must not vouch for itself: only a sighting well before or after it counts.
            first, last = self.spans[sort][:, slots[known]]
            known = known[(first < seconds[known] - self.apart) | (last > seconds[known] + self.apart)]
        users = np.zeros(len(keys), np.float32)
        users[known] = self.arrays[f"{sort}_users"][slots[known]]
        return users

    def deviations(self, services: Keys, sizes: Floats) -> Floats:
        """Standard deviations from the service's mean."""
        mean, spread = self.arrays["sizes"].take(self._tables["sized"].find(services), axis=2)
        deviations: Floats = (sizes - mean) / spread
        return deviations


def _service_sizes(rows: pl.DataFrame) -> dict[str, NDArray[Any]]:
    """Means and spreads of log sizes per service. The last column serves every other service."""
    answered = rows.filter(~FAILED)
    sizes = log_sizes(answered).astype(np.float64)
    services, service = np.unique(answered["service"].to_numpy(), return_inverse=True)
    # Channels weigh equally, so that one busy channel does not define its service.
    weight = 1 / answered.select(pl.len().over(KEY_PARTS["channel"])).to_series().to_numpy()
    sums = np.array([np.bincount(service, weight * term, len(services)) for term in (1, *sizes, *sizes**2)])
    common = sums[0] > _LEAST_CHANNELS - 0.5
    sums = np.column_stack([sums[:, common], sums.sum(axis=1)])
    mean, mean_square = np.split(sums[1:] / np.maximum(sums[0], 1), 2)
    spread = np.sqrt(np.maximum(mean_square - mean**2, _LEAST_SPREAD**2))
    return {"sized_keys": services[common], "sizes": np.array([mean, spread], np.float32)}
