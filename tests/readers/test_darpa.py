from datetime import UTC, datetime

SESSIONS = """\
1  03/04/1998 08:00:45 01:02:03 telnet 1024 23 010.000.001.010 010.020.030.008 0 -
2  03/04/1998 08:00:46 00:00:01 domain/u 53 53 010.000.001.010 010.020.030.008 0 -
3  03/04/1998 08:00:47 00:00:01 eco/i - - 010.000.001.010 010.020.030.008 1 sweep
4  03/04/1998 08:00:48 00:00:01 ecr/i - - 010.000.001.010 010.020.030.008 0 -
5  03/04/1998 08:00:49 00:00:01 frag/i - - 010.000.001.010 010.020.030.008 0 -
6  03/04/1998 08:00:50 00:00:01 771/u:r5 9 771 010.000.001.010 010.020.030.008 0 -"""


def test_sessions(read):
    records, report = read(SESSIONS)
    assert (report.format, report.has_losses) == ("darpa", False)
    assert records.select("ts", "src", "dst", "duration", "src_bytes").row(0) == (
        *(datetime(1998, 3, 4, 8, 0, 45, tzinfo=UTC), "10.0.1.10", "10.20.30.8", 3723.0, None),
    )
    assert records.select("proto", "service", "src_port", "dst_port", "label").rows() == [
        ("tcp", "telnet", 1024, 23, "normal"),
        ("udp", "domain", 53, 53, "normal"),
        ("icmp", "eco", 8, 0, "sweep"),
        ("icmp", "ecr", 0, 8, "normal"),
        ("icmp", "frag", None, None, "normal"),
        ("udp", "771", 9, 771, "normal"),
    ]


def test_lists_joined_without_a_line_feed_lose_the_joint_and_say_so(read):
    records, report = read(SESSIONS + SESSIONS)
    assert (records.height, report.skipped["with too many fields"].first_line) == (10, 6)


def test_the_protocol_outlives_an_ignored_service(read):
    records, _ = read(SESSIONS, ignore=["service"])
    assert records.select("proto", "service").row(1) == ("udp", None)
    assert read(SESSIONS, ignore=["proto"])[0]["proto"].count() == 0
