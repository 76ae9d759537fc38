"""The strace and nginx lines have the layouts that strace 6.1 and nginx 1.22 write."""

from datetime import UTC, datetime

import pytest

import tocsin

STRACE_TO_FILE = """\
27934 1799062893.250000 close(4 <unfinished ...>
27935 1799062893.250100 set_robust_list(0x7f73e7610a20, 24) = 0
27934 1799062893.250200 <... close resumed>) = 0
27935 1799062893.250300 +++ exited with 0 +++
27934 1799062893.250400 --- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED} ---
27934 1799062893.250500 write(1, "read(0) = 1\\n", 12) = 12
"""
STRACE_TO_TERMINAL = """\
pipe2([3, 4], 0)                        = 0
clone(child_stack=NULL, flags=SIGCHLDstrace: Process 27935 attached
, child_tidptr=0x7f73e7610a10) = 27935
[pid 27935] dup2(4, 1)                  = 1
[pid 27934] close(4)                    = 0
exit_group(0)                           = ?
"""


def request(time, line, agent="curl/7.88.1", user="-"):
    return f'127.0.0.1 - {user} [04/Jan/2027:{time} +0100] "{line}" 200 3 "-" "{agent}"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "trace").write_text(text)
        return tocsin.read(tmp_path / "trace", **options)

    return read


def pairs(records):
    return records.select("key", "event").rows()


def test_strace_gives_each_call_once_where_it_starts(read, caplog):
    records = read(STRACE_TO_FILE)
    assert pairs(records) == [
        ("27934", "close"),
        ("27935", "set_robust_list"),
        ("27934", "SIGCHLD"),
        ("27934", "write"),
    ]
    assert records["ts"][0] == datetime(2027, 1, 4, 11, 41, 33, 250_000, UTC)
    assert "2 that start no call" in caplog.text


def test_strace_on_a_terminal_keeps_the_first_process_whole(read):
    assert read(STRACE_TO_TERMINAL)["key"].to_list() == ["27934", "27934", "27935", "27934", "27934"]


def test_numbered_calls_in_both_forms(read, tmp_path):
    (tmp_path / "names").write_text("exit\nfork\n")
    named = read("551 2  \r\n551 1\r\n\r\n551 7\r\n552 1\r\n", event_names=tmp_path / "names")
    assert pairs(named) == [("551", "fork"), ("551", "exit"), ("551", "7"), ("552", "exit")]
    assert pairs(read("6 6 63 ")) == [("trace", "6"), ("trace", "6"), ("trace", "63")]


def test_two_columns_of_numbers_are_a_table_unless_the_first_runs(read):
    assert read("1 5\n2 6\n3 5\n4 7\n").columns == ["1", "2", "label"]


def test_an_access_log_is_split_into_visits(read, caplog):
    log = [
        request("10:00:00", "GET /?token=secret HTTP/1.1"),
        request("10:01:00", "GET /b HTTP/1.1", agent="Quo\\x22ted", user="ann lee"),
        request("10:29:00", "POST /a.html HTTP/1.1"),
        "torn line\n",
        request("11:00:00", "\\x16\\x03\\x01"),
    ]
    records = read("".join(log))
    visits = [key.removeprefix("127.0.0.1 visit ") for key in records["key"]]
    assert (visits, records["event"].to_list()) == (
        ["1", "2", "1", "3"],
        ["/", "/b", "/a.html", "(bad request)"],
    )
    assert records["ts"][0] == datetime(2027, 1, 4, 9, tzinfo=UTC)
    assert "1 not in the log's format (at line 4)" in caplog.text


def test_the_common_format_has_no_agent(read):
    assert pairs(read('::1 - - [04/Jan/2027:10:00:00 +0000] "GET /a HTTP/1.0" 404 -\n')) == [
        ("::1 visit 1", "/a")
    ]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_converted_sequences_read_back(read, tmp_path, suffix):
    records = read(STRACE_TO_FILE)
    tocsin.convert(tmp_path / "trace", tmp_path / f"calls.{suffix}")
    assert tocsin.read(tmp_path / f"calls.{suffix}").equals(records)


def test_any_table_is_sequences_once_its_columns_are_named(read):
    text = "user,action,size\nann,open,1\n,close,2\nann,close,3\n"
    assert pairs(read(text, columns={"key": "user", "event": "action"})) == [
        ("ann", "open"),
        ("ann", "close"),
    ]
    with pytest.raises(tocsin.InputError, match="no column for key"):
        read(text, columns={"event": "action"})


def test_a_folder_of_traces_may_hold_notes_and_tables(tmp_path):
    (tmp_path / "about.csv").write_text("name,size\na,1\nb,2\n")
    (tmp_path / "one.txt").write_text("6 6 63")
    assert len(tocsin.read(tmp_path)) == 3


def test_files_keep_their_keys_apart_in_one_table(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(
            "close(3) = 0\n > /usr/lib/libc.so.6(close+0x10) [0xf8a10]\n" + " > frame\n" * 5
        )
    assert tocsin.read(tmp_path)["key"].to_list() == ["main", "main (file 2)"]


def test_an_absolute_target_is_its_path(read):
    assert read(request("10:00:00", "GET http://example.org/a HTTP/1.1"))["event"].to_list() == ["/a"]


def test_a_spreadsheets_day_numbers_as_times(read):
    records = read("key,event,ts\n1,open,46000.5\n1,close,46000.75\n", time_format="excel")
    assert records["ts"].dt.hour().to_list() == [12, 18]
