"""Following incidents from one look at the recent rows to the next, so that each keeps its id."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from tocsin.core.incident import ACT, CLOSED, NEW, ONGOING, Findings, Incident
from tocsin.detect.live.stream import MEMORY

QUIET = timedelta(hours=1)  # an incident without a row for so long is closed, until it has one again
_FIRST_ROWS, _LAST_ROWS = 2000, 20_000  # of an incident, kept when the others of their time are not


@dataclass
class Tracked:
    incident: Incident  # as last described
    anchors: list[int]  # positions of its rows, by which it is known again
    n_forgotten: int = 0  # of its rows

    @property
    def is_open(self) -> bool:
        return self.incident.status != CLOSED


class Tracker:
    def __init__(self, saved: Iterable[Mapping[str, Any]] = ()) -> None:
        tracked = (
            Tracked(Incident.from_dict(one["incident"]), one["anchors"], one["n_forgotten"]) for one in saved
        )
        self.tracked = {one.incident.id: one for one in tracked}
        self._candidates: dict[str, int] = {}  # by id, in the last findings

    def saved(self) -> list[dict[str, Any]]:
        return [vars(one) | {"incident": one.incident.to_dict()} for one in self.tracked.values()]

    def update(
        self, findings: Findings, is_listed: pl.Expr, now: datetime | None, in_full: bool = False
    ) -> list[Incident]:
        """What there is to say. Without `now` all is over. `in_full` also gives those that merely go on."""
        holders = self._holders(findings)
        spans = findings.rows.group_by("candidate").agg(first=pl.min("position"), last=pl.max("position"))
        candidates = (
            findings.candidates.with_columns(is_listed=is_listed)
            .filter(pl.col("is_listed") | pl.col("candidate").is_in(list(holders)))
            .join(spans, on="candidate", maintain_order="left")
        )
        due: dict[int, tuple[Tracked | None, str, list[int], bool]] = {}
        said, self._candidates = [], {}
        for fact in candidates.iter_rows(named=True):
            # Of several that prove to be one, the one that a scan would name it after lives on.
            same = sorted(holders.get(fact["candidate"], []), key=lambda one: one.incident.id != fact["id"])
            own = same[0] if same else None
            said += [self._withdrawn(one, f"it is part of {same[0].incident.id}") for one in same[1:]]
            anchors = [fact["last"], fact["first"]]
            if own is None:
                if fact["id"] not in self.tracked:
                    due[fact["candidate"]] = None, NEW, anchors, True
                continue
            has_grown, own.anchors = fact["last"] > own.anchors[0], anchors
            self._candidates[own.incident.id] = fact["candidate"]
            is_graver = fact["priority"] == ACT != own.incident.priority
            if own.is_open and (now is None or now - fact["end"] > QUIET):
                due[fact["candidate"]] = own, CLOSED, anchors, fact["is_listed"]
            elif (
                is_graver
                or (in_full and own.is_open)
                or (fact["is_listed"] and not own.is_open and (has_grown or own.incident.withdrawn))
            ):
                due[fact["candidate"]] = own, ONGOING, anchors, True
        for candidate, described in zip(due, findings.describe(list(due)) if due else [], strict=True):
            said.append(self._record(described, *due[candidate]))
            self._candidates[said[-1].id] = candidate
        for name, one in list(self.tracked.items()):
            if name not in self._candidates:
                if one.is_open:
                    said.append(one.incident)
                    one.incident = said[-1] = replace(one.incident, status=CLOSED, withdrawn=True)
                elif now is None or now - (one.incident.end or now) > MEMORY:
                    del self.tracked[name]
        return said

    def rows_to_keep(self, findings: Findings, stale: pl.Series, now: datetime) -> pl.Series:
        """Of the `stale` positions. A huge incident keeps its beginning and its latest rows."""
        ends = findings.candidates["end"]
        alive = {
            candidate: name
            for name, candidate in self._candidates.items()
            if self.tracked[name].is_open or now - ends[candidate] <= MEMORY
        }
        place = pl.int_range(pl.len()).over("candidate")
        rows = (
            findings.rows.filter(
                pl.col("candidate").is_in(list(alive)), pl.col("position").is_in(stale.implode())
            )
            .sort("position")
            .with_columns(
                is_kept=(place < _FIRST_ROWS)
                | (place >= pl.len().over("candidate").cast(pl.Int64) - _LAST_ROWS)
            )
        )
        for candidate, n_rows in rows.filter(~pl.col("is_kept")).group_by("candidate").len().iter_rows():
            self.tracked[alive[candidate]].n_forgotten += n_rows
        return rows.filter("is_kept")["position"]

    def ids(self, only_open: bool = False) -> dict[int, str]:
        """By candidate of the last findings."""
        return {
            candidate: name
            for name, candidate in self._candidates.items()
            if self.tracked[name].is_open or not only_open
        }

    def _holders(self, findings: Findings) -> dict[int, list[Tracked]]:
        anchors = [anchor for one in self.tracked.values() for anchor in one.anchors]
        found = dict(
            findings.rows.filter(pl.col("position").is_in(anchors)).select("position", "candidate").rows()
        )
        by_id = dict(findings.candidates.select("id", "candidate").rows())
        holders = defaultdict(list)
        for name, one in self.tracked.items():
            candidate = by_id.get(
                name, next((found[anchor] for anchor in one.anchors if anchor in found), None)
            )
            if candidate is not None:
                holders[candidate].append(one)
        return holders

    def _record(
        self, described: Incident, own: Tracked | None, status: str, anchors: list[int], is_listed: bool
    ) -> Incident:
        own = own or self.tracked.setdefault(described.id, Tracked(described, anchors))
        records = described.records + own.n_forgotten
        own.incident = replace(
            described, id=own.incident.id, status=status, records=records, withdrawn=not is_listed
        )
        return own.incident

    def _withdrawn(self, one: Tracked, reason: str) -> Incident:
        del self.tracked[one.incident.id]
        return replace(one.incident, status=CLOSED, withdrawn=True, reasons=[*one.incident.reasons, reason])
