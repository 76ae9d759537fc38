import re
from datetime import timedelta

import pytest
from readers.samples import (
    START_TIME,
    connection,
    connections,
    dns_query,
    json_log,
    tallies,
    zeek_log,
    zeek_row,
)

from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTIONS, ORIGIN

UNANSWERED = connection(3, service=None, duration=None, orig_bytes=None, resp_bytes=None, conn_state="S0")
RECORDS = [*connections(3), UNANSWERED]
LOG = zeek_log(RECORDS)


def test_each_field_reaches_its_column(read):
    records, report = read(LOG)
    assert list(records.schema.items()) == [*CONNECTIONS.items(), *ORIGIN.items()]
    assert records.row(1) == (
        *(START_TIME + timedelta(seconds=1.25), "10.0.0.2", "2001:db8::80", 40001, 443, "tcp", "ssl", 1.5),
        *("SF", "ShADadFf", 101, 2000, 7, 5, 464, 2260, True, False, "Cmade1", None, 0, 1),
    )
    assert records.select("service", "duration", "src_bytes").row(3) == (None, None, None)
    assert (report.format, report.n_read, report.has_losses) == ("zeek", 4, False)


FORMS = {
    "crlf and a mark": "\ufeff" + LOG.replace("\n", "\r\n"),
    "no last line feed": zeek_log(RECORDS, close=False).rstrip(),
    "blank lines": LOG.replace("\n", "\n\n"),
    "pasted": LOG.replace("\t", "    "),
    "tab stops": LOG.expandtabs(),
    "other separator": LOG.replace("\t", "|").replace("x09", "x7c"),
    "other unset marker": LOG.replace("\t-", "\tnil"),
    "vendor columns": zeek_log([{"sensor": 'edge "north" #2', **record} for record in RECORDS]),
    "pasted vendor columns": zeek_log([{"site": "a b", **r} for r in RECORDS]).replace("\t", "   "),
    "joined": zeek_log(RECORDS[:2]) + zeek_log([{"vlan": 3, **record} for record in RECORDS[2:]]),
    "zeek-cut -m": "\t".join(RECORDS[0]) + "\n" + "".join(map(zeek_row, RECORDS)),
    "json": json_log(RECORDS),
    "json, underscores": json_log(RECORDS).replace("id.", "id_"),
    "json, milliseconds": json_log([record | {"ts": int(record["ts"] * 1000)} for record in RECORDS]),
    "json, iso": json_log([r | {"ts": f"2026-03-14T09:30:0{n}.250000Z"} for n, r in enumerate(RECORDS)]),
    "json, carriage returns": json_log(RECORDS).replace("\n", "\r"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(read, form):
    records, report = read(FORMS[form])
    assert records.equals(read(LOG)[0])
    assert not report.has_losses


def test_damaged_rows_are_counted_and_keep_their_row_numbers(read):
    rows = [zeek_row(record) for record in connections(5, start=1)]
    rows[0] = rows[0][:40] + "\n"
    rows[1] = rows[1].replace("\n", "\textra\n")
    rows[2] = zeek_row(connection(3, **{"id.orig_h": None}))
    rows[3] = zeek_row(connection(4, ts="soon"))
    records, report = read(zeek_log(connections(1), close=False) + "".join(rows) + rows[4][:60])
    assert records["row"].to_list() == [0, 5]
    assert tallies(report.skipped) == {
        "with too few fields": (2, 7),
        "with too many fields": (1, 8),
        "without src": (1, 9),
        "with an unusable ts": (1, 10),
    }
    assert "read 2 rows (zeek), skipped 5" in report.describe()


def test_a_row_short_of_its_last_field_is_not_filled_in(read):
    _, report = read(
        LOG.replace("\t2260\n", "\n").replace("\t464\n", "\t464\t0\n").replace("\t5\n", "\t5\t1\n", 3)
    )
    assert tallies(report.skipped) == {"with too few fields": (1, 9)}


@pytest.mark.parametrize("write", [zeek_log, json_log])
def test_an_unreadable_optional_value_is_reported_and_the_row_kept(read, write):
    records, report = read(write([connection(0), connection(1, orig_bytes="many", **{"id.resp_p": 70000})]))
    assert records.select("src_bytes", "dst_port").rows() == [(100, 443), (None, None)]
    assert {name: tally.example for name, tally in report.unreadable.items()} == {
        "dst_port": "70000",
        "src_bytes": "many",
    }


def test_labels_added_after_spaces(read):
    verdicts = ["Benign   -", "Malicious   C&C", "Malicious   -", "Background   -", "-   -"]
    log = zeek_log([connection(0, **{"parents   label   detailed-label": f"-   {v}"}) for v in verdicts])
    assert read(log)[0]["label"].to_list() == ["normal", "C&C", "attack", None, None]
    assert read(log, normal=["-", "c&c"])[0]["label"].to_list() == [
        "normal",
        "normal",
        "attack",
        None,
        "normal",
    ]


def test_ip_proto_names_what_proto_cannot(read):
    log = zeek_log([connection(0, ip_proto=6), connection(1, proto="unknown_transport", ip_proto=89)])
    assert read(log)[0]["proto"].to_list() == ["tcp", "ospf"]


def test_a_json_field_may_first_appear_late(read):
    records, _ = read(json_log([UNANSWERED] * 500 + connections(1)))
    assert records["service"].to_list() == [None] * 500 + ["ssl"]


def test_a_torn_json_line_is_skipped(read):
    records, report = read(json_log(connections(3))[20:-20])
    assert records["uid"].to_list() == ["Cmade1"]
    assert tallies(report.skipped) == {"with broken JSON": (2, 1)}


@pytest.mark.parametrize(
    "log",
    [
        zeek_log([dns_query(0)], "dns") + zeek_log(connections(2)),
        json_log([*connections(2), dns_query(0)]),
        json_log([{"_path": "dns", **dns_query(0)}, *({"_path": "conn", **r} for r in connections(2))]),
    ],
    ids=["tsv", "json", "json stream"],
)
def test_other_logs_in_the_same_file_are_not_connections(read, log):
    records, report = read(log)
    assert records.height == 2
    assert {reason: tally.count for reason, tally in report.skipped.items()} == {"of other Zeek logs": 1}


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (zeek_log([dns_query(0)], "dns"), "a Zeek dns log"),
        (json_log([{"_path": "dns", **dns_query(0)}]), "a Zeek dns log"),
        (json_log([dns_query(0)]), "without conn's fields"),
        (re.sub("#fields.*\n", "", LOG), "without a #fields line"),
        (zeek_row(connection(0, ts="1773480600.250000", uid="Cmade0000000000")), "without a header"),
    ],
    ids=["tsv", "json stream", "json", "no fields", "no header"],
)
def test_refusals_say_what_the_file_is(read, log, message):
    with pytest.raises(InputError, match=message):
        read(log)


def test_another_log_is_read_when_the_user_insists(read):
    assert read(zeek_log([dns_query(0)], "dns"), input_format="zeek")[0].height == 1
