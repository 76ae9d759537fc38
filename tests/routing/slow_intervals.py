"""The counts of each peer and interval, with dicts. It knows nothing of gaps, and is told of resets."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network

from tocsin.kinds.routing.intervals import COUNTS


@dataclass
class Route:
    minute: int
    path: str | None = None
    former: str | None = None
    is_withdrawn: bool = False


def hops(path):
    """0 stands for a set of several."""
    return tuple(0 if "," in word else int(word.strip("{}")) for word in path.split())


def origin_of(path):
    return hops(path)[-1] if path else 0


@cache
def edit_distance(a, b):
    if not a or not b:
        return len(a) + len(b)
    swapped = edit_distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(swapped, edit_distance(a[1:], b) + 1, edit_distance(a, b[1:]) + 1)


def differ(a, b):
    return bool(a and b and a != b)


def describe(updates, horizon):
    """Give each update with what it changes."""
    routes, owners = {}, {}
    for update in updates.iter_rows(named=True):
        if update["kind"] == "state":
            yield update
            continue
        minute, path, network = (
            update["ts"].timestamp() // 60,
            update["as_path"],
            ip_network(update["prefix"]),
        )
        oldest, key = minute - horizon // 60, (update["peer"], network)
        old = routes[key] if key in routes and routes[key].minute >= oldest else None
        route = routes[key] = Route(minute, old and old.path, old and old.former)
        wider = [network.supernet(new_prefix=n) for n in range(network.prefixlen, 0, -1)] or [network]
        known = {net: owners[net][1] for net in wider if net in owners and owners[net][0] >= oldest}
        old_origin = known.pop(network, 0)
        if route.path is not None:
            old_origin = origin_of(route.path)
        if update["kind"] == "withdraw":
            route.is_withdrawn = True
            yield update | {"withdrawals": 1, "moved": old_origin}
            continue
        origin, old_path, route.path = origin_of(path), route.path, path
        owners[network] = minute, origin
        if update["kind"] == "table":
            route.former = None
            continue
        is_live, is_changed = bool(old and not old.is_withdrawn), old_path not in (None, path)
        is_restored = is_changed and path == route.former
        facts = {
            "announcements": 1,
            "length": len(hops(path)),
            "new_routes": not old,
            "duplicates": is_live and not is_changed,
            "implicit_withdrawals": is_live and is_changed,
            "flaps": bool(old and old.is_withdrawn),
            "origin_changes": differ(origin, old_origin),
            "more_specifics": bool(not old and known),
        }
        if is_changed or facts["origin_changes"]:
            facts["moved"] = origin
        if is_changed:
            route.former = None if is_restored else old_path
            facts["distance"] = edit_distance(hops(old_path), hops(path))
        is_under_another = facts["more_specifics"] and differ(origin, next(iter(known.values())))
        if (facts["origin_changes"] or is_under_another) and not is_restored:
            facts["candidates"], facts["usurps"] = [origin], True
        elif is_changed and not is_restored:
            inserted = (asn for asn in reversed(hops(path)) if asn and asn not in hops(old_path))
            facts["candidates"] = list(dict.fromkeys(inserted))
        yield update | facts


def mean(values):
    return sum(values) / len(values) if values else math.nan


def top(votes):
    return [{"asn": asn, "n": n} for asn, n in Counter(filter(None, votes)).most_common(3)]


def summarise(updates, is_reset):
    updates = [update for update in updates if update["kind"] != "state"]
    counted = [update for update in updates if "moved" in update or not is_reset]
    common = Counter(asn for one in counted if "usurps" not in one for asn in one.get("candidates", ()))

    def blame(candidates):
        most = max((common[asn] for asn in candidates), default=0)
        return next((asn for asn in candidates if common[asn] >= 0.9 * most), None)

    blamed = [blame(update.get("candidates", ())) for update in counted]
    suspects, prefixes = top(blamed), Counter(update["prefix"] for update in counted)
    theirs = {
        one["prefix"] for one, asn in zip(counted, blamed, strict=True) if asn and asn == suspects[0]["asn"]
    }
    return {name: sum(update.get(name, 0) for update in counted) for name in COUNTS} | {
        "prefixes": len(prefixes),
        "path_length": mean([update["length"] for update in counted if "length" in update]),
        "edit_distance": mean([update["distance"] for update in counted if "distance" in update]),
        "n_updates": len(updates),
        "suspects": suspects,
        "origins": top(update.get("moved") for update in counted),
        "examples": sorted(prefixes, key=lambda prefix: (prefix not in theirs, -prefixes[prefix]))[:3],
    }


def slow_intervals(updates, resets, seconds, horizon):
    """A summary for each (start in seconds, peer) that has updates. `resets` holds such keys too."""
    cells = defaultdict(list)
    for update in describe(updates, horizon):
        cells[int(update["ts"].timestamp()) // seconds * seconds, update["peer"]].append(update)
    return {key: summarise(cell, key in resets) for key, cell in cells.items()}
