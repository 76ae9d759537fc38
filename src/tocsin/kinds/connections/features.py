"""Features of a connection: its own fields, and what its source, target and pair did before it."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.keys import Keys
from tocsin.core.windows import Clock, Entries, Floats, Ledger, count_recent
from tocsin.kinds.connections.baseline import KEY_PARTS, REMEMBERED, Baseline, key_of, log_sizes
from tocsin.kinds.connections.content import content_features
from tocsin.kinds.connections.encoding import DIRECTION, DNS_PORT, NO_PORT, SERVICE, SIZES, Outcome, Protocol
from tocsin.kinds.connections.traits import Columns, find_traits

MINUTE, QUARTER, HOURS = 60, 15 * 60, 3 * 3600
HORIZON = 2 * HOURS  # a window reaches back at most two of its widths
_TWO_SECONDS = 2_000_000
_WIDTH_NAMES = {MINUTE: "1m", QUARTER: "15m", HOURS: "3h"}
_WEB_PORTS = (80, 443, 8080, 8443)

# Novelty is looked for in a record itself, and in its group: what its source has done with that service.
_SORT = (
    *("source_inside", "target_inside", "protocol", "port_range", "is_login", "is_web", "is_dns"),
    *("known_pair", "known_source_service", "usual_service_users", "usual_target_service_users", "firsts"),
)
RECORD_VIEW = (
    *_SORT,
    *("to_group", "is_reply", "same_subnet", "outcome", "log_sent_to_received", "size_excess"),
    *(f"log_{size}" for size in SIZES),
    *(f"{size}_deviation" for size in SIZES),
)
GROUP_VIEW = (
    *_SORT,
    *(
        f"channel_{amount}"
        for amount in ("rows_1m", "rows_3h", "failed_3h", "sent_3h", "sent_to_received_3h")
    ),
    *(f"channel_{rhythm}" for rhythm in ("regularity", "active_quarters", "size_excess")),
    *(f"source_service_{amount}" for amount in ("rows_3h", "targets_1m", "targets_3h", "new_targets_3h")),
    "source_service_firsts",
    "pair_services_1m",  # what else the two hosts did would make every bystander of an attack look novel
)


class Context:
    """Turns chunks of encoded rows, in time order, into features. Chunk sizes do not change them."""

    def __init__(self, baseline: Baseline, has_content: bool = False) -> None:
        self.baseline, self.has_content = baseline, has_content
        self.ledgers = {sort: Ledger(HORIZON) for sort in KEY_PARTS if sort != "direction_service"}
        self.last_two_seconds: pl.DataFrame | None = None

    def __call__(self, encoded: pl.DataFrame) -> Columns:
        rows = encoded.with_columns(SERVICE, DIRECTION, pl.col("ts").dt.epoch("us"))
        clock = Clock(rows["ts"].to_numpy() // 1_000_000, (MINUTE, QUARTER, HOURS))
        keys = {sort: key_of(rows, sort) for sort in KEY_PARTS}
        entries = {sort: ledger.enter(keys[sort], clock) for sort, ledger in self.ledgers.items()}
        users = {sort: self.baseline.users(sort, keys[sort], clock.seconds) for sort in REMEMBERED}
        is_unknown = {sort: count == 0 for sort, count in users.items()}
        first_seen = {sort: entries[sort].is_new & is_unknown[sort] for sort in entries.keys() & REMEMBERED}
        own = self._own_fields(rows, keys["service"])
        columns = {
            **own,
            **self._two_seconds(rows),
            **{f"known_{sort}": users[sort] > 0 for sort in ("source", "pair", "source_service")},
            **{f"usual_{sort}_users": users[sort] for sort in ("target", "service", "target_service")},
            **{f"{sort}_gap": entries[sort].gap for sort in ("source", "pair")},
            **_firsts(entries["source_service"], users),
            **_activity(rows, entries, first_seen),
            **_rhythm(rows, entries["channel"], own["size_excess"]),
        }
        if self.has_content:
            columns |= content_features(rows)
            columns |= entries["channel"].sums(HOURS, channel_failed_logins=columns["failed_logins"])
        return columns | find_traits(columns, is_unknown, keys["source"] == keys["target"])

    def _own_fields(self, rows: pl.DataFrame, services: Keys) -> Columns:
        port, sizes = rows["port"].to_numpy(), log_sizes(rows)
        outcome = rows["outcome"].to_numpy()
        # How long a sensor waited for an answer says more about the sensor than about the connection.
        sizes[0, outcome >= Outcome.REFUSED] = 0
        deviations = self.baseline.deviations(services, sizes) * (outcome < Outcome.REFUSED)
        flags = ("source_inside", "target_inside", "to_group", "protocol", "is_login", "is_reply", "outcome")
        return {
            **{name: rows[name].to_numpy() for name in flags},
            "direction": rows["direction"].to_numpy().astype(np.int8),
            "port_range": (port >= 1024).view(np.int8) + (port >= 32768) + (port >= NO_PORT),
            "is_web": rows["port"].is_in(_WEB_PORTS).to_numpy(),
            "is_dns": port == DNS_PORT,
            "same_subnet": (rows["source_net"] == rows["target_net"]).to_numpy(),
            **{f"log_{name}": np.floor(size) for name, size in zip(SIZES, sizes, strict=True)},
            # Whole deviations from -3 to 3, as the thesis codes them.
            **{
                f"{name}_deviation": np.trunc(size).clip(-3, 3)
                for name, size in zip(SIZES, deviations, strict=True)
            },
            "size_excess": np.rint(2 * (deviations.max(axis=0) - 1).clip(min=0)) / 2,
            "log_sent_to_received": np.rint(sizes[1] - sizes[2]),
        }

    def _two_seconds(self, rows: pl.DataFrame) -> Columns:
        """The traffic features of the thesis, 7.2.4."""
        n_rows = len(rows)
        rows = rows.select("ts", "target", "service", "protocol", "outcome")
        if self.last_two_seconds is not None:
            rows = pl.concat([self.last_two_seconds, rows])
        times, outcome = rows["ts"].to_numpy(), rows["outcome"].to_numpy()
        self.last_two_seconds = rows[int(np.searchsorted(times, times[-1] - _TWO_SECONDS)) :]
        syn_error = (outcome == Outcome.SILENT) & (rows["protocol"].to_numpy() == Protocol.TCP)
        flags = [np.ones(len(rows), np.bool_), syn_error, outcome == Outcome.REFUSED]

        def recent(sort: str, n_flags: int) -> Floats:
            return count_recent(key_of(rows, sort), times, _TWO_SECONDS, flags[:n_flags])[:, -n_rows:]

        host, service, (both,) = recent("target", 3), recent("service", 3), recent("target_service", 1)
        return {
            "count": host[0],
            "syn_error_share": _share(host[1], host[0]),
            "rej_error_share": _share(host[2], host[0]),
            "same_service_share": _share(both, host[0]),
            "diff_service_share": _share(host[0] - both, host[0]),
            "service_count": service[0],
            "service_syn_error_share": _share(service[1], service[0]),
            "service_rej_error_share": _share(service[2], service[0]),
            "service_diff_ip_share": _share(service[0] - both, service[0]),
        }


def _firsts(source_service: Entries, users: Columns) -> Columns:
    """In how many ways a source's use of a service is new to the baseline, now and summed over hours."""
    firsts = sum((count == 0).view(np.int8) for count in users.values()) * (users["source_service"] == 0)
    return {"firsts": firsts, "source_service_firsts": source_service.sums(HOURS, firsts=firsts)["firsts"]}


def _activity(rows: pl.DataFrame, entries: dict[str, Entries], first_seen: Columns) -> Columns:
    """Counts, fan-out, failures, novelty and volume, for each sort of key."""
    failed = rows["outcome"].to_numpy() >= Outcome.REFUSED
    one = np.ones(len(rows), np.int8)
    volume = {"sent": rows["sent"].to_numpy(), "received": rows["received"].to_numpy()}
    columns: Columns = {}

    def tally(sort: str, width: int, **amounts: NDArray[Any]) -> None:
        sums = entries[sort].sums(width, **amounts)
        if "failed" in sums:
            sums["failed"] = _share(sums["failed"], sums["rows"])
        if "received" in sums:
            sums["sent_to_received"] = (sums["sent"] + 100) / (sums.pop("received") + 100)
        columns.update({f"{sort}_{name}_{_WIDTH_NAMES[width]}": values for name, values in sums.items()})

    for width in (MINUTE, HOURS):
        pairs, channels = entries["pair"].distinct(width), entries["channel"].distinct(width)
        basics = {"rows": one, "failed": failed}
        hours_only: dict[str, Columns] = {
            "source": {
                "new_targets": first_seen["pair"],
                "new_services": first_seen["source_service"],
                **volume,
            },
            "target": {"new_services": first_seen["target_service"], "new_sources": first_seen["pair"]},
            "source_service": {"new_targets": first_seen["pair"]},
            "channel": volume,
        }
        both: dict[str, Columns] = {
            "source": {"targets": pairs},
            "target": {"sources": pairs, "services": entries["target_service"].distinct(width)},
            "pair": {"services": channels},
            "source_service": {"targets": channels},
            "target_service": {"sources": channels},
            "channel": {},
        }
        for sort, amounts in both.items():
            tally(sort, width, **basics, **amounts, **(hours_only.get(sort, {}) if width == HOURS else {}))
        tally("subnet_service", width, targets=channels)
    tally("service", HOURS, rows=one, failed=failed, sources=entries["source_service"].distinct(HOURS))
    tally("source_subnet", HOURS, rows=one)
    tally("channel", QUARTER, rows=one)
    for window in ("1m", "3h"):
        targets, channel_rows = columns[f"source_service_targets_{window}"], columns[f"channel_rows_{window}"]
        columns[f"subnet_share_{window}"] = _share(columns[f"subnet_service_targets_{window}"], targets)
        columns[f"rows_per_target_{window}"] = _share(columns[f"source_service_rows_{window}"], targets)
        columns[f"channel_share_{window}"] = _share(channel_rows, columns[f"source_service_rows_{window}"])
    return columns


def _rhythm(rows: pl.DataFrame, channel: Entries, size_excess: Floats) -> Columns:
    """How evenly the channel's connections are spaced, how long it keeps going, and how alike they are."""
    gap = channel.gap
    gap_before = channel.previous("gap", gap)
    is_timed = (gap <= HOURS) & (gap_before >= 0) & (gap_before <= HOURS)
    change = np.abs(gap - gap_before).astype(np.float32) / np.maximum(gap + gap_before, 1).astype(np.float32)
    sent, received = (rows[name].to_numpy().astype(np.int64) for name in ("sent", "received"))
    sums = channel.sums(
        HOURS,
        timed=is_timed,
        excess=size_excess**2,
        steady=is_timed * (gap > 0) * (1 - change),
        minutes=channel.age(MINUTE) > 0,
        quarters=channel.age(QUARTER) > 0,
        alike=np.abs(sent - channel.previous("sent", sent)) * 20 <= sent,
        alike_answer=np.abs(received - channel.previous("received", received)) * 4 <= received,
    )
    return {
        "channel_gap": gap,
        "channel_size_excess": sums["excess"],
        "channel_regularity": _share(sums["steady"], sums["timed"] + 1),
        "channel_active_minutes": sums["minutes"],
        "channel_active_quarters": sums["quarters"],
        "channel_same_answer": _share(sums["alike_answer"], sums["timed"] + 2),
        "channel_same_size": _share(sums["alike"], sums["timed"] + 2),
    }


def _share(part: Floats, whole: Floats) -> Floats:
    share: Floats = part / whole.clip(min=1)
    return share
