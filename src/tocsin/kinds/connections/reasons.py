"""Why an incident was reported, in words and figures that can be checked against the log."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.incident import ACT, NOVEL
from tocsin.core.keys import combine
from tocsin.core.protocols import Features
from tocsin.core.words import counted, lasting, listed, sized
from tocsin.kinds.connections.baseline import Baseline
from tocsin.kinds.connections.content import content_reason
from tocsin.kinds.connections.feature_words import describe_feature, name_feature
from tocsin.kinds.connections.traits import TRAITS, rare_trait

Facts = Mapping[str, Any]

_RARELY = " here rarely "


@dataclass(frozen=True)
class Yardstick:
    """What is normal on this network, to set an incident against."""

    feature_names: Sequence[str]
    norms: Features | None
    baseline: Baseline
    pattern_followed: Callable[[pl.DataFrame, str], str | None]  # by rows of an attack type, in words
    habits: pl.DataFrame

    def usual(self, feature: str) -> tuple[float, float]:
        if self.norms is None:
            return -math.inf, math.inf
        low, high = self.norms[:, self.feature_names.index(feature)]
        return float(low), float(high)

    def contrast(
        self, figure: float, feature: str, words: str, show: Callable[[float], str] | None = None
    ) -> str:
        """A clause that gives the feature's norm, if `figure` is well above it."""
        norm = max(self.usual(feature)[1], 1)
        if figure < 1.5 * norm:
            return ""
        return "; " + words.format(show(norm) if show else f"{math.ceil(norm):,}")

    def knows(self, sort: str, *parts: int) -> bool:
        key = combine(*(np.array([part], np.uint64) for part in parts))
        return bool(self.baseline.users(sort, key, np.zeros(1, np.int64))[0])


def give_reasons(facts: Facts, rows: pl.DataFrame, yardstick: Yardstick) -> list[str]:
    """What was done, how it went, what is new about it, and what else the score rests on."""
    deed = _deed(facts, yardstick)
    driver = None if _RARELY in deed else _driver(facts, yardstick)  # one comparison is enough
    reasons = [
        deed,
        _outcome(facts),
        content_reason(facts),
        _novelty(facts, yardstick),
        driver,
        yardstick.pattern_followed(rows, facts["attack_type"]),
    ]
    if facts["attack_type"] == NOVEL:
        reasons.insert(1, "unlike normal traffic here" + _oddity(facts, yardstick, is_quoted=bool(driver)))
    if facts["is_habit"] and facts["priority"] != ACT:
        reasons.append("ranked lower because the baseline did the same on day after day")
    return [reason for reason in reasons if reason]


def _oddity(facts: Facts, yardstick: Yardstick, is_quoted: bool) -> str:
    drivers = {yardstick.feature_names[driver["driver"]]: driver for driver in facts["drivers"]}
    for name, driver in drivers.items():
        if name in TRAITS and driver["low"] == driver["high"]:
            return (
                f": {rare_trait(name, int(driver['low']), driver['source_inside'], driver['target_inside'])}"
            )
    return "" if is_quoted else f", above all in {'; '.join(dict.fromkeys(map(name_feature, drivers)))}"


def _deed(facts: Facts, yardstick: Yardstick) -> str:
    n, span = facts["n"], lasting(facts["seconds"])
    targets = _few(facts["targets"], facts["n_targets"], "host")
    on = f" on {_few(facts['services'], facts['n_named_services'], 'port')}" if facts["services"] else ""
    on = " by ping" if facts["services"] == ["ping"] else on
    connections = f"{counted(n, 'connection')} to {targets}{on}" + (f" in {span}" if n > 1 else "")
    match facts["shape"]:
        case "port_scan":
            usual = yardstick.contrast(
                facts["most_services"], "pair_services_3h", "sources here rarely try more than {}"
            )
            return f"tried {counted(facts['n_services'], 'port')} on {targets} in {span}{usual}"
        case "sweep" | "worm":
            usual = yardstick.contrast(
                facts["most_neighbours"],
                "subnet_service_targets_3h",
                "sources here rarely try more than {} in a subnet",
            ) or yardstick.contrast(
                facts["n_targets"], "source_service_targets_3h", "sources here rarely try more than {} in 3 h"
            )
            spread = ", and hosts that it reached went on to do the same" if facts["spreads"] else ""
            return f"tried {counted(facts['n_targets'], 'host')}{on} in {span}{spread}{usual}"
        case "flood":
            peak = f", up to {facts['peak_rows']:,} a minute" if facts["peak_rows"] < n else ""
            usual = yardstick.contrast(
                facts["peak_rows"], "target_service_rows_1m", "services here rarely get more than {} a minute"
            )
            return f"made {connections}{peak}{usual}"
        case "password_guessing":
            usual = yardstick.contrast(n, "channel_rows_3h", "clients here rarely make more than {} in 3 h")
            return f"made {connections}, as if trying passwords{usual}"
        case "beacon":
            pace = f", typically {lasting(facts['gap'])} apart"
            return f"called {targets}{on} {n:,} times in {span}{pace}"
        case "upload":
            usual = yardstick.contrast(
                facts["sent"], "channel_sent_3h", "clients here rarely send more than {} in 3 h", sized
            )
            return f"sent {sized(facts['sent'])} and got {sized(facts['received'])} in {connections}{usual}"
    return f"made {connections}"


def _few(names: Sequence[str], total: int, noun: str) -> str:
    return listed(names, total) if total <= 2 else counted(total, noun)


def _outcome(facts: Facts) -> str | None:
    n, n_answered = facts["n"], facts["n_answered"]
    if not facts["has_outcomes"]:
        return None
    if n_answered == n:
        volume = f"{sized(facts['sent'])} sent and {sized(facts['received'])} received"
        has_news = facts["sent"] + facts["received"] and facts["shape"] != "upload"
        return f"{'all were' if n > 1 else 'it was'} answered, with {volume}" if has_news else None
    counts = {
        "got no answer": facts["n_failed"] - facts["n_refused"],
        "refused": facts["n_refused"],
        "seen only in part": n - n_answered - facts["n_failed"],
        "answered": n_answered,
    }
    tally = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    part = {"port_scan": "services", "sweep": "targets", "worm": "targets"}.get(facts["shape"])
    if part and (names := facts[f"answering_{part}"]):
        return f"{tally} ({listed(names[:5], facts[f'n_named_answering_{part}'])})"
    return tally


def _novelty(facts: Facts, yardstick: Yardstick) -> str | None:
    if facts["is_habit"] or not len(yardstick.baseline.arrays["source_keys"]):
        return None
    first = facts["first_alert"]
    if facts["n_services"] == 1 and facts["services"] and not yardstick.knows("service", first["service"]):
        return f"{facts['services'][0]} is not among the baseline's usual services"
    if facts["n_sources"] == 1 and not yardstick.knows("source", first["source"]):
        return f"{first['src']} is not among the baseline's usual sources"
    if facts["n_targets"] == 1 and not yardstick.knows("target", first["target"]):
        return f"{first['dst']} is not among the baseline's usual targets"
    if facts["n_sources"] == facts["n_targets"] == 1 and not yardstick.knows(
        "pair", first["source"], first["target"]
    ):
        return "the two hosts are not among the baseline's usual pairs"
    return None


def _driver(facts: Facts, yardstick: Yardstick) -> str | None:
    """The feature that most often raised the score most, if it lies outside its norm."""
    for driver in facts["drivers"] or ():
        feature = yardstick.feature_names[driver["driver"]]
        low, high = yardstick.usual(feature)
        if driver["high"] > high and (words := describe_feature(feature, driver["high"], "more", high)):
            return words
        if driver["low"] < low and (words := describe_feature(feature, driver["low"], "less", low)):
            return words
    return None
