"""The hosts, services and sizes that episodes are made from: the log's own, and made-up ones beside them.

Every draw goes by position in the log, never by the value of an address, so renaming hosts changes nothing.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tocsin.kinds.connections.encoding import FAILED, LOGIN_PORTS, Outcome, Protocol
from tocsin.kinds.connections.hosts import HOST

Hosts = NDArray[np.void]
Rows = NDArray[np.void]

ROW = np.dtype(
    [
        ("offset", np.float64),  # seconds from the episode's start
        ("source", HOST),
        ("target", HOST),
        ("protocol", np.uint8),
        ("port", np.uint32),
        ("is_reply", np.bool_),
        ("outcome", np.uint8),
        ("seconds", np.float32),
        ("sent", np.float32),
        ("received", np.float32),
        ("session", np.uint32),
    ]
)


class Service(NamedTuple):
    protocol: int
    port: Any  # one port, or one for each row


def rows(offsets: ArrayLike, source: Hosts, target: Hosts, service: Service) -> Rows:
    """Unanswered, empty connections, for the caller to fill in."""
    episode = np.zeros(np.shape(offsets), ROW)
    episode["offset"], episode["source"], episode["target"] = offsets, source, target
    episode["protocol"], episode["port"] = service
    episode["outcome"] = Outcome.SILENT
    return episode


class Stage:
    def __init__(self, real: pl.DataFrame, fields: frozenset[str], n_episodes: int, rng: np.random.Generator):
        self.rng, self.fields = rng, fields
        self._answered = real.filter(~FAILED & ~pl.col("to_group") & ~pl.col("is_reply"))
        if self._answered.is_empty():
            self._answered = real
        self._channels = self._answered.unique(["source", "target", "protocol", "port"], maintain_order=True)
        self._services = self._channels.unique(["protocol", "port"], maintain_order=True)
        self._some_channels = self._channels.filter(pl.int_range(pl.len()).over("protocol", "port") < 10)
        self._logins = self._channels.filter("is_login")
        self.has_logins = not self._logins.is_empty()
        self._hosts = {}
        for end in ("source", "target"):
            hosts = _hosts_of(real.filter(~pl.col("to_group")).unique(end, maintain_order=True), end)
            for inside in (False, True):
                self._hosts[end, inside] = (
                    hosts[hosts["inside"] == inside] if "inside hosts" in fields else hosts
                )
        # A few hosts cannot play in every episode, or none of their own traffic would be left undisturbed.
        self._real_share = float(np.clip(2 * len(self._hosts["source", True]) / n_episodes, 0.25, 0.7))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        """A draw that favours no order of magnitude."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def count(self, low: int, high: int) -> int:
        return int(self.between(low, high + 1))

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def host(self, end: str, inside: bool) -> Hosts:
        """One host: a real one, a newcomer in a real subnet, or a stranger."""
        known = self._hosts[end, inside]
        if not len(known):
            return self.strangers(1, inside)
        host: Hosts = known[self.rng.integers(len(known), size=1)]
        if self.chance(self._real_share if inside else 0.3):
            return host
        return (
            self.neighbours(host, 1, real=False)
            if self.chance(0.9 if inside else 0.3)
            else self.strangers(1, inside)
        )

    def strangers(self, n: int, inside: bool) -> Hosts:
        hosts = np.zeros(n, HOST)
        hosts["key"], hosts["net"] = self.rng.integers(1 << 40, 1 << 63, size=(2, n))
        hosts["inside"] = inside
        return hosts

    def neighbours(self, host: Hosts, n: int, real: bool = True) -> Hosts:
        """`n` hosts in the subnet of `host`, and in made-up ones after it when that is full."""
        inside = bool(host["inside"][0])
        hosts = self.strangers(n, inside)
        subnet = np.arange(n) // 254
        hosts["net"] = np.where(subnet == 0, host["net"], hosts["net"][subnet])
        if real:
            known = self._hosts["target", inside]
            known = known[known["net"] == host["net"]][: min(n, 254)]
            hosts[self.rng.choice(min(n, 254), len(known), replace=False)] = known
        return hosts

    def some_of(self, hosts: Hosts, n: int) -> Hosts:
        chosen: Hosts = hosts[self.rng.integers(len(hosts), size=n)]
        return chosen

    def real_channel(self, login: bool = False, by_service: bool = False) -> tuple[Hosts, Hosts, Service]:
        """With `by_service`, each service is as likely as any other, however many channels it has."""
        pool = self._logins if login else self._some_channels if by_service else self._channels
        row = pool[int(self.rng.integers(len(pool)))]
        return _hosts_of(row, "source"), _hosts_of(row, "target"), Service(row["protocol"][0], row["port"][0])

    def real_service(self) -> Service:
        pool = self.pick(self._channels, self._services)
        row = int(self.rng.integers(len(pool)))
        return Service(pool["protocol"][row], pool["port"][row])

    def web(self) -> Service:
        return Service(Protocol.TCP, self.pick(80, 443, 443))

    def login(self) -> Service:
        return Service(Protocol.TCP, self.pick(*LOGIN_PORTS, 21, 22, 22, 22, 23, 23, 3389))

    def any_port(self, protocol: Protocol = Protocol.TCP) -> Service:
        return Service(protocol, int(self.rng.integers(1, self.pick(1024, 10_000, 10_000, 65_536))))

    def pace(self, n: int, gap: float, jitter: float | None = None) -> NDArray[np.float64]:
        """Offsets about `gap` apart: within `jitter` of it, or else at random."""
        spread = (
            self.rng.exponential(size=n) if jitter is None else self.rng.uniform(1 - jitter, 1 + jitter, n)
        )
        return np.cumsum(gap * spread)

    def machine_pace(self, n: int, fastest: float, slowest: float, longest: float) -> NDArray[np.float64]:
        """A tool's pace, even or random, that ends within about `longest` seconds."""
        gap = self.between(fastest, max(fastest, min(slowest, longest / n)))
        return self.pace(n, gap, self.pick(None, 0.02, self.rng.random()))

    def probe(self, episode: Rows, open_share: float) -> Rows:
        """Make the rows probes: most meet silence or a refusal, and the rest carry next to nothing."""
        n = len(episode)
        is_tcp = episode["protocol"] == Protocol.TCP
        refused = is_tcp & (self.rng.random(n) < self.pick(0, 1, self.rng.random()))
        episode["outcome"] = np.where(refused, Outcome.REFUSED, Outcome.SILENT)
        episode["sent"] = ~is_tcp * self.pick(0, self.count(8, 500))
        episode["seconds"] = self.pick(0, 0, 0, self.between(1, 10))
        is_open = self.rng.random(n) < open_share
        episode["outcome"][is_open] = Outcome.ANSWERED
        episode["received"][is_open] = np.where(is_tcp, self.pick(0, 40), episode["sent"])[is_open]
        return episode

    def talk(self, episode: Rows, sent: float, received: float, seconds: float, spread: float) -> Rows:
        """Make the rows answered, with sizes that vary by about `spread` in their logarithm."""
        episode["outcome"] = Outcome.ANSWERED
        for name, size in (("sent", sent), ("received", received), ("seconds", seconds)):
            episode[name] = size * self.rng.lognormal(0, spread, len(episode))
        return episode

    def talk_as_usual(self, episode: Rows) -> Rows:
        """Make the rows answered, with the sizes of real connections or of plausible ones."""
        if self.chance(0.5):
            sizes = self.between(100, 5000), self.between(200, 200_000), self.between(0.05, 60)
            return self.talk(episode, *sizes, spread=self.between(0.3, 2))
        real = self._channels.select("sent", "received", "seconds")
        sample = real[self.rng.integers(len(real), size=len(episode))]
        episode["outcome"] = Outcome.ANSWERED
        for name in sample.columns:
            episode[name] = sample[name].to_numpy()
        return episode


def _hosts_of(real: pl.DataFrame, end: str) -> Hosts:
    hosts = np.zeros(len(real), HOST)
    for part, column in (("key", end), ("net", f"{end}_net"), ("inside", f"{end}_inside")):
        hosts[part] = real[column].to_numpy()
    return hosts
