from collections import Counter

import polars as pl
import pytest

from tocsin.readers import ReadOptions, read_all

ZEEK_FORMS = [
    *("clean.log", "extra-columns.log", "joined.log", "torn.log", "spaces.log"),
    *("epoch.json", "iso.json", "millis.json", "underscores.json"),
]


@pytest.mark.parametrize("name", [*ZEEK_FORMS, "syslog-eve.json", "flowmeter.csv"])
def test_files_as_users_bring_them(real_data, name):
    folder = real_data.parent / "inputs"
    if not folder.is_dir():
        pytest.skip("no sample inputs beside the data sets")
    expected = pl.read_csv(folder / "expected.csv", try_parse_dates=True)
    records, (report,) = read_all(folder / name)
    assert records.select(expected.columns).rows() == expected.rows()
    assert report.n_skipped == {"torn.log": 1, "syslog-eve.json": 2}.get(name, 0)


@pytest.mark.parametrize(
    ("pattern", "n_files"),
    [
        ("formats/zeek", 5),
        ("pcap/with_conn/*/conn.zeek3.log", 23),
        ("iot23", 4),
        ("stratosphere", 2),
        ("darpa98", 7),
    ],
)
def test_nothing_is_lost(real_data, pattern, n_files):
    _, reports = read_all(real_data / pattern)
    assert sum(report.n_read > 0 for report in reports) == n_files
    assert [report.describe() for report in reports if report.has_losses] == []


def test_iot23_labels(real_data):
    labels = Counter(read_all(real_data / "iot23/*34-1*")[0]["label"])
    assert labels == {"C&C": 6706, "DDoS": 14394, "PartOfAHorizontalPortScan": 122, "normal": 1923}
    assert set(read_all(real_data / "iot23/*.csv.gz")[0]["label"]) == {"normal", "C&C"}


def test_a_table_with_its_own_names(real_data):
    columns = {"src": "sAddress", "dst": "rAddress", "label": "NST_M_Label"}
    records, _ = read_all(real_data / "westermo", ReadOptions(columns, normal=["GOOD-SSH"]))
    assert (records.height, Counter(records["label"])["normal"]) == (8533, 4087)


def test_unpadded_microseconds_are_skipped_and_not_misread(real_data):
    records, (report,) = read_all(real_data / "luflow/2020.09.09.zip")
    assert set(records["ts"].dt.year()) == {2020}
    assert list(report.skipped) == ["with an unusable ts"]


@pytest.mark.parametrize(
    "name", ["nfdump/wikipedia.csv", "nfdump/wikipedia.json", "argus/wikipedia.binetflow"]
)
def test_flows_of_a_capture_agree_with_zeek(real_data, name):
    def connections(path):
        records = read_all(real_data / path)[0].filter(
            pl.col("state").is_in(["SF", "S1", "S0"]), pl.col("src_port") != 80
        )
        packets = pl.col("src_packets") + pl.col("dst_packets")
        return sorted(records.select("src", "src_port", "dst", "dst_port", "state", packets).rows())

    assert connections(f"formats/{name}") == connections("pcap/with_conn/wikipedia/conn.zeek3.log")
