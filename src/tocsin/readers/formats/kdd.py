"""KDD'99 and NSL-KDD files: 41 features without a header, then the label, then NSL-KDD's difficulty score."""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.readers.context import FileContext
from tocsin.readers.formats.csv_table import MAX_TITLE_LINES, Header, read_under
from tocsin.readers.formats.delimited import split_quoted
from tocsin.readers.formats.lines import head_lines
from tocsin.readers.problems import ForeignFile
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

_ROW = re.compile(r'(?im)^[" \d.]+([,;\t|])[" ]*(?:tcp|udp|icmp)\b.*')


def recognises(head: bytes) -> bool:
    """A copy with a header is an ordinary table."""
    text = head[:4096].decode(errors="replace").rpartition("\n")[0] or head.decode(errors="replace")
    return "protocol" not in text.casefold() and _layout(text) is not None


def _layout(text: str) -> tuple[str, int] | None:
    """The separator and the number of fields of the first row."""
    for row in _ROW.finditer(text):
        n_fields = len(split_quoted([row[0].rstrip(f"{row[1]} ")], row[1])[0])
        if len(FEATURES) <= n_fields <= len(FEATURES) + 2:
            return row[1], n_fields
    return None


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    if (layout := _layout("\n".join(head_lines(stream, MAX_TITLE_LINES)))) is None:
        raise ForeignFile("not in the format kdd")
    separator, n_fields = layout
    # The difficulty score was made from the labels, so it gets no name, and a column without one is not read.
    names = [*FEATURES, "label", ""][:n_fields]
    for table in read_under(Header(0, separator, names), stream, context):
        yield table.with_columns(pl.col("label").str.strip_suffix(".")) if "label" in table else table
