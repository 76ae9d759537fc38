"""KDD'99's names for services and for the ways that a connection ends."""

import polars as pl

from tocsin.kinds.connections.encoding import NO_PORT, Outcome, Protocol

# fmt: off
_TCP_SERVICES = {
    7: "echo", 9: "discard", 11: "systat", 13: "daytime", 15: "netstat", 20: "ftp_data", 21: "ftp", 22: "ssh",
    23: "telnet", 25: "smtp", 37: "time", 42: "name", 43: "whois", 53: "domain", 57: "mtp", 70: "gopher",
    71: "remote_job", 77: "rje", 79: "finger", 80: "http", 84: "ctf", 87: "link", 95: "supdup",
    101: "hostnames", 102: "iso_tsap", 105: "csnet_ns", 109: "pop_2", 110: "pop_3", 111: "sunrpc",
    113: "auth", 117: "uucp_path", 119: "nntp", 137: "netbios_ns", 138: "netbios_dgm", 139: "netbios_ssn",
    143: "imap4", 150: "sql_net", 175: "vmnet", 179: "bgp", 194: "IRC", 210: "Z39_50", 389: "ldap",
    433: "nnsp", 443: "http_443", 512: "exec", 513: "login", 514: "shell", 515: "printer", 520: "efs",
    530: "courier", 540: "uucp", 543: "klogin", 544: "kshell", 2784: "http_2784", 5190: "aol", 6000: "X11",
    6667: "IRC", 8001: "http_8001",
}
# fmt: on
_UDP_SERVICES = {53: "domain_u", 69: "tftp_u", 123: "ntp_u"}
_ICMP_TYPES = {0: "ecr_i", 5: "red_i", 8: "eco_i", 11: "tim_i"}
_ICMP6_TYPES = {3: "tim_i", 128: "eco_i", 129: "ecr_i", 137: "red_i"}
_UNREACHABLE, _UNREACHABLE_CODES = 3, {1: "urh_i", 3: "urp_i"}
_OTHER = "other"

SYN_ERRORS = ("S0", "S1", "S2", "S3", "SH")
REJECTIONS = ("REJ", "RSTO", "RSTR", "RSTOS0")
_FLAG_OF_OUTCOME = {Outcome.ANSWERED.value: "SF", Outcome.REFUSED.value: "REJ", Outcome.SILENT.value: "S0"}


def service_name() -> pl.Expr:
    """Needs the record's columns, and the encoded `protocol` and `port`."""
    port, protocol, given = pl.col("port"), pl.col("protocol"), pl.col("service")
    unnamed = pl.when(port < 1024).then(pl.lit("private")).otherwise(pl.lit(_OTHER))
    icmp = (
        pl.when(pl.col("dst").str.contains(":", literal=True))
        .then(port.replace_strict(_ICMP6_TYPES, default=_OTHER))
        .when(port == _UNREACHABLE)
        .then(pl.col("dst_port").replace_strict(_UNREACHABLE_CODES, default=_OTHER))
        .otherwise(port.replace_strict(_ICMP_TYPES, default=_OTHER))
    )
    return (
        pl.when(protocol == Protocol.OTHER.value)
        .then(pl.lit(_OTHER))
        .when(port == NO_PORT)
        .then(None)
        .when(port > NO_PORT)
        .then(pl.when(given.is_in(list(_TCP_SERVICES.values()))).then(given).otherwise(pl.lit(_OTHER)))
        .when(protocol == Protocol.ICMP.value)
        .then(icmp)
        .when(protocol == Protocol.UDP.value)
        .then(port.replace_strict(_UDP_SERVICES, default=unnamed))
        .otherwise(port.replace_strict(_TCP_SERVICES, default=unnamed))
    )


def flag_name() -> pl.Expr:
    """Needs the record's `state`, and the encoded `protocol` and `outcome`."""
    return (
        pl.when(pl.col("protocol") > Protocol.TCP.value)
        .then(pl.lit("SF"))
        .otherwise(pl.col("state").replace(["SHR", "RSTRH"], "OTH"))
        .fill_null(pl.col("outcome").replace_strict(_FLAG_OF_OUTCOME, default=None))
    )
