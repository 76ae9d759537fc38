"""The panel on labelled tables: what each member adds, and how their evidence is weighed."""

import numpy as np
import polars as pl
import pytest

import tocsin
from tocsin.core.protocols import Examples
from tocsin.members import MEMBERS
from tocsin.members.contrast import altered
from tocsin.members.fusion import choose_weights
from tocsin.members.panel import Panel

SIZES = {"mail": 10, "web": 100, "backup": 1000}


def traffic(seed, label="normal", n_rows=3000, **changes):
    """Each service has its own size."""
    rng = np.random.default_rng(seed)
    service = rng.choice(list(SIZES), n_rows)
    size = np.array([SIZES[name] for name in service]) * rng.uniform(1, 2, n_rows)
    rows = pl.DataFrame(
        {"service": service, "size": size, "rate": rng.random(n_rows), "errors": rng.random(n_rows)}
    )
    return rows.with_columns(label=pl.lit(label), **changes)


TRAINING = [
    traffic(0),
    traffic(1, "flood", 150, rate=pl.col("rate") + 2),
    traffic(2, "guessing", 150, errors=pl.col("errors") + 2),
]
MISFITS = traffic(3, "misfit", 50, service=pl.lit("mail"), size=pl.lit(1500.0))


@pytest.fixture(scope="module")
def trained():
    return tocsin.train(TRAINING)


def test_common_values_that_never_go_together_are_novel(trained):
    found = tocsin.scan(MISFITS, trained)
    assert found.scores["attack_type"].to_list() == ["novel"] * 50
    assert all(incident.reasons[0].startswith(("has service mail", "has size 1,500")) for incident in found)


def test_a_panel_of_the_forest_alone_misses_them(monkeypatch):
    monkeypatch.setitem(MEMBERS, "auto", Panel.of(Panel.for_rows[0]))
    model = tocsin.train(TRAINING)
    assert list(model.member.members) == ["forest"]
    assert tocsin.scan(MISFITS, model).scores["alert"].mean() < 0.2


def test_a_far_value_is_not_voted_down_even_at_a_strict_rate(trained):
    rows = traffic(4, n_rows=20, rate=pl.lit(-500.0))
    assert (
        tocsin.scan(rows, trained, false_alarm_rate=0.002).scores["attack_type"].to_list() == ["novel"] * 20
    )


def test_a_sure_attack_that_fits_no_one_type_is_novel():
    """Eight types share a sign, and each has one of its own. The last row has only the shared one."""
    rng = np.random.default_rng(0)
    types = np.repeat(np.arange(9), [1000, *[60] * 8])
    signs = np.column_stack([*[types > 0] * 4, types[:, None] == np.arange(1, 9)])
    rows = pl.DataFrame(rng.random(signs.shape) + 2 * signs)
    labelled = rows.with_columns(label=np.array(["normal", *"abcdefgh"])[types])
    two = pl.concat([rows.tail(1), rows.tail(1).with_columns(column_11=0.5)])
    assert "novel" not in tocsin.scan(two, tocsin.train(labelled, method="forest")).scores["attack_type"]
    assert tocsin.scan(two, tocsin.train(labelled)).scores["attack_type"].to_list() == ["h", "novel"]


def test_a_saved_panel_scores_alike(trained, tmp_path):
    trained.save(tmp_path / "model")
    rows = [traffic(6, n_rows=200), MISFITS]
    assert tocsin.scan(rows, tmp_path / "model").scores.equals(tocsin.scan(rows, trained).scores)


@pytest.mark.parametrize(("gap", "weight"), [(30, 1), (5, 0.1)])
def test_a_member_loses_weight_where_its_noise_would_hide_known_attacks(gap, weight):
    types = np.repeat([0, 1], [5000, 500])
    evidence = np.random.default_rng(0).exponential(size=(2, len(types)))
    evidence[0] += gap * types
    tried = Examples(evidence.T, types, np.ones(len(types)), types, types, types >= 0, 0.002)
    assert choose_weights(evidence, tried, np.array([[1, 1], [1, 0.1]])).tolist() == [1, weight]


def test_altered_rows_keep_most_values_and_reach_past_the_range():
    normal = np.random.default_rng(0).integers(50, size=(5000, 20)).astype(np.float32)
    copies = altered(normal, [0], np.random.default_rng(1))
    assert 0.1 < np.mean(copies != normal) < 0.3
    assert (copies[:, 1:].min(axis=0) < 0).all()
    assert (copies[:, 1:].max(axis=0) > 49).all()
    assert set(copies[~np.isnan(copies[:, 0]), 0]) == set(range(50))


def test_few_distinct_rows_with_blank_and_infinite_columns():
    n_normal = 40
    labels = ["normal"] * n_normal + ["odd"] * 12
    values = [1.0] * n_normal + list(range(5, 17))
    rows = pl.DataFrame({"value": values, "blank": np.nan, "huge": np.inf, "label": labels}, strict=False)
    scores = tocsin.scan(rows, tocsin.train(rows)).scores["score"]
    assert scores.is_finite().all()
    assert scores.tail(12).min() > scores.head(n_normal).max()
