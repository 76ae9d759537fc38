"""Made-up logs for the readers' tests."""

import json
from datetime import UTC, datetime

from tocsin.readers import ReadOptions, read_all

START = 1773480600
START_TIME = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)


def connection(number, **changes):
    record = {
        "ts": START + number + 0.25,
        "uid": f"Cmade{number}",
        "id.orig_h": f"10.0.0.{number % 250 + 1}",
        "id.orig_p": 40000 + number,
        "id.resp_h": "2001:db8::80",
        "id.resp_p": 443,
        "proto": "tcp",
        "service": "ssl",
        "duration": 1.5,
        "orig_bytes": 100 + number,
        "resp_bytes": 2000,
        "conn_state": "SF",
        "local_orig": True,
        "local_resp": False,
        "history": "ShADadFf",
        "orig_pkts": 7,
        "orig_ip_bytes": 464,
        "resp_pkts": 5,
        "resp_ip_bytes": 2260,
    }
    return record | changes


def connections(count, start=0):
    return [connection(number) for number in range(start, start + count)]


def dns_query(number):
    return dict(list(connection(number).items())[:7]) | {"trans_id": 7, "query": "example.org"}


def zeek_row(record):
    def spelt(value):
        return "-" if value is None else "FT"[value] if isinstance(value, bool) else str(value)

    return "\t".join(map(spelt, record.values())) + "\n"


def zeek_log(records, path="conn", close=True):
    """Five header lines, then the rows."""
    fields = "\t".join(records[0])
    header = f"#separator \\x09\n#unset_field\t-\n#path\t{path}\n#open\t2026-03-14\n#fields\t{fields}\n"
    return header + "".join(map(zeek_row, records)) + ("#close\t2026-03-14\n" if close else "")


def json_log(records):
    return "".join(
        json.dumps({k: v for k, v in record.items() if v is not None}) + "\n" for record in records
    )


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_saved(folder, content, name="input", **options):
    """The records of one file, and its report."""
    records, reports = read_all(save(folder / name, content), ReadOptions(**options))
    return records, reports[0]


def tallies(found):
    return {reason: (tally.count, tally.first_line) for reason, tally in found.items()}
