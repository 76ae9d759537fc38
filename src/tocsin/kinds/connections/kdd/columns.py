"""A connection's own columns, joined to those of the traffic before it."""

import polars as pl

from tocsin.core.schema import CONTENT
from tocsin.kinds.connections.encoding import SERVICE, encode
from tocsin.kinds.connections.kdd.names import REJECTIONS, SYN_ERRORS, flag_name, service_name
from tocsin.kinds.connections.kdd.traffic import Traffic
from tocsin.readers.formats.kdd import FEATURES

_RENAMED = {
    "proto": "protocol_type",
    "wrong_fragments": "wrong_fragment",
    "urgent_packets": "urgent",
    "failed_logins": "num_failed_logins",
    "compromised": "num_compromised",
    "file_creations": "num_file_creations",
    "shells": "num_shells",
    "access_files": "num_access_files",
    "outbound_commands": "num_outbound_cmds",
    "hot_login": "is_host_login",
    "guest_login": "is_guest_login",
}
# A traffic column is unknown for a row that lacks the field which it is about.
_NEEDS = {"flag": "error_rate", "service": "srv_", "src_port": "src_port_rate"}


class KddColumns:
    """Turns chunks of connection records, in time order, into KDD's columns and `label`."""

    def __init__(self) -> None:
        self._traffic = Traffic()

    def __call__(self, records: pl.DataFrame) -> pl.DataFrame:
        encoded = encode(records, ()).select("target", "protocol", "port", "outcome")
        rows = records.hstack(encoded).with_columns(
            *(pl.lit(None, dtype).alias(name) for name, dtype in CONTENT.items() if name not in records),
            service=service_name(),
            flag=flag_name(),
            duration=pl.col("duration").floor().cast(pl.Int64, strict=False),
            land=((pl.col("src") == pl.col("dst")) & (pl.col("src_port") == pl.col("dst_port"))).cast(
                pl.UInt32
            ),
            num_root=pl.lit(None, pl.UInt32),
        )
        traffic = self._traffic(
            rows.select(
                pl.col("ts").dt.epoch("us"),
                "target",
                SERVICE,
                "src_port",
                serror=pl.col("flag").is_in(SYN_ERRORS),
                rerror=pl.col("flag").is_in(REJECTIONS),
            )
        )
        for field, part in _NEEDS.items():
            traffic = traffic.with_columns(
                pl.when(rows[field].is_not_null()).then(pl.selectors.contains(part))
            )
        return rows.hstack(traffic).rename(_RENAMED).select(*FEATURES, "label")
