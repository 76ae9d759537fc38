import dataclasses
import pickle
import random
import shutil
import subprocess

import pytest

from tocsin.core.schema import SESSION_COUNTS
from tocsin.readers.capture.sessions import PORTS, Sessions, table
from tocsin.readers.capture.sessions.counts import Counts

FTP, TELNET, RLOGIN = 21, 23, 513


def segments(script, start=1000):
    """Number the turns of a script. One that begins with ">" is the client's."""
    places = {True: start, False: start}
    for turn in script:
        from_src = turn.startswith(">")
        payload = turn.removeprefix(">").encode("latin-1")
        yield from_src, places[from_src] % 2**32, payload
        places[from_src] += len(payload)


def count(port, numbered):
    sessions = Sessions()
    for segment in numbered:
        sessions.feed(7, port, *segment)
    return {name: value for name, value in zip(SESSION_COUNTS, sessions.close(7), strict=True) if value}


def run(port, *script):
    return count(port, segments(script))


def echoed(text):
    return [turn for key in text for turn in (f">{key}", f"\0{key}")] + [">\r\0", "\r\n"]


LOGIN = ["login: ", ">alice\r\n", "Password: ", ">hunter2\r\n", "\r\n$ "]
BREAK_IN = [
    *("\xff\xfd\x18\xff\xfb\x01", ">\xff\xfb\x18\xff\xfa\x18\0vt100\xff\xf0", "####\r\nhost login: "),
    *(*echoed("root"), "Password: ", ">toor\r\0", "\r\nLogin incorrect\r\nhost login: "),
    *(*echoed("guest"), "Password: ", ">guest\r\0", "\r\nLast login: Monday\r\n\x1b[1mhost\x1b[0m$ "),
    *(*echoed("gcc -o x x.c"), "$ ", *echoed("./x"), "Segmentation fault\r\n$ "),
    *(*echoed("su -"), "Password: ", ">rm /etc/passwd\r\0", "\r\n# "),
    *(*echoed("echo + + >> /root/.rhosts; /bin/sh"), "# "),
]
BREAK_IN_COUNTS = dict.fromkeys(set(SESSION_COUNTS) - {"outbound_commands", "hot_login"}, 1) | {
    "hot": 3,
    "file_creations": 2,
}
UPLOAD = [
    *("220 ready\r\n", ">USER root\r\n", "331 ok\r\n", ">PASS /etc/passwd\r\n", "530 no\r\n"),
    *(">USER ftp\r\nPASS x\r\n", "331 ok\r\n230-Hello\r\n530 is text here\r\n230-more\r\n230 in\r\n"),
    *(">PORT 10,0,0,1,0,25\r\n", "200 ok\r\n", ">STOR .rhosts\r\n", "150 go\r\n", "226 done\r\n"),
    *(">MKD a\r\n", "550 denied\r\n", ">RETR b\r\n", "550 b: No such file or directory\r\n"),
]
UPLOAD_COUNTS = dict.fromkeys(set(SESSION_COUNTS) - {"root_shell", "su_attempted", "shells", "hot_login"}, 1)
TRUSTED = [">\0", ">bob\0root\0xterm/9600\0", "\0", "\x80", ">\xff\xffss\0\r\0P\0\0\0;", "# ", ">touch a\r"]
SCRIPTS = [
    (TELNET, BREAK_IN, BREAK_IN_COUNTS),
    (FTP, UPLOAD, UPLOAD_COUNTS),
    (RLOGIN, TRUSTED, {"logged_in": 1, "root_shell": 1, "hot_login": 1, "file_creations": 1}),
]


def test_counts_are_in_the_order_of_the_schema():
    assert tuple(field.name for field in dataclasses.fields(Counts) if field.init) == SESSION_COUNTS


def test_a_connection_that_was_never_fed_has_no_counts():
    sessions = Sessions()
    sessions.feed(1, FTP, False, 0, b"220 ready\r\n")
    assert [sessions.close(2), sessions.close(1), sessions.close(1)] == [None, (0,) * 12, None]


@pytest.mark.parametrize(("port", "script", "expected"), SCRIPTS)
def test_scripted_sessions(port, script, expected):
    assert run(port, *script) == expected


@pytest.mark.parametrize(("port", "script", "expected"), SCRIPTS[:2])
@pytest.mark.parametrize("seed", range(20))
def test_splitting_repeating_reordering_and_wrapping_change_nothing(port, script, expected, seed):
    rng, sent, sides = random.Random(seed), [], set()
    for from_src, seq, payload in segments(script, start=2**32 - rng.randrange(100)):
        starts = range(0, len(payload), step := rng.randint(2, 6))
        pieces = [(from_src, (seq + at) % 2**32, payload[at : at + step + rng.randrange(3)]) for at in starts]
        if from_src in sides:  # a side's first segment sets its place
            rng.shuffle(pieces)
        sides.add(from_src)
        sent += [*pieces, rng.choice(sent + pieces)]
    assert count(port, sent) == expected


def test_reading_goes_on_after_a_hole():
    numbered = list(segments(UPLOAD))
    del numbered[UPLOAD.index("200 ok\r\n")]
    found = count(FTP, numbered)
    assert (found["access_files"], found["compromised"]) == (1, 1)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("ls -l 2>&1 >/dev/null", {}),
        ("echo 'su; a > b' summary", {}),
        ("su bob", {}),
        ("sx\x7fu", {"su_attempted": 1}),
        ("sx\xff\xf7u root", {"su_attempted": 1}),
        ("ls\xff\xf8su", {"su_attempted": 1}),
        ("su\x15ls", {}),
        ("su bob\x17", {"su_attempted": 1}),
        ("sudo -i bash", {"su_attempted": 1, "shells": 1}),
        ("cat /etc/passwd", {"hot": 1}),
        ("vi /etc/passwd", {"hot": 1, "access_files": 1}),
        ("cp .rhosts old", {"file_creations": 1}),
        ("/bin/busybox wget a && chmod +x a", {"hot": 2, "file_creations": 1}),
        ("\x90" * 40, {"compromised": 1}),
        ("a" * 5000, {"compromised": 1}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_commands(typed, expected):
    assert run(TELNET, *LOGIN, f">{typed}\r\n") == {"logged_in": 1, **expected}


def test_a_completed_command_is_read_from_its_echo():
    assert run(TELNET, *LOGIN, ">rm .rh", "rm .rh", ">\t", "osts ", ">\r\0")["access_files"] == 1


def test_banners_echoes_and_output_are_not_prompts():
    assert run(TELNET, "#", "###\r\n# Keep out #", "\r\nlogin: ", *echoed("a#b$"), "Password: ") == {}
    assert run(TELNET, *LOGIN, ">cat log\r\n", "Login incorrect\r\n$ ") == {"logged_in": 1}


def test_guesses_are_counted_once_with_or_without_a_message():
    assert run(TELNET, "Password: ", *[">x\r\n", "\r\nPassword: "] * 3) == {"failed_logins": 3}
    assert run(TELNET, *[*LOGIN[:4], "\r\nLogin incorrect\r\n"] * 3) == {"failed_logins": 3}


def test_answers_typed_before_their_prompts():
    found = run(TELNET, ">admin\r\n1234\r\n", "login: ", "\r\nPassword: ", "\r\nLogin incorrect\r\n")
    assert found == {"failed_logins": 1}


def test_a_user_named_in_telnet_negotiation():
    assert run(TELNET, ">\xff\xfa\x27\0\0USER\x01root\xff\xf0", "$ ") == {"hot_login": 1, "logged_in": 1}


def test_rlogin_refusals():
    opening = ">\0root\0bob\0vt100/9600\0"
    assert run(RLOGIN, opening, "\x01Permission denied.\r\n") == {"failed_logins": 1}
    assert run(RLOGIN, opening, "\0", "Password:", ">x\r", "\r\nLogin incorrect\r\n") == {"failed_logins": 1}


@pytest.mark.parametrize(
    ("command", "is_bounce"),
    [
        ("PORT 10,0,0,1,3,255", 1),
        ("PORT 10,0,0,1,4,0", 0),
        ("EPRT |2|::1|1023|", 1),
        ("EPRT |2|::1|1024|", 0),
    ],
)
def test_only_a_bounce_is_outbound(command, is_bounce):
    assert run(FTP, f">{command}\r\n").get("outbound_commands", 0) == is_bounce


def test_encryption_ends_the_reading():
    assert run(FTP, ">AUTH TLS\r\n", "234 go\r\n", *UPLOAD) == {}
    assert run(FTP, ">AUTH TLS\r\n", "500 what?\r\n", *UPLOAD) == UPLOAD_COUNTS
    assert run(TELNET, "\xff\xfa\x26\x03\0\xff\xf0", *BREAK_IN) == {}


@pytest.mark.parametrize("port", PORTS)
def test_noise_is_read_in_bounded_memory(port):
    rng, sessions, places = random.Random(port), Sessions(), [0, 0]
    words = [turn.removeprefix(">").encode("latin-1") for turn in (*BREAK_IN, *UPLOAD, *TRUSTED)]
    words += [b"\xff\xfa", b"\x1b[" * 300, b"a" * 3000, b"'", b">" * 500]
    for turn in range(2000):
        side, payload = turn // 50 % 2, rng.choice([rng.randbytes(20), *rng.sample(words, 5)])
        places[side] += rng.choice([0] * 20 + [-5, 5, 2**31])
        sessions.feed(1, port, bool(side), places[side] % 2**32, payload)
        places[side] += len(payload)
        assert len(pickle.dumps(sessions)) < 20_000
    assert all(type(value) is int for value in sessions.close(1))


def test_idle_sessions_keep_only_their_counts_and_then_nothing(monkeypatch):
    monkeypatch.setattr(table, "MAX_READING", 2)
    monkeypatch.setattr(table, "MAX_PARKED", 3)
    sessions = Sessions()
    for connection in [*range(6), 2]:
        for segment in segments(UPLOAD):
            sessions.feed(connection, FTP, *segment)
    failures = [(sessions.close(connection) or [None] * 2)[1] for connection in range(6)]
    assert failures == [None, None, 2, 1, 1, 1]


def test_nothing_is_logged_or_kept_after_closing(caplog, capsys):
    caplog.set_level(0)
    sessions = Sessions()
    for segment in segments([*LOGIN[:3], ">hunter2"]):
        sessions.feed(1, TELNET, *segment)
    assert b"hunter2" in pickle.dumps(sessions)
    sessions.close(1)
    assert pickle.dumps(sessions) == pickle.dumps(Sessions())
    assert (caplog.text, *capsys.readouterr()) == ("", "", "")


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
@pytest.mark.parametrize(
    ("name", "port", "expected"),
    [
        ("no_conn/telnet.pcap", TELNET, {"logged_in": 1}),
        ("no_conn/ftp.pcap", FTP, {"logged_in": 1, "guest_login": 1}),
        ("no_conn/ftp_failed.pcap", FTP, {"failed_logins": 1}),
        ("with_conn/ftp-auth-tls/capture.pcap", FTP, {}),
        ("with_conn/gridftp/capture.pcap", 2811, {}),
        ("with_conn/ftp-bigtransfer-gaps/capture.pcap", FTP, {"logged_in": 1, "guest_login": 1}),
        ("with_conn/ftp-cwd-navigation/capture.pcap", FTP, {"logged_in": 1, "guest_login": 1}),
        ("with_conn/ftp-ipv4/capture.pcap", FTP, {"logged_in": 1, "guest_login": 1}),
        ("with_conn/ftp-login/capture.pcap", FTP, {"failed_logins": 1}),
    ],
)
def test_real_sessions(real_data, name, port, expected):
    """The expected counts follow from tshark's view of each session."""
    command = ["tshark", "-r", real_data / "pcap" / name, "-Y", f"tcp.port=={port} && tcp.len>0", "-Tfields"]
    fields = ["-etcp.dstport", "-etcp.seq_raw", "-etcp.payload"]
    lines = subprocess.run([*command, *fields], capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in lines.splitlines()]
    numbered = [(int(to) == port, int(seq), bytes.fromhex(payload)) for to, seq, payload in rows]
    assert count(port if port in PORTS else FTP, numbered) == expected
