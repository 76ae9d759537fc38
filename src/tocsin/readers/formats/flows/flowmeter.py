"""CICFlowMeter's two-way flows, under the names of its three versions. Lengths are of payload."""

from collections.abc import Iterator

import polars as pl

from tocsin.readers.context import FileContext
from tocsin.readers.formats.flows.fields import with_numbers
from tocsin.readers.formats.flows.layout import Layout
from tocsin.readers.unpacking import ByteStream

LAYOUT = Layout(
    {
        "ts": "Timestamp",
        "src": "Source_IP Src_IP",
        "dst": "Destination_IP Dst_IP",
        "src_port": "Source_Port Src_Port",
        "dst_port": "Destination_Port Dst_Port",
        "proto": "Protocol",
        "duration": "Flow_Duration",
        "src_packets": "Total_Fwd_Packets Total_Fwd_Packet Tot_Fwd_Pkts",
        "dst_packets": "Total_Backward_Packets Total_Bwd_Packets Tot_Bwd_Pkts",
        "src_bytes": "Total_Length_of_Fwd_Packets Total_Length_of_Fwd_Packet TotLen_Fwd_Pkts",
        "dst_bytes": "Total_Length_of_Bwd_Packets Total_Length_of_Bwd_Packet TotLen_Bwd_Pkts",
        "label": "Label",
    },
    # Copies without addresses or times are tables of features.
    marks=(
        "Flow_Duration Timestamp Source_IP Total_Fwd_Packets",
        "Flow_Duration Timestamp Src_IP Total_Fwd_Packet",
        "Flow_Duration Timestamp Src_IP Tot_Fwd_Pkts",
    ),
    advice="Keep the columns of times and addresses.",
)
UNLABELLED = ("No Label", "NeedManualLabel")


def recognises(head: bytes) -> bool:
    """The Python program of the same name writes flow_duration, and has other units."""
    header = LAYOUT.find_header(head)
    return header is not None and not {"flow_duration", "tot_fwd_pkts"} <= set(header.names)


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    context.is_day_first = True
    for raw in LAYOUT.read(stream, context):
        yield with_numbers(raw, context, "duration").with_columns(
            (pl.col("duration") / 1e6).round(6),
            pl.col("label").replace(dict.fromkeys(UNLABELLED)),
            pl.col("proto").replace("0", None),  # anything but TCP and UDP
        )
