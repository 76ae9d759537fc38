"""The columns of a record. A field that a format lacks is null, never zero."""

import polars as pl

NORMAL = "normal"

# The kinds of record. A table has its own columns, with `label` and, if it has times, `ts`.
CONNECTION_KIND, SEQUENCE_KIND, TABLE_KIND = "connections", "sequences", "tables"
ROUTING_KIND, SERIES_KIND = "routing", "series"

CONNECTIONS = pl.Schema(
    {
        "ts": pl.Datetime("us", "UTC"),  # when the connection began
        "src": pl.String(),  # who began it: a canonical IP address, or any other name of a host
        "dst": pl.String(),
        "src_port": pl.UInt16(),  # for ICMP, the type, as in Zeek
        "dst_port": pl.UInt16(),  # for ICMP, the code
        "proto": pl.String(),  # lower case: tcp, udp, icmp, ...
        "service": pl.String(),  # the format's own name for the application protocol
        "duration": pl.Float64(),  # seconds
        "state": pl.String(),  # Zeek's conn_state
        "history": pl.String(),  # Zeek's history
        "src_bytes": pl.Int64(),  # payload
        "dst_bytes": pl.Int64(),
        "src_packets": pl.Int64(),
        "dst_packets": pl.Int64(),
        "src_ip_bytes": pl.Int64(),  # payload and headers
        "dst_ip_bytes": pl.Int64(),
        "src_local": pl.Boolean(),  # the sensor's own word that the host is inside the network
        "dst_local": pl.Boolean(),
        "uid": pl.String(),
        "label": pl.String(),  # null (unknown), NORMAL, or the attack's type
    }
)

FTP_DATA_PORT = 20  # the one low port that opens connections

# Further columns of connections from a capture, and only of those. See docs/content.md.
CLEAR_TEXT_PORTS = (21, 23, 513)  # FTP, telnet and rlogin
SESSION_COUNTS = (
    *("hot", "failed_logins", "logged_in", "compromised", "root_shell", "su_attempted", "file_creations"),
    *("shells", "access_files", "outbound_commands", "hot_login", "guest_login"),
)
CONTENT = pl.Schema(dict.fromkeys((*SESSION_COUNTS, "wrong_fragments", "urgent_packets"), pl.UInt32()))

REQUIRED = ("ts", "src", "dst")

SEQUENCES = pl.Schema(
    {
        "ts": CONNECTIONS["ts"],
        "key": pl.String(),  # a process or a visit. Each file has keys of its own.
        "event": pl.String(),
        "label": pl.String(),
    }
)

UPDATE_KINDS = ("announce", "withdraw", "state", "table")

# A row for each prefix of an update or a table dump, or for a change in a session's state.
UPDATES = pl.Schema(
    {
        "ts": CONNECTIONS["ts"],
        "peer": pl.String(),  # the address of the collector's neighbour
        "peer_as": pl.UInt32(),
        "kind": pl.Enum(UPDATE_KINDS),
        "prefix": pl.String(),  # null for `state`
        "as_path": pl.String(),  # as bgpdump writes it: 64500 64501 {64502,64503}
        "origin_as": pl.UInt32(),  # null where the path is empty or ends in a set of several
    }
)

# Where a record came from. Readers add these beside the record's own columns.
ORIGIN = pl.Schema(
    {
        "file": pl.UInt32(),  # index into the run's list of file reports
        "row": pl.Int64(),  # counts a file's data rows from 0, skipped ones included
    }
)

CARRIED = pl.selectors.by_name(*ORIGIN, "label", require_all=False)  # through any encoding
