import gzip
import itertools
import json
import os
import random
import time

import polars as pl
import pytest
import wire
from polars.testing import assert_frame_equal
from readers.samples import connection, connections, json_log, save, zeek_log, zeek_row

from tocsin.readers import ReadOptions, read_all
from tocsin.readers.following import Follower


def csv_log(records):
    return "".join(",".join(map(str, row)) + "\n" for row in [records[0], *(r.values() for r in records)])


def open_zeek_log(records):
    return zeek_log(records, close=False)


def follow(*paths, saved=None, **options):
    return Follower(list(map(str, paths)), ReadOptions(**options), saved and json.loads(json.dumps(saved)))


def drain(follower, final=False):
    frames = []
    while (records := follower.poll(final)) is not None:
        frames.append(records)
    return frames


def numbers(frames):
    return [int(uid.removeprefix("Cmade")) for frame in frames for uid in frame["uid"]]


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def rows(start, stop):
    return "".join(zeek_row(connection(number)) for number in range(start, stop))


@pytest.mark.parametrize("write", [zeek_log, json_log, csv_log])
def test_a_log_that_grows_in_torn_pieces_reads_as_the_whole_file(tmp_path, write):
    path, content = save(tmp_path / "conn.log", ""), write(connections(12)).encode()
    follower, frames = follow(path), []
    for start in range(0, len(content), 97):
        append(path, content[start : start + 97])
        frames += drain(follower)
    assert_frame_equal(pl.concat(frames).drop("path"), read_all(path)[0])
    assert follower.gaps == []


@pytest.mark.parametrize("seed", range(12))
def test_each_record_is_given_once_through_rotations_and_restarts(tmp_path, seed):
    chance, clock = random.Random(seed), itertools.count(int(time.time()) - 10_000)
    write = [open_zeek_log, json_log, csv_log][seed % 3]
    live = save(tmp_path / "conn.log", "")
    target = live if seed % 2 else tmp_path
    unwritten, n_made, is_new, given = "", 0, True, []

    def touch(path):
        os.utime(path, (now := next(clock), now))

    touch(live)
    follower = follow(target)
    for step in range(60):
        action = chance.choice(["write"] * 4 + ["poll"] * 3 + ["restart", "rotate"])
        if action == "write":
            records = connections(chance.randint(1, 20), n_made)
            lines = write(records).splitlines(keepends=True)
            unwritten += "".join(lines if is_new else lines[-len(records) :])
            n_made, is_new = n_made + len(records), False
            cut = chance.choice([len(unwritten), chance.randrange(len(unwritten))])
            append(live, unwritten[:cut])
            unwritten = unwritten[cut:]
        elif action == "poll" and (records := follower.poll()) is not None:
            given += numbers([records])
        elif action == "restart":
            follower = follow(target, saved=follower.saved())
        elif action == "rotate":
            append(live, unwritten)
            unwritten, is_new = "", True
            way, old = chance.choice(["rename", "gzip", "copy"]), tmp_path / f"conn.log.{step}"
            if way == "rename":
                live.rename(old)
            elif way == "gzip":
                old = save(tmp_path / f"{old.name}.gz", gzip.compress(live.read_bytes()))
                live.unlink()
            else:
                save(old, live.read_bytes())
            touch(old)
            save(live, "")
        if action in ("write", "rotate"):
            touch(live)
    append(live, unwritten)
    given += numbers(drain(follower, final=True))
    assert sorted(given) == list(range(n_made))
    assert drain(follow(target, saved=follower.saved()), final=True) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_a_truncated_log_is_read_anew_and_its_gap_is_told(tmp_path, restarts):
    (path := tmp_path / "conn.log").write_text(open_zeek_log([connection(number) for number in range(5)]))
    follower = follow(path)
    assert numbers(drain(follower)) == list(range(5))
    path.write_text(open_zeek_log([connection(7)]))
    follower = follow(path, saved=follower.saved()) if restarts else follower
    assert numbers(drain(follower)) == [7]
    assert "truncated" in follower.gaps[0]


def test_a_growing_capture_gives_each_connection_once_through_a_restart(tmp_path):
    whole, path = wire.pcap(wire.timed(wire.medley(), step=20)), tmp_path / "traffic"
    path.write_bytes(whole[: len(whole) // 2])
    first = drain(follower := follow(path))
    append(path, whole[len(whole) // 2 :])
    rest = drain(follow(path, saved=follower.saved()), final=True)
    assert first
    assert pl.concat([*first, *rest])["uid"].sort().equals(read_all(path)[0]["uid"].sort())
