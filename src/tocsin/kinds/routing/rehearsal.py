"""Routing episodes, as what they add to a peer's counts. They are rows in a table: nothing is announced."""

from collections.abc import Mapping

from tocsin.core.schema import NORMAL
from tocsin.core.windows import Floats
from tocsin.kinds.routing.intervals import COUNTS
from tocsin.kinds.series.rehearsal import Episode, Scene, between

COLUMNS = sorted([*COUNTS, "turned"])  # announcements whose paths one AS newly entered
_AT = {name: index for index, name in enumerate(COLUMNS)}


def _with_routes(scene: Scene, least: float, times_usual: tuple[float, float], **shares: float) -> Floats:
    """Add a number of routes to each row, of which each count gets its share."""
    usual = scene.usual.means[_AT["announcements"]]
    volume = max(least * between(scene.shared, 1, 10), usual * between(scene.shared, *times_usual))
    routes = (
        volume
        * scene.own.lognormal(0, 0.3)
        * scene.own.lognormal(0, scene.own.uniform(0.1, 0.9), len(scene.values))
    )
    values = scene.values.copy()
    shares["prefixes"] = max(shares.values()) * scene.shared.uniform(0.5, 1)
    for name, share in shares.items():
        values[:, _AT[name]] += scene.own.poisson(routes * share)
    return values


def _with_paths(scene: Scene, values: Floats, longer: Mapping[str, float]) -> Floats:
    """Where many paths changed, their means are known."""
    for name, more in longer.items():
        values[:, _AT[name]] = max(1, scene.usual.means[_AT[name]] + more) * scene.own.lognormal(
            0, 0.05, len(values)
        )
    return values


def _leak(scene: Scene) -> Floats:
    """Routes turn towards one AS: it passes them on, claims them, or cuts them up."""
    changed, style = scene.shared.choice([1, scene.shared.random()]), scene.shared.integers(3)
    shares = {"implicit_withdrawals": changed, "new_routes": 1 - changed}
    if style == 1:
        shares["origin_changes"] = scene.shared.uniform(max(changed, 0.3), 1)
    elif style == 2:
        shares = {"new_routes": 1, "more_specifics": scene.shared.uniform(0.3, 1)}
    values = _with_routes(
        scene, 30, (0.5, 200), announcements=1, turned=scene.shared.uniform(0.6, 1), **shares
    )
    longer = scene.shared.uniform(1, 4) if style == 0 else scene.shared.uniform(-2, 1)
    return _with_paths(scene, values, {"path_length": longer, "edit_distance": scene.shared.uniform(0, 3)})


def _hijack(scene: Scene) -> Floats:
    """So many routes get a new origin that one peer is witness enough."""
    changed = scene.shared.random()
    shares = {
        "implicit_withdrawals": changed,
        "new_routes": 1 - changed,
        "origin_changes": scene.shared.uniform(0.5, 1),
    }
    return _with_routes(scene, 100, (0.5, 200), announcements=1, turned=1, **shares)


def _outage(scene: Scene) -> Floats:
    """Routes go, after a search for other paths."""
    search = between(scene.shared, 0.02, 1.5)
    return _with_routes(
        scene,
        50,
        (2, 100),
        withdrawals=1,
        announcements=search,
        implicit_withdrawals=search,
        turned=search * scene.shared.random() / 4,
    )


def _churn(scene: Scene) -> Floats:
    """Overloaded links come and go, as under a worm."""
    flaps, changes = scene.shared.uniform(0.1, 0.5, 2)
    shares = {
        "flaps": flaps,
        "withdrawals": flaps,
        "implicit_withdrawals": changes,
        "duplicates": 1 - flaps - changes,
    }
    return _with_routes(
        scene, 3, (2, 30), announcements=1, turned=changes * scene.shared.random() / 4, **shares
    )


def _own_trouble(scene: Scene) -> Floats:
    """One peer loses an upstream, or sends its table again."""
    if scene.shared.random() < 0.3:
        return _outage(scene)
    count = scene.shared.choice(["duplicates", "new_routes", "implicit_withdrawals", "flaps"])
    turned = scene.shared.random() * (count == "implicit_withdrawals")
    return _with_routes(scene, 40, (2, 500), announcements=1, turned=turned, **{count: 1})


EPISODES = (
    Episode("leak", _leak, (2, 60), (0.3, 1), share=2.5),
    Episode("leak", _hijack, (1, 30), (0, 1)),
    Episode("outage", _outage, (2, 60), (0.5, 1), share=1.5),
    Episode("churn", _churn, (16, 400), (0.6, 1), share=1.5),
    Episode(NORMAL, _own_trouble, (1, 30), (0, 0), share=2),
    Episode(NORMAL, _churn, (1, 2), (0, 1)),
)
