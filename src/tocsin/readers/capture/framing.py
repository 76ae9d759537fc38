"""The pcap and pcapng containers: where each packet is, and when and on what link it was seen."""

import struct

import numpy as np

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.readers.capture.layout import (
    FRAME,
    LINK_LAYERS,
    NFLOG_BIG,
    NFLOG_LITTLE,
    SECOND,
    TIMELESS,
    UNKNOWN_LINK,
    Bytes,
    Rows,
    fields,
    wide,
)
from tocsin.readers.problems import DamagedFile, ForeignFile

MAX_PACKET_BYTES = 1 << 20
MAX_BLOCK_BYTES = 16 << 20
MAX_INTERFACES = 4096
BATCH_FRAMES = 4096

_FILE_HEADER_BYTES = 24
# By magic number: the ticks in a microsecond, and the length of a packet's header.
_PCAP_KINDS = {0xA1B2C3D4: (1, 16), 0xA1B23C4D: (1000, 16), 0xA1B2CD34: (1, 24)}
_MAGICS = tuple(_PCAP_KINDS)
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_LAST_SECOND = 1 << 32
_INTERFACE_ROW = np.dtype(fields(i8="layer offset", u8="ticks_per_second"))

# A kernel says how many bytes it needs to go on, or one of these.
_FULL, _DESCRIPTION, _TOO_LONG, _BAD_BLOCK, _NO_INTERFACE, _NEW_FILE = 0, -1, -2, -3, -4, -5
_FAULTS = {
    _TOO_LONG: f"a length past the limit of {MAX_PACKET_BYTES >> 20} MiB for a packet "
    f"or {MAX_BLOCK_BYTES >> 20} MiB for a block",
    _BAD_BLOCK: "a block whose lengths disagree",
    _NO_INTERFACE: "a packet of an interface that was not described",
}


class Framer:
    """Finds the frames in a stream that is shown to it piece by piece."""

    def __init__(self) -> None:
        self.n_frames = 0
        self._frames = np.zeros(BATCH_FRAMES, FRAME)
        self._interfaces = np.zeros(MAX_INTERFACES, _INTERFACE_ROW)
        self._n_interfaces = 0
        self._order = ""
        self._pcap: tuple[int, int, int] | None = None

    def split(self, data: Bytes, at: int) -> tuple[Rows, int, int]:
        """Give the next frames, where to go on, and how many bytes from there are needed first, or 0."""
        if not self._order:
            if len(data) - at < _FILE_HEADER_BYTES:
                return self._frames[:0], at, _FILE_HEADER_BYTES
            at += self._begin(data[at : at + _FILE_HEADER_BYTES].tobytes())
        is_big = self._order == ">"
        if self._pcap:
            n_frames, at, need = _split_pcap(data, at, is_big, *self._pcap, self._frames)
        else:
            interfaces = self._interfaces[: self._n_interfaces]
            n_frames, at, need = _split_pcapng(data, at, is_big, interfaces, self._frames)
        self.n_frames += n_frames
        if need == _NEW_FILE:
            self._order = ""
        elif need < 0 and not n_frames:  # the frames before it are used first
            if need != _DESCRIPTION:
                raise self._damage(_FAULTS[need])
            at, need = self._describe(data, at)
        return self._frames[:n_frames], at, max(need, 0)

    def _begin(self, header: bytes) -> int:
        for order in "<>":
            magic, link = struct.unpack(f"{order}I16xI", header)
            if magic == _SECTION:
                self._order = order
                return 0
            if magic in _PCAP_KINDS:
                self._order = order
                link &= 0xFFFF  # the rest tells of checksums at the frames' ends
                if link not in LINK_LAYERS:
                    raise ForeignFile(
                        f"a capture of link type {link}, which is not read",
                        "Make a conn log of it with zeek -r, or convert it with editcap.",
                    )
                self._pcap = (*_PCAP_KINDS[magic], self._layer(link))
                return len(header)
        raise ForeignFile("not a pcap or pcapng capture")

    def _describe(self, data: Bytes, at: int) -> tuple[int, int]:
        """Take in the block that starts a section or describes an interface."""
        start = data[at : at + 12].tobytes()
        if is_section := int.from_bytes(start[:4]) == _SECTION:
            if start[8:] not in _BYTE_ORDERS:
                raise self._damage("a section of no known byte order")
            self._order, self._n_interfaces = _BYTE_ORDERS[start[8:]], 0
        (length,) = struct.unpack_from(f"{self._order}I", start, 4)
        if length > MAX_BLOCK_BYTES:
            raise self._damage(_FAULTS[_TOO_LONG])
        if length > len(data) - at:
            return at, length
        block = data[at : at + length].tobytes()
        if length < 20 or length % 4 or block[-4:] != start[4:8]:
            raise self._damage(_FAULTS[_BAD_BLOCK])
        if not is_section:
            self._add_interface(block[8:-4])
        return at + length, 0

    def _add_interface(self, body: bytes) -> None:
        if self._n_interfaces == MAX_INTERFACES:
            raise self._damage(f"more interfaces than the limit of {MAX_INTERFACES:,}")
        (link,) = struct.unpack_from(f"{self._order}H", body)
        ticks_per_second, offset, at = SECOND, 0, 8
        while at + 4 <= len(body):
            code, length = struct.unpack_from(f"{self._order}HH", body, at)
            value = body[at + 4 : at + 4 + length]
            if code == 0:
                break
            if code == _RESOLUTION_OPTION and len(value) == 1:
                ticks_per_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == _OFFSET_OPTION and len(value) == 8:
                (offset,) = struct.unpack(f"{self._order}q", value)
            at += 4 + length + -length % 4
        if ticks_per_second >> 64 or abs(offset) > _LAST_SECOND:
            raise self._damage("an interface with an impossible clock")
        self._interfaces[self._n_interfaces] = (self._layer(link), offset, ticks_per_second)
        self._n_interfaces += 1

    def _layer(self, link: int) -> int:
        layer = LINK_LAYERS.get(link, UNKNOWN_LINK)
        return NFLOG_BIG if layer == NFLOG_LITTLE and self._order == ">" else layer

    def _damage(self, what: str) -> DamagedFile:
        advice = f"To keep what came before: editcap -r FILE NEW 1-{self.n_frames}." if self.n_frames else ""
        return DamagedFile(f"damaged after packet {self.n_frames:,}: {what}", advice)


@borrowing_step
def _word(data: Bytes, at: int, is_big: bool) -> int:
    a, b = wide(data[np.uint64(at)]), wide(data[np.uint64(at + 1)])
    c, d = wide(data[np.uint64(at + 2)]), wide(data[np.uint64(at + 3)])
    return int(a << 24 | b << 16 | c << 8 | d if is_big else d << 24 | c << 16 | b << 8 | a)


@borrowing_kernel
def _split_pcap(
    data: Bytes, at: int, is_big: bool, ticks: int, header_bytes: int, layer: int, frames: Rows
) -> tuple[int, int, int]:
    for index in range(len(frames)):
        if len(data) - at < header_bytes:
            return index, at, header_bytes
        for is_other_big in (False, True):  # captures joined with cat
            if _word(data, at, is_other_big) in _MAGICS and _word(data, at + 8, is_other_big) == 0:
                return index, at, _NEW_FILE
        length = _word(data, at + 8, is_big)
        if length > MAX_PACKET_BYTES:
            return index, at, _TOO_LONG
        if len(data) - at < header_bytes + length:
            return index, at, header_bytes + length
        frame = frames[index]
        fraction = _word(data, at + 4, is_big)
        frame.time = _word(data, at, is_big) * SECOND + (fraction if ticks == 1 else fraction // ticks)
        frame.n_missing = max(_word(data, at + 12, is_big) - length, 0)
        frame.layer = layer
        frame.start = at + header_bytes
        frame.end = at = at + header_bytes + length
    return len(frames), at, _FULL


@borrowing_kernel
def _split_pcapng(data: Bytes, at: int, is_big: bool, interfaces: Rows, frames: Rows) -> tuple[int, int, int]:
    n_frames = 0
    while n_frames < len(frames):
        if len(data) - at < 12:
            return n_frames, at, 12
        kind, length = _word(data, at, is_big), _word(data, at + 4, is_big)
        if kind in (_SECTION, _INTERFACE):
            return n_frames, at, _DESCRIPTION
        if length > MAX_BLOCK_BYTES:
            return n_frames, at, _TOO_LONG
        if len(data) - at < length:
            return n_frames, at, length
        if length < 12 or length % 4 or _word(data, at + length - 4, is_big) != length:
            return n_frames, at, _BAD_BLOCK
        frame = frames[n_frames]
        if kind in (_PACKET, _OLD_PACKET):
            if length < 32 or _word(data, at + 20, is_big) > length - 32:
                return n_frames, at, _BAD_BLOCK
            index, n_captured = _word(data, at + 8, is_big), _word(data, at + 20, is_big)
            if kind == _OLD_PACKET:
                index = index >> 16 if is_big else index & 0xFFFF
            if n_captured > MAX_PACKET_BYTES:
                return n_frames, at, _TOO_LONG
            if index >= len(interfaces):
                return n_frames, at, _NO_INTERFACE
            interface = interfaces[index]
            ticks = np.uint64(_word(data, at + 12, is_big) << 32 | _word(data, at + 16, is_big))
            rate = interface.ticks_per_second
            seconds = wide(min(ticks // rate, np.uint64(4 * _LAST_SECOND))) + interface.offset
            frame.time = seconds * SECOND + wide(np.float64(ticks % rate) * SECOND / rate)
            frame.layer = interface.layer if 0 <= seconds < _LAST_SECOND else TIMELESS
            frame.start, frame.end = at + 28, at + 28 + n_captured
            frame.n_missing = max(_word(data, at + 24, is_big) - n_captured, 0)
            n_frames += 1
        elif kind == _SIMPLE_PACKET:
            frame.layer = TIMELESS
            n_frames += 1
        at += length
    return n_frames, at, _FULL
