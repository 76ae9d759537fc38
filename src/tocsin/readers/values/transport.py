"""What flow exports and captures say of TCP and ICMP, in Zeek's terms."""

import polars as pl

FIN, SYN, RST, ACK, URG = 1, 2, 4, 16, 32

TCP_IDLE_SECONDS, OTHER_IDLE_SECONDS = 300, 60  # Zeek's time-outs for an idle connection

# Each request's type, and its reply's. The two protocols' numbers do not overlap here.
ICMP4_REPLIES = {8: 0, 10: 9, 13: 14, 15: 16, 17: 18}
ICMP6_REPLIES = {128: 129, 130: 131, 133: 134, 135: 136, 139: 140, 144: 145}
ICMP_REPLIES = ICMP4_REPLIES | ICMP6_REPLIES
_COUNTERPARTS = ICMP_REPLIES | {reply: request for request, reply in ICMP_REPLIES.items()}


def has(flags: pl.Expr, flag: int) -> pl.Expr:
    return (flags & flag) > 0


def flags_from_letters(letters: pl.Expr) -> pl.Expr:
    bits = {"F": FIN, "S": SYN, "R": RST, "A": ACK}
    seen = (letters.str.contains(letter, literal=True).cast(pl.Int64) * bit for letter, bit in bits.items())
    return pl.sum_horizontal(seen, ignore_nulls=False)


def with_icmp_ports(table: pl.DataFrame, icmp_type: pl.Expr, code: pl.Expr) -> pl.DataFrame:
    """As Zeek has them: the type, then the code or, for a request or reply, the type of its counterpart."""
    is_icmp = pl.col("proto") == "icmp"
    second = icmp_type.replace_strict(_COUNTERPARTS, default=code, return_dtype=pl.Int64)
    return table.with_columns(
        src_port=pl.when(is_icmp).then(icmp_type).otherwise("src_port"),
        dst_port=pl.when(is_icmp).then(second).otherwise("dst_port"),
    )


def zeek_state(sent: pl.Expr, received: pl.Expr) -> pl.Expr:
    """From `proto`, `dst_packets` and all the TCP flags that the originator sent and received.

    Null for TCP that is seen neither to open nor to close: it may be a part of a sound connection.
    """
    proto, is_silent = pl.col("proto"), pl.col("dst_packets") == 0
    is_accepted = has(received, SYN)
    rules = [
        (proto == "icmp", "OTH"),
        ((proto == "udp") & is_silent, "S0"),
        ((proto == "udp") & ~is_silent, "SF"),
        ((proto == "tcp") & has(sent, FIN) & has(received, FIN), "SF"),
        (~((proto == "tcp") & has(sent, SYN)).fill_null(False), None),
        (is_silent & has(sent, RST), "RSTOS0"),
        (is_silent & has(sent, FIN), "SH"),
        (is_silent, "S0"),
        (~is_accepted & has(received, RST), "REJ"),
        (~is_accepted.fill_null(False), None),
        (has(received, RST), "RSTR"),
        (has(sent, RST), "RSTO"),
        (has(sent, FIN), "S2"),
        (has(received, FIN), "S3"),
    ]
    state = pl.lit("S1")
    for holds, code in reversed(rules):
        state = pl.when(holds).then(pl.lit(code, pl.String)).otherwise(state)
    return state
