import numpy as np
import polars as pl
import pytest

import tocsin
from tocsin.core.protocols import UNIDENTIFIED_TYPE, Examples, Fitting
from tocsin.members.mars import MarsMember


def test_the_whole_thesis_from_records_to_an_equation(ordinary_day, attacked_day, tmp_path):
    tocsin.train(ordinary_day, tmp_path / "model", method="mars")
    result = tocsin.evaluate(attacked_day, tmp_path / "model")
    assert result.average_precision > 0.9
    assert {"port_scan", "flood", "sweep"} <= {attack.reported_as for attack in result.attacks}
    shown = tocsin.show(tmp_path / "model")
    assert "log odds of attack = " in shown
    assert "connections" in shown.partition("\nwhere\n")[2]


def test_a_table_names_its_types():
    rng = np.random.default_rng(0)
    label = rng.choice(["normal", "hot", "loud"], 3000, p=[0.9, 0.05, 0.05])
    columns = {name: rng.normal(size=3000) + 6 * (label == name) for name in ("hot", "loud")}
    table = pl.DataFrame(columns | {"label": label})
    result = tocsin.evaluate(table.tail(1000), tocsin.train(table.head(2000), method="mars"))
    assert {(a.attack_type, a.reported_as) for a in result.attacks} == {("hot", "hot"), ("loud", "loud")}


def test_the_equation_names_categories():
    proto = np.resize(["tcp", "udp", "sctp", "tcp", "tcp"], 600)
    table = pl.DataFrame({"proto": proto, "label": np.where(proto == "sctp", "odd", "normal")})
    assert "sctp" in tocsin.show(tocsin.train(table, method="mars"))


@pytest.fixture(scope="module")
def member():
    """Type 1 is rehearsed, and type 2 is a labelled case of it. Types 3 to 6 cannot be told apart."""
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2, 3, 4, 5, 6], [1500, 400, 100, 100, 100, 100, 100]).astype(np.int32)
    features = np.zeros((len(types), 2), np.float32)
    features[:, 0] = rng.random(len(types)) * np.where(types == 1, 4, 0.5) + np.select(
        [types == 1, types == 2], [0.6, 0.55]
    )
    features[types > 2, 0], features[types > 2, 1] = 0, 1
    rows = np.arange(len(types))
    examples = Examples(features, types, np.ones(len(types)), rows, rows % 3, np.isin(types, [0, 2]), 0.01)
    return MarsMember.fit(examples, Fitting([rows >= 0], 6, 1, 0, 1))[0]


def test_the_type_falls_back_to_the_class_and_then_to_unidentified(member):
    explained = member.explain(np.array([[0.8, 0], [4, 0], [0, 1]], np.float32), 1)
    assert explained.types.tolist() == [2, 1, UNIDENTIFIED_TYPE]
    assert explained.drivers[1] == 0
