from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from readers.samples import START, START_TIME, connection, json_log, tallies

from tocsin.core.errors import InputError
from tocsin.core.schema import ORIGIN
from tocsin.readers import ReadOptions, read_all

TABLE = """\
ts,src,dst,dst_port,duration,src_bytes,label
2026-03-14 09:30:00,10.0.0.1,10.0.0.2,22,1.55,1200,normal
2026-03-14 09:30:01,10.0.0.3,printer,80,0.5,,port scan
"""
HEADER, FIRST, SECOND = TABLE.splitlines(keepends=True)

FORMS = {
    **{f"separator {mark!r}": TABLE.replace(",", mark) for mark in (";", "\t", "|", ", ")},
    "aliases": "Timestamp, Source IP,DEST_IP,Destination Port,Dur,src-bytes,Label\n" + FIRST + SECOND,
    "mark and crlf": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title": "sep=,\nFlows by time, source and target\n\n" + TABLE,
    "empty rows": HEADER + "\n" + FIRST + ",,,,,,\n" + SECOND + "\n\n",
    "repeated header": HEADER + FIRST + HEADER + SECOND,
    "trailing separators": TABLE.replace("\n", ",\n"),
    "trailing separator in the header": TABLE.replace("\n", ",\n", 1),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in TABLE.splitlines()),
    "quotes after spaces": TABLE.replace("port scan", ' "port scan"'),
    "line break in a cell": "note," + HEADER + '"a,\nb",' + FIRST + "c," + SECOND,
    "not utf-8": ("note," + HEADER + "\xe9," + FIRST + "c," + SECOND).encode("cp1252"),
    "decimal commas": TABLE.replace(",", ";").replace("1.55", "1,550").replace("0.5", "0,5"),
    "thousands": TABLE.replace("1200", '"1,200"'),
    "through pandas": TABLE.replace("1200", "1200.0").replace(",,", ",NaN,"),
    "date and time apart": TABLE.replace("ts,", "date,time,").replace("14 ", "14,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(read, form):
    records, report = read(FORMS[form])
    assert records.select("ts", "dst", "dst_port", "duration", "src_bytes", "label", "row").rows() == [
        (START_TIME, "10.0.0.2", 22, 1.55, 1200, "normal", 0),
        (START_TIME.replace(second=1), "printer", 80, 0.5, None, "port scan", 1),
    ]
    assert not report.has_losses


def test_columns_between_spaces(read):
    records, _ = read(f"time   src      dst\n{START} 10.0.0.1 10.0.0.2\n")
    assert records.select("ts", "dst").rows() == [(START_TIME, "10.0.0.2")]


def test_a_stray_quote_costs_only_its_own_row(read):
    records, report = read(HEADER + FIRST.replace("10.0.0.1", '"10.0.0.1') + SECOND * 3)
    assert records.height == 3
    assert tallies(report.skipped) == {"with too few fields": (1, 2)}


def test_chosen_and_ignored_columns(read):
    table = f"when,src,client,server,dport,verdict,label\n{START},sensor,a,b,22,fine,leak\n"
    columns = {"ts": "When", "src": "client", "dst": "server", "label": "verdict"}
    records, _ = read(table, columns=columns, normal=["Fine"], ignore=["dport"])
    assert records.select("src", "dst", "dst_port", "label").row(0) == ("a", "b", None, "normal")
    assert read(table, columns=columns, ignore=["dst_port", "label"])[0]["dst_port", "label"].row(0) == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            "ts,a,b\n1,2,3\n",
            {},
            "no column for src, dst.*'ts', 'a', 'b'.*--column src=NAME --column dst=NAME",
        ),
        (TABLE, {"columns": {"sender": "src"}}, "no such role.*ts, src, dst"),
        (TABLE, {"columns": {"proto": "kind"}}, "--column proto=kind.*'dst_port'"),
        (TABLE, {"ignore": ["colour"]}, "--ignore colour.*'dst_port'"),
        (TABLE, {"input_format": "xml"}, "formats are .*zeek-json"),
        (TABLE, {"time_format": "dd/mm/yyyy"}, "strftime"),
        (HEADER, {}, "no usable rows"),
        ("ts,src,dst," + ",".join(map(str, range(20_000))), {}, "more than 20,000 columns"),
        (TABLE.encode("utf-16"), {}, "UTF-16"),
        (b"PAR1 and no more", {}, "damaged or cut off"),
        (b"\xd4\xc3\xb2\xa1\x02\x00", {}, "cut off"),
        ('[{"ts": 1}]', {}, "a JSON array"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_the_cause(read, table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


@pytest.fixture
def records(read):
    unset = dict.fromkeys(("service", "duration", "history", "local_orig", "label"))
    rows = [
        connection(0, label="C&C, stage 2"),
        connection(1, **unset),
        connection(2, ts=START, label="benign"),
    ]
    return read(json_log(rows))[0]


@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_what_polars_writes_reads_back_equal(records, tmp_path, write):
    getattr(records.drop(*ORIGIN), write)(tmp_path / "out")
    assert read_all(tmp_path / "out")[0].equals(records)


def test_frames_in_memory_come_back_unchanged(records):
    assert read_all(records)[0].equals(records)
    assert read_all(records.to_pandas())[0].equals(records)
    assert read_all([records, records])[0]["file"].to_list() == [0, 0, 0, 1, 1, 1]


def test_a_pandas_frame_with_its_own_types():
    frame = pd.DataFrame(
        {
            "from": pd.Categorical(["010.0.0.1", "10.0.0.2"]),
            "dst": [15169, "printer"],
            "duration": pd.to_timedelta([1.5, None], unit="s"),
            "src_bytes": [1.234, 12.0],
            "label": [True, False],
            7: [[1], {}],
        },
        index=pd.DatetimeIndex(["2026-03-14 10:30"] * 2, name="ts", tz="Europe/Paris"),
    )
    records, (report,) = read_all(frame, ReadOptions(columns={"src": "from"}))
    assert records.select("ts", "src", "dst", "duration", "src_bytes", "label").rows() == [
        (START_TIME, "10.0.0.1", "15169", 1.5, None, "attack"),
        (START_TIME, "10.0.0.2", "printer", None, 12, "normal"),
    ]
    assert list(report.unreadable) == ["src_bytes"]


def test_a_time_without_a_zone_is_utc():
    frame = pl.DataFrame({"ts": [datetime(2026, 3, 14, 9, 30)], "src": ["a"], "dst": ["b"]})
    assert read_all(frame)[0]["ts"].item() == START_TIME


def test_a_json_key_may_first_appear_late(read):
    row = {"time": START, "src_ip": "a", "dest_ip": "b"}
    assert read(json_log([row] * 300 + [row | {"dest_port": 22}]))[0]["dst_port"][-1] == 22
