"""A connection's own columns, joined to those of the traffic before it."""

import polars as pl

from tocsin.core.schema import CONTENT, SESSION_COUNTS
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
        self.empty = [name for name in FEATURES if name != "num_root"]  # so far; that one always is

    def __call__(self, records: pl.DataFrame) -> pl.DataFrame:
        encoded = encode(records, ()).select("target", "protocol", "port", "outcome")
        absent = [pl.lit(None, dtype).alias(name) for name, dtype in CONTENT.items() if name not in records]
        rows = records.hstack(encoded).with_columns(absent).with_columns(_implied_values())
        rows = rows.with_columns(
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
        rows = rows.hstack(traffic).rename(_RENAMED)
        self.empty = [name for name in self.empty if not rows[name].count()]
        return rows.select(*FEATURES, "label")


def _implied_values() -> list[pl.Expr]:
    """KDD has no blanks, so fill in those whose value the rest of the record gives."""
    is_lone_packet = pl.col("src_packets") + pl.col("dst_packets") == 1
    is_from_capture = pl.col("urgent_packets").is_not_null()
    # IPv6 or IPv4, then UDP or ICMP.
    headers = pl.when(pl.col("dst").str.contains(":", literal=True)).then(40 + 8).otherwise(20 + 8)
    is_datagram = pl.col("proto").is_in(["udp", "icmp"])
    sizes = {"duration": pl.lit(0)} | {
        f"{end}_bytes": pl.when(is_datagram).then((pl.col(f"{end}_ip_bytes") - headers).clip(0)).otherwise(0)
        for end in ("src", "dst")
    }
    return [
        *(pl.col(name).fill_null(pl.when(is_lone_packet).then(size)) for name, size in sizes.items()),
        pl.col(SESSION_COUNTS).fill_null(pl.when(is_from_capture).then(pl.lit(0, pl.UInt32))),
    ]
