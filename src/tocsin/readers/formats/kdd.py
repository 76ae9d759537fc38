"""KDD'99 and NSL-KDD files: 41 features without a header, then the label, then NSL-KDD's difficulty score."""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.readers.context import FileContext
from tocsin.readers.formats.csv_table import Header, read_under
from tocsin.readers.formats.lines import head_lines
from tocsin.readers.unpacking import ByteStream

FEATURES = (  # noqa: SIM905
    "duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot "
    "num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations "
    "num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count serror_rate "
    "srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate srv_diff_host_rate "
    "dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate "
    "dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate "
    "dst_host_rerror_rate dst_host_srv_rerror_rate"
).split()

_ROW_START = r'(?i)"?\d+"?([,;\t|]) ?"?(?:tcp|udp|icmp)"?\1'


def recognises(head: bytes) -> bool:
    line = head.lstrip().partition(b"\n")[0].decode(errors="replace")
    start = re.match(_ROW_START, line)
    return start is not None and 40 <= line.count(start[1]) <= 42


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    line = next(line for line in head_lines(stream, 100) if line.strip())
    separator = max(",;\t|", key=line.count)
    # The difficulty score was made from the labels, so it gets no name, and a column without one is not read.
    names = [*FEATURES, "label", ""][: max(line.count(separator) + 1, len(FEATURES))]
    for table in read_under(Header(0, separator, names), stream, context):
        yield table.with_columns(pl.col("label").str.strip_suffix(".")) if "label" in table else table
