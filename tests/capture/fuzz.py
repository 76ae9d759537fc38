"""Run by test_fuzz.py with bounds checks on. Arguments: how many rounds, then more captures to mutate."""

import sys
from pathlib import Path
from random import Random

import wire
from bounds import mutated, prove_bounds_are_checked

from tocsin.readers.capture.reader import CaptureReader
from tocsin.readers.problems import UnusableFile


def read(pieces, max_flows):
    reader = CaptureReader(max_flows)
    try:
        for piece in pieces:
            reader.push(piece)
    except UnusableFile:
        pass
    records = reader.finish()
    assert records["ts"].null_count() == records["src"].null_count() == 0
    assert (records["src_ip_bytes"] + records["dst_ip_bytes"] >= 20).all()


def read_each_alone(link, frames, max_flows):
    """Each frame ends its buffer, so that a read past a frame is a read past an array."""
    header = wire.pcap([], link)
    read([header, *(wire.pcap([frame], link)[len(header) :] for frame in frames)], max_flows)


def cut_everywhere(link, wrap):
    one_of_each_version = [*wire.talk("S"), *wire.talk("S", 80, wire.CLIENT_6, wire.SERVER_6)]
    whole = [wrap(packet) for packet in (wire.medley() if wrap is bytes else one_of_each_version)]
    read_each_alone(link, wire.timed(frame[:end] for frame in whole for end in range(len(frame))), 50)


def fuzz(random, samples):
    link, wrap = random.choice(list(wire.WRAPPINGS.values()))
    frames = [wrap(packet) for packet in wire.medley()]
    max_flows = random.choice([1, 3, 1000])
    odd = [mutated(frame, random) if random.random() < 0.6 else frame for frame in frames * 4]
    odd = [frame[: random.randrange(120)] if random.random() < 0.1 else frame for frame in odd]
    read_each_alone(link, wire.timed(odd, step=random.choice([0, 0.1, 3, -70, 5000])), max_flows)

    write = random.choice([wire.pcap, wire.pcapng])
    built = write(wire.timed(frames[: random.choice([1, 40])]), link, random.choice("<>"))
    for data in (built, *random.sample(samples, min(len(samples), 1))):
        data, cut = mutated(data, random), random.randrange(len(data))
        read([data[:cut], data[cut:]], max_flows)


def fuzz_fragments(random):
    hosts = random.choice([(wire.CLIENT, wire.SERVER), (wire.CLIENT_6, wire.SERVER_6)])
    offsets, sizes = [0, 0, 8, 24, 32768, 65528], [0, 3, 8, 24, 32768, 65500]
    parts = [
        (random.choice([4, 6, 17]), random.randbytes(random.choice(sizes)), random.choice(offsets))
        for _ in range(20)
    ]
    packets = [wire.fragment(*part, random.random() < 0.6, *hosts) for part in parts]
    read_each_alone(101, wire.timed(packets), 3)


if __name__ == "__main__":
    samples = [Path(path).read_bytes()[:30_000] for path in sys.argv[2:]]
    for link, wrap in wire.WRAPPINGS.values():
        cut_everywhere(link, wrap)
    for seed in range(int(sys.argv[1])):
        fuzz(Random(seed), samples)
        fuzz_fragments(Random(seed))
    prove_bounds_are_checked()
