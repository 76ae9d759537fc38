import bz2
import gzip
import io
import logging
import lzma
import subprocess
import sys
import tarfile
import zipfile
import zlib

import polars as pl
import pytest
from readers.samples import START, connections, dns_query, json_log, save, zeek_log

from tocsin.core.errors import InputError
from tocsin.readers import ReadOptions, read_all, read_chunks
from tocsin.readers.unpacking import zstd

LOG = zeek_log(connections(3)).encode()
LONG_LOG = zeek_log(connections(3000)).encode()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("./logs/conn.log")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelno == logging.WARNING]


PACKERS = {
    "gzip": gzip.compress,
    "gzip in two members": lambda data: gzip.compress(data[:100]) + gzip.compress(data[100:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "zip of gzip": lambda data: zipped(log=gzip.compress(data)),
    "tar": tarred,
}


@pytest.mark.parametrize("packer", PACKERS)
def test_packing_is_told_from_the_content(read, packer):
    records, report = read(PACKERS[packer](LOG))
    assert records.equals(read(LOG)[0])
    assert not report.has_losses


@pytest.mark.parametrize("form", ["text", "gzip", "zip", "parquet"])
def test_standard_input(read, monkeypatch, form):
    expected, _ = read(LOG)
    expected.write_parquet(parquet := io.BytesIO())
    data = {"text": LOG, "gzip": gzip.compress(LOG), "zip": zipped(a=LOG), "parquet": parquet.getvalue()}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data[form])))
    assert read_all("-")[0].equals(expected)


def test_each_member_of_a_zip_is_a_file(tmp_path):
    records, reports = read_all(save(tmp_path / "logs.zip", zipped(a=LOG, notes="Hello", b=LOG)))
    assert records["file"].to_list() == [0, 0, 0, 2, 2, 2]
    assert reports[1].path.endswith("logs.zip/notes")
    assert reports[1].passed_over


def test_a_cut_off_gzip_gives_all_its_whole_rows(read, caplog):
    half = gzip.compress(LONG_LOG)[:20_000]
    records, report = read(half)
    assert records.height == zlib.decompressobj(31).decompress(half).count(b"\n") - 5
    assert "cut off" in report.damage
    assert warnings(caplog) == [report.describe()]


@pytest.mark.parametrize("packer", ["bzip2", "xz", "zstd"])
def test_other_cut_off_files_say_so(read, packer):
    records, report = read(PACKERS[packer](LONG_LOG)[:-3])
    assert records.height > 1000
    assert "cut off" in report.damage


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(LOG)[:10] + b"\xff" * 99, "damaged"),
        (gzip.compress(LOG)[:12], "cut off"),
        (zipped(a=LOG)[:-30], "damaged or cut off"),
        (zipped(**{"[Content_Types].xml": ""}), "Save it as CSV"),
        (zipped(a=zipped(b=zipped(c=zipped(d=zipped(e=LOG))))), "layers deep"),
        (gzip.compress(LOG + b"x" * (2 << 20)), "line 10 is longer than"),
        (b"", "empty"),
    ],
    ids=["corrupt", "stump", "half a zip", "workbook", "nested", "long line", "empty"],
)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"given.*{message}"):
        read(content, name="given")


@pytest.mark.parametrize("write", [zeek_log, lambda records, path: json_log(records)], ids=["tsv", "json"])
def test_a_folder_of_rotated_logs(tmp_path, caplog, write):
    caplog.set_level(logging.INFO, "tocsin")
    for hour in (2, 10):
        logs = {
            "conn": connections(2, start=hour),
            "dns": [dns_query(0)],
            "x509": [{"ts": START, "serial": "01"}],
            "traceroute": [{"ts": START, "src": "10.0.0.1", "dst": "10.0.0.2", "proto": "udp"}],
        }
        for path, records in logs.items():
            save(tmp_path / "day" / f"{path}.{hour}.log.gz", gzip.compress(write(records, path).encode()))
    save(tmp_path / "day" / "conn-summary.2.log", "Connections by time source target\n>== Total ===\n")
    save(tmp_path / "day" / ".conn.2.log.partial", LOG)
    save(tmp_path / "stderr.log", "")
    (tmp_path / "latest").symlink_to(tmp_path / "day")
    (tmp_path / "day" / "loop").symlink_to(tmp_path)

    records, reports = read_all(tmp_path)

    assert records["uid"].to_list() == ["Cmade2", "Cmade3", "Cmade10", "Cmade11"]
    assert reports[records["file"][-1]].path.endswith("conn.10.log.gz")
    assert {"a Zeek dns log", "a Zeek x509 log", "a Zeek traceroute log"} < {r.passed_over for r in reports}
    assert [record.levelname for record in caplog.records] == ["INFO"] * 3
    assert caplog.records[-1].message.startswith("Passed over 8 files")


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(LOG)[:10] + b"\xff" * 99,
        gzip.compress(LOG)[:30],
        bytes(500),
        LOG[200:],
        LOG.replace(b"\tts", b"\t"),
    ],
    ids=["corrupt", "stump", "zeros", "headless", "no time"],
)
def test_a_damaged_conn_log_in_a_folder_gets_a_warning(tmp_path, caplog, content):
    save(tmp_path / "conn.1.log", content)
    save(tmp_path / "conn.2.log", LOG)
    assert read_all(tmp_path)[0].height == 3
    assert ["conn.1.log" in message for message in warnings(caplog)] == [True]


def test_a_foreign_file_is_an_error_only_when_named(tmp_path):
    log, notes = save(tmp_path / "conn[1].log", LOG), save(tmp_path / "notes.log", "Hello\n")
    dns = save(tmp_path / "dns.log", zeek_log([dns_query(0)], "dns"))
    assert read_all(str(tmp_path / "*.log"))[0].height == read_all([log, dns, log])[0].height == 3
    assert read_all(tmp_path, ReadOptions(input_format="zeek"))[0].height == 3
    with pytest.raises(InputError, match=r"notes\.log: no column for ts, src, dst"):
        read_all([log, notes])


@pytest.mark.parametrize(
    ("name", "message"), [("lost", "no such file"), ("*.log", "no file matches"), ("", "no files")]
)
def test_nothing_to_read(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_all(tmp_path / name)


def test_reports_are_appended(tmp_path):
    path, reports = save(tmp_path / "conn.log", LOG), []
    assert [pl.concat(read_chunks(path, ReadOptions(), reports))["file"][0] for _ in range(2)] == [0, 1]


def test_importing_is_light():
    check = "import sys, tocsin.readers; sys.exit(bool({'numba', 'sklearn', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
