"""Rows a second for every text reader, on generated input in a warm process, and Zeek's logs beside ZAT."""

import argparse
import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from peers import print_table
from zat.log_to_dataframe import LogToDataFrame

import tocsin
from tocsin.readers.formats.kdd import FEATURES

ZEEK_TYPES = {
    **{"ts": "time", "uid": "string", "id.orig_h": "addr", "id.orig_p": "port", "id.resp_h": "addr"},
    **{"id.resp_p": "port", "proto": "enum", "service": "string", "duration": "interval"},
    **{"orig_bytes": "count", "resp_bytes": "count", "conn_state": "string", "local_orig": "bool"},
    **{"local_resp": "bool", "missed_bytes": "count", "history": "string", "orig_pkts": "count"},
    **{"orig_ip_bytes": "count", "resp_pkts": "count", "resp_ip_bytes": "count"},
    "tunnel_parents": "set[string]",
}
ZEEK_HEADER = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n#open\t2026\n"
    + "\t".join(["#fields", *ZEEK_TYPES])
    + "\n"
    + "\t".join(["#types", *ZEEK_TYPES.values()])
    + "\n"
)
NFDUMP_HEADER = (
    "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt,in,out,sas,das,smk,dmk,dtos,dir,nh,nhb,svln,dvln,"
    "ismc,odmc,idmc,osmc," + "".join(f"mpls{n}," for n in range(1, 11)) + "cl,sl,al,ra,eng,exid,tr\n"
)
FLOWMETER_HEADER = (
    "Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, Flow Duration, "
    "Total Fwd Packets, Total Backward Packets,Total Length of Fwd Packets, Total Length of Bwd Packets,"
    + "".join(f" Statistic {n}," for n in range(72))
    + " Label\n"
)

# Each format's header and row. In a row, <name> stands for a column of `make_rows`, and <%...> for the time.
FORMS = {
    "zeek": (
        ZEEK_HEADER,
        "<%s%.6f> Cx<id> <src> <sport> <dst> <dport> tcp ssl <seconds> <bytes> <bytes> SF T F 0 ShADadFf "
        "<packets> <bytes> <packets> <bytes> -".replace(" ", "\t"),
    ),
    "zeek-json": (
        "",
        '{"ts":<%s%.6f>,"uid":"Cx<id>","id.orig_h":"<src>","id.orig_p":<sport>,"id.resp_h":"<dst>",'
        '"id.resp_p":<dport>,"proto":"tcp","service":"ssl","duration":<seconds>,"orig_bytes":<bytes>,'
        '"resp_bytes":<bytes>,"conn_state":"SF","missed_bytes":0,"history":"ShADadFf","orig_pkts":<packets>,'
        '"orig_ip_bytes":<bytes>,"resp_pkts":<packets>,"resp_ip_bytes":<bytes>}',
    ),
    "suricata": (
        "",
        '{"timestamp":"<%FT%T%.6f>+0000","flow_id":<id>,"event_type":"flow","src_ip":"<src>",'
        '"src_port":<sport>,"dest_ip":"<dst>","dest_port":<dport>,"proto":"TCP","app_proto":"tls","flow":{'
        '"pkts_toserver":<packets>,"pkts_toclient":<packets>,"bytes_toserver":<bytes>,'
        '"bytes_toclient":<bytes>,"start":"<%FT%T%.6f>+0000","end":"<%FT%T%.6f>+0000","age":0,"state":"closed","reason":"timeout"},'
        '"tcp":{"tcp_flags":"1b","tcp_flags_ts":"1b","tcp_flags_tc":"1b","state":"closed"}}',
    ),
    "nfdump": (
        NFDUMP_HEADER,
        "<%F %T>,<%F %T>,<seconds>,<from>,<to>,<from_port>,<to_port>,TCP,...AP.SF,0,0,<packets>,<bytes>,"
        + "0," * 10
        + "0.0.0.0,0.0.0.0,0,0,"
        + "00:00:00:00:00:00," * 4
        + "0-0-0," * 10
        + "    0.000,    0.000,    0.000,0.0.0.0,17/1,0,<%F %T%.3f>",
    ),
    "nfdump-json": (
        "[\n",
        '{\n\t"type" : "FLOW",\n\t"sampled" : 0,\n\t"first" : "<%FT%T%.3f>",\n\t"last" : "<%FT%T%.3f>",\n'
        '\t"received" : "<%FT%T%.3f>",\n\t"in_packets" : <packets>,\n\t"in_bytes" : <bytes>,\n'
        '\t"proto" : 6,\n\t"tcp_flags" : "...AP.SF",\n\t"src_port" : <from_port>,\n'
        '\t"dst_port" : <to_port>,\n\t"src_tos" : 0,\n\t"src4_addr" : "<from>",\n\t"dst4_addr" : "<to>"\n},',
    ),
    "argus": (
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,"
        "sTos,dTos,TotPkts,TotBytes,SrcBytes,Label\n",
        "<%Y/%m/%d %T%.6f>,<seconds>,tcp,<src>,<sport>,   ->,<dst>,<dport>,FSPA_FSPA,0,0,<packets>,<bytes>0,"
        "<bytes>,flow=Background-TCP-Established",
    ),
    "aws-vpc": (
        "",
        "2 123456789010 eni-0a1b2c3d4e5f60718 <from> <to> <from_port> <to_port> 6 <packets> <bytes> "
        "<%s> <%s> ACCEPT OK",
    ),
    "cicflowmeter": (
        FLOWMETER_HEADER,
        "<src>-<dst>-<sport>-<dport>-6,<src>,<sport>,<dst>,<dport>,6,<%d/%m/%Y %T>,<bytes>,"
        "<packets>,<packets>,<bytes>,<bytes>," + "<seconds>,0,0," * 24 + "BENIGN",
    ),
    "darpa": ("", "<n> <%m/%d/%Y %T> 00:00:01 http <sport> <dport> <src> <dst> 0 -"),
    "csv": (
        "time,src_ip,src_port,dst_ip,dst_port,protocol,duration,src_bytes,dst_bytes\n",
        "<%FT%T%.6f>Z,<src>,<sport>,<dst>,<dport>,tcp,<seconds>,<bytes>,<bytes>",
    ),
    "jsonl": (
        "",
        '{"time":"<%FT%T%.6f>Z","src_ip":"<src>","src_port":<sport>,"dst_ip":"<dst>","dst_port":<dport>,'
        '"protocol":"tcp","duration":<seconds>,"src_bytes":<bytes>,"dst_bytes":<bytes>}',
    ),
    "kdd": ("", "0,tcp,http,SF,<bytes>,<bytes>," + "0," * (len(FEATURES) - 8) + "<packets>,0.05,normal."),
    "strace": ("", '<process> <%s%.6f> read(3, "text"..., <bytes>) = <bytes>'),
    "call-pairs": ("", "<process> <packets>"),
    "call-trace": ("", "<packets>"),
    "access-log": (
        "",
        '<src> - - [<%d/%b/%Y:%T> +0000] "GET /page/<packets> HTTP/1.1" 200 <bytes> "-" "Mozilla/5.0 (X11)"',
    ),
}
MOST_CALLS_IN_A_TRACE = 250_000  # it is one line, and a line's length is limited


def make_rows(n_rows: int) -> pl.DataFrame:
    """5,000 clients and 20,000 servers. As one-way flows, each odd row answers the one above."""
    random = np.random.default_rng(0)

    def addresses(prefix: str, count: int) -> pl.Series:
        names = pl.Series([f"{prefix}.{n // 250}.{n % 250 + 1}" for n in range(count)])
        return names.gather(random.integers(count, size=n_rows))

    rows = pl.DataFrame(
        {
            "n": np.arange(n_rows),
            "id": random.integers(10**15, 10**16, n_rows),
            "time": 1_773_480_600_000_000 + random.integers(20_000, size=n_rows).cumsum(),
            "src": addresses("10.0", 5_000),
            "dst": addresses("198.18", 20_000),
            "sport": random.integers(32_768, 61_000, n_rows),
            "dport": random.choice([22, 80, 443], n_rows),
            "seconds": random.exponential(2, n_rows).round(3),
            "packets": random.integers(2, 50, n_rows),
            "bytes": random.integers(3_000, 70_000, n_rows),
        }
    )
    ends = {
        "from": ("src", "dst"),
        "to": ("dst", "src"),
        "from_port": ("sport", "dport"),
        "to_port": ("dport", "sport"),
    }
    return rows.with_columns(
        pl.col("time").cast(pl.Datetime("us")),
        process=pl.col("n") // 500 + 100,
        **{
            name: pl.when(pl.col("n") % 2 == 0).then(own).otherwise(pl.col(other).shift())
            for name, (own, other) in ends.items()
        },
    )


def write(form: str, rows: pl.DataFrame, path: Path) -> int:
    header, template = FORMS[form]
    first, *others = template.split("<")
    parts = [pl.lit(first)]
    for other in others:
        name, _, text = other.partition(">")
        parts += [pl.col("time").dt.to_string(name) if name[0] == "%" else pl.col(name), pl.lit(text)]
    ending = "\n"
    if form == "call-trace":
        rows, ending = rows.head(MOST_CALLS_IN_A_TRACE), " "
    with path.open("wb") as file:
        file.write(header.encode())
        lines = rows.select(pl.concat_str(parts))
        lines.write_csv(file, include_header=False, quote_style="never", line_terminator=ending)
    return len(rows)


def median_seconds(calls: list[Callable[[], object]], repeats: int) -> list[float]:
    """The calls take turns, so that other work on the machine slows them alike. The first turn warms up."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, taken in zip(calls, seconds, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in seconds]


def measure(form: str, rows: pl.DataFrame, path: Path, repeats: int) -> str:
    n_rows = write(form, rows, path)
    n_records = n_rows // 2 if "<from>" in FORMS[form][1] else n_rows

    def read() -> None:
        # Chance gives a few of a million connections the same ports and hosts.
        if not 0.999 * n_records <= len(tocsin.read(path)) <= n_records:
            raise RuntimeError(f"{form} was misread")

    peers = [partial(LogToDataFrame().create_dataframe, str(path))] if form == "zeek" else []
    ours, *theirs = median_seconds([read, *peers], repeats)
    beside = "".join(f" ({zat / ours:.1f}x ZAT's {round(n_rows / zat, -3):,.0f})" for zat in theirs)
    return f"{round(n_rows / ours, -3):,.0f}{beside}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS))
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("tocsin").setLevel(logging.WARNING)
    sizes = [make_rows(n_rows) for n_rows in arguments.rows]
    with tempfile.TemporaryDirectory() as folder:
        table = [
            [f"`{form}`", *(measure(form, rows, Path(folder, "input"), arguments.repeats) for rows in sizes)]
            for form in arguments.forms
        ]
    print_table(["Format", *(f"{n_rows:,} rows" for n_rows in arguments.rows)], table)
