"""The arrays that pass between the stages. A place is an index into the block of bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.schema import UPDATE_KINDS

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Rows = NDArray[np.void]
Row = Any

HEADER_BYTES = 12
MAX_RECORD_BYTES = 16 << 20
MAX_PEERS = 1 << 16

ANNOUNCE, WITHDRAW, STATE, TABLE = map(UPDATE_KINDS.index, ("announce", "withdraw", "state", "table"))
AS_SET, AS_SEQUENCE, CONFED_SEQUENCE, CONFED_SET = 1, 2, 3, 4

# Bytes to be spelt. Two spans with the same bytes and the same form are spelt alike.
SPAN = np.dtype([("at", np.int32), ("size", np.int32), ("form", np.int32)])

# What the prefixes of one message or table entry share. Beside it are two SPANs: the peer's address, and
# the AS_PATH, whose form is the bytes in an AS number.
ROUTE = np.dtype([("time", np.int64), ("peer_as", np.int64), ("as4_at", np.int32), ("as4_size", np.int32)])

# Beside it is the prefix's SPAN, whose form is its length in bits, plus IPV6 if it is of that family.
ROW = np.dtype([("route", np.uint32), ("kind", np.uint32)])
IPV6 = 256

# What became of a record. With the first three its rows are kept. The texts read on from a count.
READ, CUT_SHORT, OTHER_FAMILY, NO_ROUTES = range(4)
BAD_HEADER, BAD_ATTRIBUTES, BAD_PATH, BAD_PREFIX, NO_PEER, SENT, OTHER_TYPE = range(4, 11)
SKIPPED = {
    CUT_SHORT: "cut short, and read up to the last whole prefix",
    BAD_HEADER: "with a broken header",
    BAD_ATTRIBUTES: "with broken attributes",
    BAD_PATH: "with a broken or missing AS path",
    BAD_PREFIX: "with a broken prefix",
    NO_PEER: "that name no known peer",
    OTHER_FAMILY: "with routes other than plain IP",
    SENT: "sent by the collector itself",
    OTHER_TYPE: "of other MRT types",
}
N_OUTCOMES = OTHER_TYPE + 1

# How far the parser has come in a block.
PROGRESS = np.dtype(
    [(name, np.int64) for name in ("n_routes", "n_rows", "n_peers", "index_at", "index_end", "n_records")]
)
