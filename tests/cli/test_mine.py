import json

import numpy as np
import polars as pl
import pytest
from traffic import connections

import tocsin
from tocsin import cli
from tocsin.patterns import count_pattern, mine


def calls(seed, planted=()):
    rng = np.random.default_rng(seed)
    rows = [(key, event) for key in range(40) for event in (*rng.choice(list("abcdefgh"), 60), *planted)]
    return pl.DataFrame(rows, ["key", "event"], orient="row")


def printed(capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as ended:
        cli.run(["mine", *map(str, arguments)])
    assert ended.value.code == status
    return capsys.readouterr()


def test_a_planted_sequence_comes_first_and_noise_gives_nothing(capsys, tmp_path):
    calls(0).write_csv(tmp_path / "normal.csv")
    calls(1, "hgfed").write_csv(tmp_path / "today.csv")
    assert printed(capsys, tmp_path / "normal.csv").out.startswith("No unexpected pattern in 2,400 records")
    for more in ([], ["--against", tmp_path / "normal.csv"]):
        best = json.loads(
            printed(capsys, tmp_path / "today.csv", "--format", "jsonl", *more).out.splitlines()[0]
        )
        assert best["pattern"] in "h next g next f next e next d"
        assert best["count"] >= 40


def test_a_written_pattern_is_counted_within_each_source():
    rows = pl.concat(
        [
            connections([0, 2], "10.0.0.1", "10.0.0.9", 22, "REJ"),
            connections([1, 3], ["10.0.0.2", "10.0.0.1"], "10.0.0.9", 22),
        ]
    )
    pattern = "port=22/tcp and outcome=refused next outcome=answered"
    assert [tocsin.mine(rows, patterns=pattern, key=key).findings[0].count for key in (None, [])] == [1, 2]


def test_a_bad_pattern_or_column_is_named(capsys, tmp_path):
    calls(0).write_csv(tmp_path / "calls.csv")
    assert "character" in printed(capsys, tmp_path / "calls.csv", "--pattern", "a next next", status=2).err
    assert printed(capsys, tmp_path / "calls.csv", "--pattern", "a next", status=2).err.endswith(
        "\n  a next\n        ^\n"
    )
    assert "No record has event=z" in printed(capsys, tmp_path / "calls.csv", "--pattern", "z").err
    assert "no column 'size'" in printed(capsys, tmp_path / "calls.csv", "--field", "size", status=2).err


def test_a_table_is_mined_row_by_row_with_numbers_as_deviations():
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green", "blue"], 3000, p=[0.03, 0.5, 0.47])
    table = pl.DataFrame({"colour": colour, "size": rng.normal(size=3000) + 30 * (colour == "red")})
    assert tocsin.mine(table).to_dicts()[0]["english"] == "colour is red and size is extremely high"
    with pytest.raises(tocsin.InputError, match="standard deviations"):
        tocsin.mine(table, patterns="size=30")


def test_whole_numbers_are_the_same_events_as_floats():
    ports = pl.DataFrame({"port": [80, 22, 443] * 40})
    assert not mine(ports.cast(pl.Float64), against=ports)
    assert count_pattern("port=80", ports.cast(pl.Float64)).count == 40


def test_incidents_quote_the_patterns_that_the_model_mined(model, found):
    assert {feature.set for feature in model.kind.patterns.features} == {"S1", "S2", "S3"}
    quoted = [i for i in found if f"rows follow a pattern typical of {i.attack_type}: " in i.reasons[-1]]
    assert len(quoted) >= 3
