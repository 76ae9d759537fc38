"""What a routing incident was, and who drove it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tocsin.core.incident import MOST_NAMES
from tocsin.core.words import counted, listed
from tocsin.kinds.routing.intervals import COUNTS
from tocsin.kinds.series.findings import busiest, changes, extent
from tocsin.kinds.tables.kind import PREFIX

_WORDS = {PREFIX + name: name.replace("_", " ") for name in COUNTS}
_DEEDS = {
    "leak": "routes turned towards one AS",
    "outage": "routes were withdrawn",
    "churn": "routes kept changing",
}

TOTALS = [pl.col(PREFIX + name).cast(pl.Float64).sum().alias(name) for name in COUNTS]
_taken = pl.col("origin_changes") + pl.col("more_specifics")
# What only one peer of several sees is its own affair, unless prefixes changed hands.
IS_LOCAL = (pl.col("widest") == 1) & (pl.col("n_running") > 1) & (_taken < 100)
_is_wide = (pl.col("widest") >= 2) & (2 * pl.col("widest") >= pl.col("n_running"))
IS_ALARMING = (
    (pl.col("sureness") > 0.6)
    & _is_wide
    & (
        (pl.col("origin_changes") >= 1000 * pl.col("widest"))
        | ((pl.col("withdrawals") >= 10_000 * pl.col("widest")) & (pl.col("attack_type") == "outage"))
    )
)


def tell_routing(fact: Mapping[str, Any], rows: pl.DataFrame, before: pl.DataFrame) -> dict[str, Any]:
    peers, suspects, origins = busiest(rows), _ranked(rows, "suspects"), _ranked(rows, "origins")
    updates = " and ".join(counted(int(fact[f"{noun}s"]), noun) for noun in ("announcement", "withdrawal"))
    deed = _DEEDS.get(fact["attack_type"], "routing left its usual level")
    reasons = [f"{deed} {extent(fact, len(peers), 'peers')}: {updates}"]
    # An AS is named as the cause only if it is behind a good part of what was announced.
    culprits = suspects.filter(pl.col("n") * 5 >= fact["announcements"], pl.col("n") * 2 >= pl.max("n"))
    if fact["attack_type"] != "outage" and len(culprits):
        asn, n = culprits.row(0)
        taken = f"; {fact['origin_changes']:,.0f} changed their origin" if fact["origin_changes"] else ""
        reasons.append(f"AS{asn} is new in the paths of {counted(n, 'announcement')}{taken}")
    else:
        culprits = culprits.clear()
        reasons[0] = reasons[0].replace(_DEEDS["leak"], "many routes changed their paths")
    if len(origins):
        worst_hit = [f"AS{asn} ({n:,})" for asn, n in origins.head(3).rows()]
        reasons.append(f"most affected are the routes of {listed(worst_hit, len(worst_hit))}")
    if moved := changes(rows, before, _WORDS):
        reasons.append(f"a typical interval at {peers[0]} had {'; '.join(moved)}")
    ases = pl.concat([culprits, origins])["asn"].unique(maintain_order=True)
    worst = rows.sort(PREFIX + "prefixes", descending=True, maintain_order=True)
    prefixes = worst["examples"].explode().drop_nulls().unique(maintain_order=True)
    return {
        "sources": [f"AS{asn}" for asn in ases.head(MOST_NAMES)],
        "n_sources": len(ases),
        "targets": prefixes.head(MOST_NAMES).to_list(),
        "n_targets": max(len(prefixes), int(worst[PREFIX + "prefixes"][0])),
        "peers": peers.head(MOST_NAMES).to_list(),
        "n_peers": len(peers),
        "reasons": reasons,
    }


def _ranked(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    ases = rows[column].explode().drop_nulls().struct.unnest()
    return (
        ases.group_by("asn").agg(pl.col("n").cast(pl.Int64).sum()).sort("n", "asn", descending=[True, False])
    )
