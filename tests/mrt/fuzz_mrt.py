"""Run by test_mrt_fuzz.py with bounds checks on. Argument: how many rounds."""

import sys
from ipaddress import ip_network
from random import Random

import mrt_wire as wire
from bounds import mutated, prove_bounds_are_checked

from tocsin.readers import FileReport
from tocsin.readers.mrt.reader import MrtReader
from tocsin.readers.values.routes import parse_paths


def read(pieces):
    reader = MrtReader(FileReport("fuzz"))
    for records in filter(len, map(reader.feed, pieces)):
        for prefix in records["prefix"].drop_nulls():
            ip_network(prefix)
        routed = records.drop_nulls("as_path")
        paths, origins = parse_paths(routed["as_path"])
        assert (paths.to_list(), origins.to_list()) == (
            routed["as_path"].to_list(),
            list(routed["origin_as"]),
        )


def with_body(sample, body):
    return sample[:8] + len(body).to_bytes(4) + body


def random_path(random, as_size, code):
    hops = [256**as_size - 1] * 3
    segments = [(random.randint(1, 4), *hops[random.randrange(3) :]) for _ in range(random.randrange(4))]
    return wire.path(*segments, as_size=as_size, code=code)


def fuzz(random):
    """Each record ends its piece, so that a read past a record is a read past an array."""
    read(with_body(sample, mutated(sample[12:], random)) for sample, _ in wire.SAMPLES)
    data = mutated(wire.ARCHIVE, random)
    cut = random.randrange(len(data))
    read([data[:cut], data[cut:]])
    paths = random_path(random, 2, 2) + random_path(random, 4, 17)
    read([wire.message(wire.update(b"", paths, b"\0"), 1)])


if __name__ == "__main__":
    index = wire.peer_index(wire.PEER, wire.PEER_6)
    for sample, _ in wire.SAMPLES:
        for end in range(12, len(sample)):
            read([index, with_body(sample, sample[12:end])])
    for n_withdrawn in range(1010, 1019):  # the collector's cut falls on each field in turn
        for start in (b"", b"\x08\x01", b"\x10\x01\x01", b"\0"):
            whole = wire.message(wire.update(start + b"\x18abc" * n_withdrawn, wire.PATH, b"\x18abc" * 9))
            read([with_body(whole, whole[12 : 12 + 4096])])
    read([wire.message(wire.update(b"\0", wire.path(), b"\x01\0" + bytes(60_000)))])  # the most rows
    read([index + wire.record(13, 2, bytes(5) + (9000).to_bytes(2) + bytes(8 * 9000))])  # the most routes
    for seed in range(int(sys.argv[1])):
        fuzz(Random(seed))
    prove_bounds_are_checked()
