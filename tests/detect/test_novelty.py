"""What no one has labelled or rehearsed."""

import numpy as np
import polars as pl
import pytest
from traffic import connections, incident_of

import tocsin
from tocsin.core.protocols import FLAG_SCORE
from tocsin.kinds.connections.office import simulate_office
from tocsin.members.rarity import Rarity


@pytest.fixture(scope="module")
def with_tunnel():
    """A few long sessions, in a protocol that the office never uses."""
    sizes = {"src_bytes": 3_000_000, "dst_bytes": 4_000_000, "duration": 2500.0}
    tunnel = connections(
        [9000, 14_000, 30_000, 33_000], "10.1.1.24", "203.0.113.9", None, proto="gre", **sizes
    )
    return [simulate_office(first_day=1, workstations=12, seed=5), tunnel]


def test_the_default_detector_reports_what_the_forest_alone_misses(ordinary_day, model, with_tunnel):
    incident = incident_of(tocsin.scan(with_tunnel, model), "10.1.1.24")
    assert (incident.attack_type, incident.priority, incident.records) == ("novel", "review", 4)
    assert incident.reasons[1].startswith("unlike normal traffic here")
    forest = tocsin.train(ordinary_day, labels=False, method="forest")
    assert not any("203.0.113.9" in incident.targets for incident in tocsin.scan(with_tunnel, forest))


@pytest.mark.parametrize("method", ["immune", "cspra-id"])
def test_one_class_methods_find_loud_attacks_within_the_budget(ordinary_day, attacked_day, method, tmp_path):
    tocsin.train(ordinary_day, tmp_path / "model", labels=False, method=method)
    result = tocsin.evaluate(attacked_day, tmp_path / "model")
    assert {"port_scan", "flood"} <= {attack.attack_type for attack in result.attacks if attack.found}
    assert result.false_incidents_per_day <= 10


def test_every_feature_has_words(model):
    assert not set(model.kind.feature_names) & set(model.kind.feature_words)


def readings(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    level = rng.lognormal(size=n_rows)
    columns = {"level": level, "flow": rng.normal(size=n_rows), "valve": rng.choice(["open", "shut"], n_rows)}
    return pl.DataFrame(columns)


ODD_ROW = pl.DataFrame({"level": [1.0], "flow": [40.0], "valve": ["open"]})


def test_a_table_without_labels_is_learnt_by_the_immune_ensemble():
    model = tocsin.train(readings(0))
    found = tocsin.scan([ODD_ROW, readings(1)], model, false_alarm_rate=0.02)
    assert model.method == "immune"
    assert (found.incidents[0].id, found.incidents[0].attack_type) == ("0-0", "novel")
    assert found.incidents[0].reasons[0].startswith("has flow 40; normal rows rarely have more than")
    assert 0.005 < len(found) / found.n_rows < 0.035


def test_a_table_without_a_model_is_judged_against_itself():
    found = tocsin.scan(pl.concat([readings(0, 999), ODD_ROW]))
    assert (len(found), found.incidents[0].row, found.has_baseline) == (10, 999, False)


def test_a_labelled_table_gets_both_members():
    known = readings(1, 100).with_columns(pl.col("level") * 1000, label=pl.lit("surge"))
    model = tocsin.train([readings(0).with_columns(label=pl.lit("normal")), known])
    types = tocsin.scan([ODD_ROW, known.sort("level").tail(1)], model).scores["attack_type"]
    assert types.to_list() == ["novel", "surge"]


def test_connections_under_unknown_names_are_not_taken_for_a_table():
    rows = connections(range(9), "10.0.0.1", "10.0.0.2", 80).select(when="ts", client="src", server="dst")
    with pytest.raises(tocsin.InputError, match="'client' and 'server' hold addresses"):
        tocsin.scan(rows)


@pytest.mark.parametrize("seed", range(5))
def test_rarity_rises_and_flags_about_as_many_groups_as_asked(seed):
    rng = np.random.default_rng(seed)
    raw, groups = rng.exponential(size=20_000).astype(np.float32), rng.integers(2000, size=20_000)
    rarity = Rarity.fit(raw, groups, n_odd=10)
    assert 8 <= len(set(groups[rarity(raw) > FLAG_SCORE])) <= 11
    scores = rarity(np.array([0, 1, 5, 8, 20, 1e3], np.float32))
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] < 1


def test_rarity_of_rows_that_are_all_alike_flags_only_others():
    rarity = Rarity.fit(np.zeros(50, np.float32), np.arange(50), n_odd=1)
    alike, other = rarity(np.array([0, 1], np.float32))
    assert alike < FLAG_SCORE < other


def test_a_changed_network_cannot_fill_the_list_with_novelties(model, with_tunnel):
    quiet, tunnel = with_tunnel
    tunnels = [
        tunnel.with_columns(src=pl.lit(f"10.1.1.2{n}"), dst=pl.lit(f"203.0.11{n}.9")) for n in range(8)
    ]
    found = tocsin.scan([quiet, *tunnels], model, budget=3)
    assert sum(incident.attack_type == "novel" for incident in found) == 5
    assert found.background[-1].startswith("Left out for the budget: ")
