import json
from datetime import timedelta

import polars as pl
import pytest
from readers.samples import START, START_TIME, save, tallies

from tocsin.core.errors import InputError
from tocsin.readers import read_all
from tocsin.readers.formats import lines

ENDS = ["src", "src_port", "dst", "dst_port", "proto"]
SIZES = ["src_packets", "dst_packets", "src_ip_bytes", "dst_ip_bytes"]
WEB = ("10.0.0.1", 40000, "10.0.0.2", 443, "tcp")
PING = ("10.0.0.1", 8, "10.0.0.2", 0, "icmp")
UNREACHABLE = ("10.0.0.2", 3, "10.0.0.1", 1, "icmp")

OLD_NFDUMP = """ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt
2026-03-14 09:30:00,2026-03-14 09:30:01,1.500,10.0.0.2,10.0.0.1,443,40000,TCP,...AP.SF,0,0,5,2260,0,0
2026-03-14 09:30:00,2026-03-14 09:30:01,1.250,10.0.0.1,10.0.0.2,40000,443,TCP,0xdb,0,0,7,464,0,0
2026-03-14 09:30:05,2026-03-14 09:30:05,0.000,10.0.0.2,10.0.0.1,0,0,ICMP,........,0,0,1,84,0,0
2026-03-14 09:30:05,2026-03-14 09:30:05,0.000,10.0.0.1,10.0.0.2,0,2048,ICMP,........,0,0,1,84,0,0
2026-03-14 09:30:06,2026-03-14 09:30:06,0.000,10.0.0.2,10.0.0.1,0,769,ICMP,........,0,0,1,56,0,0
Summary
flows,bytes,packets,avg_bps,avg_pps,avg_bpp
5,2948,15,3930,2,196
"""
NEW_NFDUMP = """firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows
2026-03-14 09:30:00.000,1.250,6,10.0.0.1,40000,10.0.0.2,443,7,464,1
2026-03-14 09:30:00.100,1.400,6,10.0.0.2,443,10.0.0.1,40000,5,2260,1
2026-03-14 09:30:05.000,0.000,1,10.0.0.1,0,10.0.0.2,8.0,1,84,1
2026-03-14 09:30:05.010,0.000,1,10.0.0.2,0,10.0.0.1,0.0,1,84,1
2026-03-14 09:30:06.000,0.000,1,10.0.0.2,0,10.0.0.1,3.1,1,56,1
"""
ARGUS = """StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,TotPkts,TotBytes,SrcBytes,Label
2026/03/14 09:30:00.000000,1.5,tcp,10.0.0.1,40000,   ->,10.0.0.2,443,FSPA_FSPA,0,0,12,2892,562,flow=Normal-V1
2026/03/14 09:30:01.000000,0.0,tcp,10.0.0.1,40001,   ->,10.0.0.2,23,S_RA,0,0,2,134,74,flow=From-Botnet-V1-TCP
2026/03/14 09:30:02.000000,3.0,tcp,10.0.0.1,40002,   ->,10.0.0.2,23,S_,0,,3,222,222,flow=To-Botnet-V1
2026/03/14 09:30:03.000000,0.0,icmp,10.0.0.1,0x0008,  <->,10.0.0.2,0xca04,ECO,0,0,2,196,98,flow=Background
2026/03/14 09:30:04.000000,0.0,icmp,10.0.0.2,0x0103,   ->,10.0.0.1,0x0000,URH,0,,1,70,70,flow=Background
2026/03/14 09:30:05.000000,0.0,tcp,10.0.0.1,40003,   ->,10.0.0.2,23,RST,0,0,2,134,74,scan
2026/03/14 09:30:06.000000,0.0,arp,10.0.0.1,,  who,10.0.0.9,,INT,,,1,60,60,flow=Background
2026/03/14 09:30:07.000000,0.0,man,0,0,,0,0,STA,,,0,0,0,
"""
AWS = f"""2 123456789012 eni-0abc 10.0.0.2 10.0.0.1 443 40000 6 5 2260 {START} {START + 50} ACCEPT OK
2 123456789012 eni-0abc - - - - - - - {START} {START + 60} - NODATA
2 123456789012 eni-0abc 10.0.0.1 10.0.0.2 40000 443 6 7 464 {START + 3} {START + 60} ACCEPT OK
2 123456789012 eni-0abc - - - - - - - {START} {START + 60} - SKIPDATA
2 123456789012 eni-0abc 10.0.0.1 10.0.0.2 0 0 1 1 84 {START} {START + 60} REJECT OK
"""
AWS_HEADER = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action "
    "log-status\n"
)
FLOWMETER_HEADERS = [
    " Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, Flow Duration, "
    "Total Fwd Packets, Total Backward Packets,Total Length of Fwd Packets, Total Length of Bwd Packets,"
    "Rate,Rate, Label",
    "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,Tot Bwd Pkts,"
    "TotLen Fwd Pkts,TotLen Bwd Pkts,Rate,Rate,Label",
    "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Total Fwd Packet,Total Bwd packets,"
    "Total Length of Fwd Packet,Total Length of Bwd Packet,Rate,Rate,Label",
]


def nfdump_record(reply=False, prefix=""):
    ends = [("2001:db8::1", 40000), ("2001:db8::2", 443)][:: -1 if reply else 1]
    return {
        f"{prefix}first": f"2026-03-14T09:30:00.{100 if reply else 0:03}",
        f"{prefix}last": "2026-03-14T09:30:01.500",
        **{"in_packets": 5 if reply else 7, "in_bytes": 2260 if reply else 464, "proto": 6},
        **{"src6_addr": ends[0][0], "src_port": ends[0][1], "dst6_addr": ends[1][0], "dst_port": ends[1][1]},
        **{"tcp_flags": "...AP.SF", "label": "<none>"},
    }


def eve(kind="flow", **changes):
    flow = {"pkts_toserver": 7, "pkts_toclient": 5, "bytes_toserver": 562, "bytes_toclient": 2330}
    flow |= {"start": "2026-03-14T10:30:00.000000+0100", "end": "2026-03-14T10:30:01.500000+0100"}
    event = {"timestamp": "2026-03-14T10:35:00.000000+0100", "flow_id": 77, "event_type": kind}
    event |= {"src_ip": "10.0.0.1", "src_port": 40000, "dest_ip": "10.0.0.2", "dest_port": 443}
    event |= {"proto": "TCP", "flow": flow, "tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"}}
    return json.dumps(event | changes) + "\n"


def as_a_spreadsheet_saves(table):
    rows = ['"' + row.replace(",", '";"') + '"' for row in table.splitlines()]
    return "\ufeffFlows of March\r\n\r\n" + "\r\n".join(rows) + "\r\n;;;\r\n"


@pytest.mark.parametrize(
    ("content", "state"),
    [(OLD_NFDUMP, "SF"), (as_a_spreadsheet_saves(OLD_NFDUMP), "SF"), (NEW_NFDUMP, None)],
)
def test_nfdump_csv(read, content, state):
    records, report = read(content)
    assert records.select(ENDS).rows() == [WEB, PING, UNREACHABLE]
    assert records.select(SIZES).rows() == [(7, 5, 464, 2260), (1, 1, 84, 84), (1, 0, 56, 0)]
    assert records.select("ts", "duration", "state", "src_bytes").row(0) == (START_TIME, 1.5, state, None)
    assert report.describe().endswith("read 5 rows (nfdump), skipped 0")


def test_nfdump_exports_joined_with_cat(read):
    records, report = read(OLD_NFDUMP + OLD_NFDUMP.replace("09:30", "10:30") + "torn,row\n")
    assert (len(records), tallies(report.skipped)) == (6, {"with too few fields": (1, 19)})


@pytest.mark.parametrize("prefix", ["", "t_"])
@pytest.mark.parametrize("block_bytes", [50, 1 << 20])
@pytest.mark.parametrize("layout", ["indented", "one line", "a line each"])
def test_nfdump_json(read, monkeypatch, prefix, block_bytes, layout):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    flows = [nfdump_record(True, prefix), nfdump_record(False, prefix)]
    content = json.dumps(flows, indent="\t" if layout == "indented" else None)
    records, report = read("\n".join(map(json.dumps, flows)) if layout == "a line each" else content)
    assert records.select("ts", "src", "duration", "state", "label", *SIZES).rows() == [
        (START_TIME, "2001:db8::1", 1.5, "SF", None, 7, 5, 464, 2260)
    ]
    assert not report.has_losses


def test_nfdump_json_cut_off(read):
    records, report = read(json.dumps([nfdump_record(), nfdump_record(True)], indent=1)[:-40])
    assert (len(records), tallies(report.skipped)) == (1, {"with broken JSON": (1, 15)})


@pytest.mark.parametrize("content", [ARGUS, as_a_spreadsheet_saves(ARGUS)])
def test_argus(read, content):
    records, report = read(content)
    assert records.select(ENDS)[[0, 3, 4]].rows() == [WEB, PING, UNREACHABLE]
    assert records["state"].to_list() == ["SF", "REJ", "S0", "OTH", "OTH", None]
    assert records["label"].to_list() == ["normal", "botnet", None, None, None, "scan"]
    assert records.select(SIZES)[1:3].rows() == [(1, 1, 60, 46), (3, 0, 180, 0)]
    assert (records["src_packets"] + records["dst_packets"]).to_list() == [12, 2, 3, 2, 1, 2]
    assert list(report.skipped) == ["of traffic that is not IP", "of Argus's own status"]
    assert "by estimate" in report.describe()


@pytest.mark.parametrize(("payloads", "expected"), [("100,2000", (100, 2000)), ("0,0", (None, None))])
def test_argus_with_counts_for_each_direction(read, payloads, expected):
    records, report = read(
        "StartTime,Proto,SrcAddr,Sport,DstAddr,Dport,SrcPkts,DstPkts,SrcBytes,DstBytes,SAppBytes,DAppBytes\n"
        f"{START}.0,tcp,10.0.0.1,40000,10.0.0.2,443,7,5,562,2330,{payloads}\n"
    )
    assert records.select(*SIZES, "src_bytes", "dst_bytes").rows() == [(7, 5, 464, 2260, *expected)]
    assert not report.notes


def test_argus_status_records_are_joined(read):
    records, _ = read(
        "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,SrcPkts,DstPkts,SAppBytes,DAppBytes\n"
        f"{START},1,tcp,10.0.0.1,40000,10.0.0.2,443,SPA_SA,3,1,100,0\n"
        f"{START + 20},0,tcp,10.0.0.1,40000,10.0.0.2,443,_PA,0,1,0,2000\n"
        f"{START + 200},0,tcp,10.0.0.2,443,10.0.0.1,40000,PA_A,1,1,30,0\n"
        f"{START + 220},2,tcp,10.0.0.1,40000,10.0.0.2,443,FA_FA,2,1,0,0\n"
        f"{START + 230},0,tcp,10.0.0.1,40000,10.0.0.2,443,S_RA,1,1,0,0\n"
        f"{START + 240},1,tcp,10.0.0.1,800,10.0.0.2,2049,SPA_SPA,4,3,50,60\n"
    )
    assert records.select(*ENDS, "duration", "state", *SIZES[:2], "src_bytes", "dst_bytes").rows() == [
        (*WEB, 222, "SF", 6, 4, 100, 2030),
        (*WEB, 0, "REJ", 1, 1, 0, 0),
        ("10.0.0.1", 800, "10.0.0.2", 2049, "tcp", 1, "S1", 4, 3, 50, 60),
    ]


def test_argus_replies_that_were_not_exported_are_unknown(read):
    records, _ = read(
        f"StartTime,Proto,SrcAddr,Sport,DstAddr,Dport,SrcPkts\n{START},udp,10.0.0.1,1,10.0.0.2,2,3\n"
    )
    assert records.select("src_packets", "dst_packets", "state").rows() == [(3, None, None)]


def test_columns_can_be_chosen_and_ignored(read):
    records, _ = read(ARGUS, columns={"label": "Dir"}, ignore=["Dur", "state"])
    assert records.select("label", "duration", "state").row(0) == ("->", None, None)
    assert read(OLD_NFDUMP, ignore=["state"])[0]["state"].count() == 0


@pytest.mark.parametrize("form", ["bare", "header", "CloudWatch", "Parquet"])
def test_aws_default_fields(read, tmp_path, form):
    content = AWS_HEADER * (form != "bare") + AWS
    if form == "CloudWatch":
        content = "".join(f"2026-03-14T09:31:00.000Z {row}\n" for row in AWS.splitlines())
    elif form == "Parquet":
        table = pl.read_csv(content.encode(), separator=" ", null_values="-")
        table.rename(lambda name: name.replace("-", "_")).write_parquet(tmp_path / "made")
        content = (tmp_path / "made").read_bytes()
    records, report = read(content)
    assert records.select(ENDS).rows() == [WEB, ("10.0.0.1", None, "10.0.0.2", None, "icmp")]
    assert records.select("ts", "duration", *SIZES).row(0) == (START_TIME, 60, 7, 5, 464, 2260)
    assert [(reason.split()[1], tally.count) for reason, tally in report.skipped.items()] == [
        ("NODATA:", 1),
        ("SKIPDATA:", 1),
    ]


def test_aws_custom_fields(read):
    records, _ = read(
        "start srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport protocol tcp-flags packets\n"
        f"{START} 10.0.0.2 10.9.9.9 - 10.0.0.1 50000 40000 6 19 5\n"
        f"{START} 10.9.9.9 10.0.0.2 10.0.0.1 10.0.0.2 40000 50000 6 3 7\n"
    )
    assert records.select("src", "dst_port", "state", *SIZES).rows() == [
        ("10.0.0.1", 50000, "SF", 7, 5, None, None)
    ]


def aws_view(interface, start=START):
    return [
        f"2 1 {interface} 10.0.0.1 10.0.0.2 40000 443 6 7 464 {start} {start + 30} ACCEPT OK 3\n",
        f"2 1 {interface} 10.0.0.2 10.0.0.1 443 40000 6 5 2260 {start} {start + 30} ACCEPT OK 19\n",
    ]


@pytest.mark.parametrize("block_bytes", [50, 1 << 20])
@pytest.mark.parametrize("lag", [0, -45, 45])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2)])
def test_aws_flow_logged_by_two_interfaces_counts_once(read, monkeypatch, block_bytes, lag, order):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    rows = aws_view("eni-a") + aws_view("eni-b", START + lag)
    rows = [rows[at] for at in order] + aws_view("eni-b", START + 3600)
    records, report = read(AWS_HEADER.replace("\n", " tcp-flags\n") + "".join(rows))
    assert records.select(*ENDS, "state", *SIZES).rows() == [(*WEB, "SF", 7, 5, 464, 2260)] * 2
    assert report.skipped["that another interface also logged"].count == 2


def test_aws_interfaces_in_files_of_their_own(tmp_path):
    header = AWS_HEADER.replace("\n", " tcp-flags\n")
    paths = [save(tmp_path / name, header + "".join(aws_view(name))) for name in ("eni-a", "eni-b")]
    records, reports = read_all(paths)
    assert records.select(SIZES).rows() == [(7, 5, 464, 2260)]
    assert tallies(reports[1].skipped) == {"that another interface also logged": (2, 2)}


@pytest.mark.parametrize("header", FLOWMETER_HEADERS)
def test_cicflowmeter(read, header):
    row = "10.0.0.1,40000,10.0.0.2,443,6,03/04/2026 09:30:00 AM,1500000,7,5,100.0,2000,Infinity,NaN,"
    content = f"{header}\n{row}BENIGN\n{header}\n{row}Web \u2013 XSS\n{row}No Label\n{',' * 13}\n"
    records, report = read(content.encode("cp1252"))
    assert set(records.select("ts", *ENDS, "duration", "src_bytes", "dst_bytes", *SIZES).rows()) == {
        (START_TIME + timedelta(days=20), *WEB, 1.5, 100, 2000, 7, 5, None, None)
    }
    assert records["label"].to_list() == ["normal", "Web \ufffd XSS", None]
    assert not report.has_losses


@pytest.mark.parametrize("prefix", ["", "Mar 14 10:35:00 sensor suricata[9]: "])
def test_suricata_among_other_events(read, prefix):
    events = [
        eve("alert"),
        eve(app_proto="tls"),
        eve()[:90] + "\n",
        eve().replace('"proto"', "proto"),
        eve(proto="ICMP", icmp_type=8, icmp_code=0, src_port=None, dest_port=None, app_proto="failed"),
    ]
    records, report = read("".join(prefix + event for event in events))
    assert records.select("ts", *ENDS, "duration", "state", "service", "uid", *SIZES).rows() == [
        (START_TIME, *WEB, 1.5, "SF", "tls", "77", 7, 5, 464, 2260),
        (START_TIME, *PING, 1.5, "OTH", None, "77", 7, 5, 464, 2260),
    ]
    assert tallies(report.skipped) == {"of other events": (1, 1), "with broken JSON": (2, 3)}


@pytest.mark.parametrize(
    ("sides", "state"),
    [
        *[("S_", "S0"), ("SR_", "RSTOS0"), ("FS_", "SH"), ("S_RA", "REJ"), ("SPA_SPA", "S1")],
        *[("FSPA_SPA", "S2"), ("SPA_FSPA", "S3"), ("SRPA_SPA", "RSTO"), ("SPA_SRPA", "RSTR")],
        *[("FSRPA_FSPA", "SF"), ("FA_FA", "SF"), ("PA_PA", None), ("SPA_PA", None)],
    ],
)
def test_states_from_flags(read, sides, state):
    header = "StartTime,Proto,SrcAddr,Sport,DstAddr,Dport,State,SrcPkts,DstPkts\n"
    records, _ = read(f"{header}{START},tcp,10.0.0.1,1,10.0.0.2,2,{sides},3,{0 if sides[-1] == '_' else 3}\n")
    assert records["state"].item() == state


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x0c\xa5\x02\x00" + bytes(40), "a binary nfcapd file. Export it with"),
        (b"\x83\x10\x00\x20" + bytes(4) + b"\xe5\x71\x2d\xcb" + bytes(40), "a binary Argus file.* ra -r"),
        (b"\x00\x05\x00\x01" + bytes(68), "raw NetFlow or IPFIX. Collect"),
        (b"\x00\x09\x00\x01" + bytes(68), "raw NetFlow or IPFIX"),
        (b"\x00\x0a\x00\x40" + bytes(12) + b"\x00\x02" + bytes(46), "raw NetFlow or IPFIX"),
        (b"ElfFile\x00" + bytes(40), "a Windows event log"),
        (b"7z\xbc\xaf\x27\x1c" + bytes(40), "7-Zip.* Unpack"),
        ("03/14/2026-09:30:00.000000  [**] [1:1:1] A rule [**]\n", "Snort's alerts"),
        ("Date first seen          Duration Proto\n", "nfdump's listing. Export"),
        (OLD_NFDUMP.partition("\n")[0] + "\nNo matching flows\n", "nfdump's output without flows"),
        (OLD_NFDUMP.partition("\n")[2], "nfdump's CSV without its header. .* without -q"),
        ("   StartTime  Flgs  Proto  SrcAddr  Sport  Dir  DstAddr  Dport\n", "ra's listing.* -c, "),
        ('[\n  {\n    "_index": "packets-2026-03-14",\n', "tshark's JSON.* Give the capture itself"),
        (eve("alert") + eve("dns"), "without flow events. Add flow"),
        (ARGUS.replace("2026/03/14 ", ""), "times have no date.* -u "),
        ("srcaddr dstaddr log-status\n10.0.0.1 10.0.0.2 OK\n", "without ts. Put start"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_all(save(tmp_path / "input", content))
