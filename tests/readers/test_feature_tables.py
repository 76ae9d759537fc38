"""Tables that are not connections."""

from datetime import UTC, datetime

import polars as pl
import pytest

import tocsin
from tocsin.readers.formats.kdd import FEATURES

CLEAN = "size,colour,label\n1.5,red,normal\n2000,,odd\n,blue,\n"
EXPECTED = pl.DataFrame(
    {"size": [1.5, 2000, None], "colour": ["red", None, "blue"], "label": ["normal", "odd", None]}
)
KDD_ROW = "0,tcp,http,SF," + ",".join(["1"] * 37)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return tocsin.read(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "size;colour;label\n1,500;red;normal\n2000;;odd\n;blue;\n",
        "My table,,\n\nsize,colour,Class\n1.5,red,Normal\n,,\n2000,NA,odd\nsize,colour,Class\n?, blue ,\n",
        "size,colour,label\n-,-,-\n$1.5,red,normal\n$2000,,odd\n,blue,\nTotal,,\n",
        "size;colour;label\n1,5;red;normal\n2.000;;odd\n;blue;\n",
        ",size,colour,label\n0,1.5,red,normal\n1,2000,,odd\n2,,blue,\n",
        'size,colour,label\n1.5,red,normal\n"2,000.0",,odd\n,blue,\n',
        '{"size":1.5,"colour":"red","label":"normal"}\n{"size":2000,"label":"odd"}\n{"colour":"blue"}\n',
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(read, text):
    assert read(text).equals(EXPECTED)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_a_converted_table_reads_back(tmp_path, suffix):
    tocsin.convert(EXPECTED, tmp_path / f"table.{suffix}")
    assert tocsin.read(tmp_path).equals(EXPECTED)


def test_columns_without_a_header_are_numbered(read):
    table = read("1,a,-1\n2,b,1\n3,a,-1\n", columns={"label": "3"}, normal=["-1"], ignore=["1"])
    assert table.rows(named=True)[:2] == [{"2": "a", "label": "normal"}, {"2": "b", "label": "attack"}]


@pytest.mark.parametrize(("end", "label"), [(",smurf.", "smurf"), (",normal,21", "normal"), ("", None)])
def test_kdd_files_get_their_names_and_lose_the_difficulty(read, end, label):
    table = read(f"{KDD_ROW}{end}\n" * 2)
    assert table.columns == [*FEATURES, "label"]
    assert table["label"].to_list() == [label] * 2


def test_negative_numbers_as_people_write_them(read):
    assert read("x,y\n\u22121.5,a\n(2),b\n3-,c\n")["x"].to_list() == [-1.5, -2, -3]


def test_a_time_is_a_key_only_if_it_holds_dates(read):
    assert read("time,x\n2026-03-14 09:30,1\n")["ts"].to_list() == [datetime(2026, 3, 14, 9, 30, tzinfo=UTC)]
    assert read("time,row\n30,1\n45,2\n").columns == ["time", "row_", "label"]


def test_what_is_lost_is_counted(read, caplog):
    table = read("x,y\n" + "1,2\n" * 40 + "oops,2\n1,2,3\n")
    assert (len(table), table["x"].null_count()) == (41, 1)
    assert (
        "1 with too many fields (at line 43); 1 unreadable x value left empty (at line 42: 'oops')"
        in caplog.text
    )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('x,y\n"1,550",1\n7,2\n', {}, "decimals or thousands"),
        ("x;y\n1.550;1\n7;2\n", {}, "decimals or thousands"),
        ("Some notes on the data.\nThey are not a table.\n", {}, "no table"),
        (CLEAN, {"columns": {"label": "verdict"}}, "no column for --column label=verdict"),
        (CLEAN, {"columns": {"src": "colour"}}, "no column for ts, dst"),
        ("date,x\n03/04/2026,1\n", {}, "--time-format"),
    ],
)
def test_what_is_unclear_is_refused(read, text, options, cause):
    with pytest.raises(tocsin.InputError, match=cause):
        read(text, **options)


def test_a_stray_table_among_logs_is_passed_over_unless_it_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "b.csv").write_text("ts,src,dst\n1773480600,10.0.0.1,10.0.0.2\n")
    assert tocsin.read(tmp_path)["src"].to_list() == ["10.0.0.1"]
    with pytest.raises(tocsin.InputError, match=r"b.csv: it holds connections, but .*a.csv holds tables"):
        tocsin.read([tmp_path / "a.csv", tmp_path / "b.csv"])
