import gzip
import threading
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers.samples import START, connection, connections, json_log, read_saved, save, zeek_log, zeek_row

from tocsin.core import threads
from tocsin.core.errors import InputError
from tocsin.readers import ReadOptions, cleaning, read_chunks
from tocsin.readers.formats import lines

CSV_ROW = f"{START},10.0.0.1,10.0.0.2,22,"
# For each format: a sound start, lines that are rows, and lines that are not.
PIECES = {
    "zeek": (
        zeek_log(connections(1), close=False),
        [
            zeek_row(connection(1)),
            zeek_row(connection(2, orig_pkts="x")),
            zeek_row(connection(3, ts=None)),
            "torn\n",
        ],
        ["\n", "#close\n"],
    ),
    "json": (
        json_log(connections(1)),
        [json_log([connection(1, duration="x")]), '{"ts":\n', "[1]\n"],
        ["\n"],
    ),
    "csv": (
        f"ts,src,dst,dport,note\n{CSV_ROW}\n",
        [
            f"{CSV_ROW}\n",
            f'{CSV_ROW}"a,\nb\nc"\n',
            f'{CSV_ROW}"x ""y"""\n',
            f"{CSV_ROW}a,b\n",
            f"{START},a,b\n",
        ],
        ["\n", ",,,,\n", "ts,src,dst,dport,note\n"],
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@given(st.sampled_from(list(PIECES)), st.data(), st.integers(20, 400), st.sampled_from(["\n", "\r\n"]))
def test_every_row_is_accounted_for_at_any_block_size(folder, form, data, block_bytes, line_end):
    start, rows, layout = PIECES[form]
    pieces = data.draw(st.lists(st.sampled_from(rows + layout), max_size=8))
    text = (start + "".join(pieces)).replace("\n", line_end)
    whole, whole_report = read_saved(folder, text)
    with patch.object(lines, "BLOCK_BYTES", block_bytes), patch.object(threads, "MIN_ROWS_FOR_THREAD", 2):
        parted, parted_report = read_saved(folder, text)
    assert parted.equals(whole)
    assert parted_report == whole_report
    assert whole_report.n_read + whole_report.n_skipped == 1 + sum(piece in rows for piece in pieces)


@given(
    st.sampled_from(list(PIECES)),
    st.integers(0, 999),
    st.integers(0, 30),
    st.binary(max_size=6),
    st.booleans(),
)
def test_damage_gives_records_or_a_refusal(folder, form, place, n_lost, noise, packed):
    start, rows, _ = PIECES[form]
    content = (start + "".join(rows)).encode()
    content = gzip.compress(content, mtime=0) if packed else content
    place %= len(content)
    try:
        records, report = read_saved(folder, content[:place] + noise + content[place + n_lost :])
    except InputError:
        return
    assert records.height == report.n_read
    assert records["ts", "src", "dst"].null_count().row(0) == (0, 0, 0)


def test_chunks_are_bounded(folder, monkeypatch):
    monkeypatch.setattr(cleaning, "MAX_CHUNK_ROWS", 4)
    chunks = read_chunks(save(folder / "log", zeek_log(connections(9))), ReadOptions(), [])
    assert [chunk["row"].to_list() for chunk in chunks] == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]


def test_stopping_early_leaves_no_thread(folder, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(threads, "MIN_ROWS_FOR_THREAD", 1)
    before = threading.active_count()
    chunks = read_chunks(save(folder / "log", zeek_log(connections(50))), ReadOptions(), [])
    next(chunks)
    assert threading.active_count() == before + 1
    chunks.close()
    assert threading.active_count() == before
