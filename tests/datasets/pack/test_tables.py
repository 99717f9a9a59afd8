"""`tfdyno pack` on plain tables."""

import datetime
import gzip
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from pack_support import contents, packed, put, read
from tfdyno.datasets.pack import delimited, table_files

CLEAN = "id,name,price,count,sold\n007,Zoë,1234.5,1200,yes\n008,Al,,0,no\n009,Bo,0.25,,no\n"
SEMICOLONS = CLEAN.replace(",", ";")


def column(folder, name, dtype):
    """A feature's values in the order of the table's `row` column."""
    values = [e.get(name, [None]) for e in sorted(read(folder), key=lambda e: e["row"])]
    if dtype.startswith("float64"):
        values = [np.frombuffer(value[0]).tolist() for value in values]
    elif dtype.startswith("float32"):
        values = [[float(str(np.float32(number))) for number in value] for value in values]
    values = [[None if v != v else v for v in value] for value in values]
    return values if "[" in dtype else [value[0] for value in values]


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (delimited, table_files):
        monkeypatch.setattr(module, "BLOCK_SIZE", 1024)


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        (["0", "", "-3"], "int64", [0, None, -3]),
        (["12.0", "1e3", " 7 ", "N/A"], "int64", [12, 1000, 7, None]),
        (["9007199254740993", "", "+1"], "int64", [9007199254740993, None, 1]),
        (["00123", "45"], "string", [b"00123", b"45"]),
        (["+4930123456", "0"], "string", [b"+4930123456", b"0"]),
        (["12345678901234567890123", "1"], "string", [b"12345678901234567890123", b"1"]),
        (["0x1F", "0x20"], "string", [b"0x1F", b"0x20"]),
        (["19.99", "0", "", "0.12345679", "1e-30"], "float32", [19.99, 0, None, 0.12345679, 1e-30]),
        (["1700000000.123", "", "0.5"], "float64", [1700000000.123, None, 0.5]),
        (["1700000100", "0.5"], "float64", [1700000100, 0.5]),
        (["52.5200066", "1e300", "1e-300"], "float64", [52.5200066, 1e300, 1e-300]),
        (["1700000000.123456789", "1"], "string", [b"1700000000.123456789", b"1"]),
        (["9007199254740993", "0.5"], "string", [b"9007199254740993", b"0.5"]),
        (['"1,234.5"', "2"], "float32", [1234.5, 2]),
        (['"1,2"', '"3,4"'], "string", [b"1,2", b"3,4"]),
        (["TRUE", "false", ""], "int64", [1, 0, None]),
        (["NA", "DE", ""], "string", [b"NA", b"DE", b""]),
        (["2024-01-02", '"two\nlines"'], "string", [b"2024-01-02", b"two\nlines"]),
        (["", ""], "string", [b"", b""]),
    ],
)
def test_a_column_of_text_gets_the_type_that_loses_nothing(tfdyno, cells, dtype, expected):
    put("t.csv", "".join(["row,x\n", *(f"{n},{c}\n" for n, c in enumerate(cells))]).encode())
    assert packed(tfdyno, "t.csv")["features"]["x"] == dtype
    assert column("out", "x", dtype) == expected


@pytest.mark.parametrize(
    ("late", "dtype", "last"),
    [
        ("0.5", "float32", 0.5),
        ("007", "string", b"007"),
        ("?!", "string", b"?!"),
        ("", "int64", None),
    ],
)
def test_the_last_row_counts_for_the_type(tfdyno, small_blocks, late, dtype, last):
    put("t.csv", ("row,x\n" + "".join(f"{n},5\n" for n in range(999)) + f"999,{late}\n").encode())
    result = packed(tfdyno, "t.csv")
    assert result["features"]["x"] == dtype and column("out", "x", dtype)[-1] == last
    note = "x looks like numbers, but stays text, since row 1,000 has '?!'"
    assert result["notes"] == [note] * (late == "?!")


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (pa.array([1, None], pa.int8()), "int64", [1, None]),
        (pa.array([2**64 - 1, 0], pa.uint64()), "string", [b"18446744073709551615", b"0"]),
        (pa.array([0.1, None], pa.float32()), "float32", [0.1, None]),
        (pa.array([0.1, 2.0]), "float32", [0.1, 2]),
        (pa.array([1 / 3, None]), "float64", [1 / 3, None]),
        (pa.array([True, None]), "int64", [1, None]),
        (pa.array(["12", None], pa.large_string()), "string", [b"12", b""]),
        (pa.array(["b", "a"]).dictionary_encode(), "string", [b"b", b"a"]),
        (pa.array([b"\xff", b""]), "string", [b"\xff", b""]),
        (pa.array([Decimal("19.99"), None]), "float32", [19.99, None]),
        (
            pa.array([10**18 + 1, 0], pa.timestamp("ns")),
            "int64, nanoseconds since 1970",
            [10**18 + 1, 0],
        ),
        (pa.array([datetime.date(1970, 1, 3), None]), "int64, days since 1970", [2, None]),
        (pa.array([[1, 300], None, []]), "int64[]", [[1, 300], [], []]),
        (pa.array([[0.5, 1], [2, 3]], pa.list_(pa.float32(), 2)), "float32[2]", [[0.5, 1], [2, 3]]),
        (pa.array([[1 / 3], []]), "float64[]", [[1 / 3], []]),
        (pa.array([["a", ""], ["b"]]), "string[]", [[b"a", b""], [b"b"]]),
        (pa.array([[[1], [2]], None]), "string", [b"[[1], [2]]", b""]),
        (pa.nulls(2), "string", [b"", b""]),
    ],
    ids=range(18),
)
def test_the_types_of_parquet(tfdyno, values, dtype, expected):
    table = pa.table({"row": range(len(values)), "x": values})
    pyarrow.parquet.write_table(table, "t.parquet", row_group_size=1)
    assert packed(tfdyno, "t.parquet")["features"]["x"] == dtype
    assert column("out", "x", dtype) == expected


def test_json_keys_may_come_late_and_dates_stay_as_written(tfdyno, small_blocks):
    rows = [{"row": n, "x": 1, "day": "2024-01-02T03:04:05", "id": "7"} for n in range(99)]
    rows.append({"row": 99, "x": 0.5, "user": {"age": 0}, "tags": ["a"]})
    put("t.jsonl", "\n\n".join(map(json.dumps, rows)).encode("utf-8-sig"))
    types = packed(tfdyno, "t.jsonl")["features"]
    assert {name: column("out", name, types[name])[-2:] for name in types} == {
        "row": [98, 99],
        "x": [1, 0.5],
        "day": [b"2024-01-02T03:04:05", b""],
        "id": [b"7", b""],
        "user.age": [None, 0],
        "tags": [[], [b"a"]],
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("T.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("t.csv", CLEAN.replace("\n", "\r").encode("cp1252")),
        ("t.csv.gz", gzip.compress(CLEAN.replace(",", ", ").replace("ë", "e\u0308").encode())),
        ("t.csv", f"Sales, 2024\nExported:,today\n\n{CLEAN}\n  \n,,,,\n".encode()),
        ("t.csv", f"Who,,How much,,\n{CLEAN}".replace("\n", ",\n").encode()),
        ("t.csv", "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.split())).encode()),
        ("t.csv", f"sep=;\n{SEMICOLONS.replace('.', ',')}".encode()),
        ("t.csv", SEMICOLONS.replace(".", ",").replace("12", "1.2").encode()),
        ("t.txt", f"```csv\n{CLEAN.replace(',', '|')}```".encode()),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("options", [(), ("--label", "SOLD")])
def test_a_table_as_people_save_it_gives_the_same_bytes(tfdyno, name, content, options):
    packed(tfdyno, put("clean.csv", CLEAN.encode()), *options, output="clean")
    packed(tfdyno, put(name, content), *options)
    assert contents("out") == contents("clean")


def test_every_format_gives_the_same_bytes_however_it_is_cut(tfdyno, small_blocks):
    rows = [{"x": n / 4, "kind": "abc"[n % 7 % 3]} for n in range(700)]
    put("t.csv", "".join(["x,kind\n", *("{x},{kind}\n".format(**row) for row in rows)]).encode())
    put("t.jsonl", "\n".join(map(json.dumps, rows)).encode())
    for part, own in enumerate((rows[:9], rows[9:])):
        path = put(f"t.parquet/part-{part}.parquet", b"")
        pyarrow.parquet.write_table(pa.Table.from_pylist(own), path)
    put("t.parquet/_SUCCESS", b"")
    for kind in ("csv", "jsonl", "parquet"):
        options = ("--label", "kind", "--fractions", ".8,.1,.1", "--shards", 3)
        splits = packed(tfdyno, f"t.{kind}", *options, output=kind)["splits"]
        assert splits["test"]["classes"] == {"a": 30, "b": 20, "c": 20}
    assert contents("csv") == contents("jsonl") == contents("parquet")
    found = [[e["x"][0] for e in read("csv", split)] for split in splits]
    assert sorted(x for own in found for x in own) == [row["x"] for row in rows]
    assert all(abs(np.corrcoef(own, range(len(own)))[0, 1]) < 0.3 for own in found)
    assert [e["kind"] for e in read("csv", "test")].count([0]) == 30


@pytest.mark.parametrize(
    ("cells", "kind", "stored", "names"),
    [
        (["no", " yes"], "2 classes", [0, 1], ["no", "yes"]),
        (["True", "false"], "2 classes", [1, 0], ["false", "true"]),
        (["2", "1.0"], "3 classes", [2, 1], ["0", "1", "2"]),
        (["-1", "1"], "int64", [-1, 1], ["-1", "1"]),
        (["21", "3"], "22 classes", [21, 3], list(map(str, range(22)))),
        (["0.5", "2"], "float32", [0.5, 2], []),
    ],
)
def test_text_labels_are_numbered_and_numbers_stay(tfdyno, cells, kind, stored, names):
    put("t.csv", "".join(["row,y\n", *(f"{n},{cells[n % 2]}\n" for n in range(20))]).encode())
    result = packed(tfdyno, "t.csv", "--label", "y")
    assert (result["features"]["y"], result["classes"]) == (kind, names)
    assert column("out", "y", kind) == stored * 10


def test_classes_that_look_like_one_are_pointed_out(tfdyno):
    put("t.csv", b"x,y\n1,cat\n2,Cat.\n3,dog\n")
    assert packed(tfdyno, "t.csv", "--label", "y")["notes"][0].endswith("spellings: Cat., cat")


def test_a_column_of_splits_is_followed_and_only_train_needs_labels(tfdyno):
    put("t.csv", b"x,y,Split\n1,a,train\n2,b,Val\n3,,test\n4,,train\n5,a,holdout\n")
    said = tfdyno("pack", "t.csv", "--output", "out", "--label", "y", "--json", status=1)
    assert json.loads(said.out) == {
        "bad": [
            {"path": "row 4", "cause": "has no y"},
            {"path": "row 5", "cause": "is not in train, validation or test"},
        ]
    }
    packed(tfdyno, "t.csv", "--label", "y", "--skip-bad")
    found = [[e["y"] for e in read("out", split)] for split in ("train", "validation", "test")]
    assert found == [[[0]], [[1]], [[-1]]]


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("t.csv", b"", 2, "is empty"),
        ("t.csv", b"a,b\n", 2, "has no rows"),
        ("t.csv", b"5.1,3.5,setosa\n4.9,3.0,setosa\n", 2, "has no header"),
        ("t.csv", b"a,a\n1,2\n", 2, "more than one column called a"),
        ("t.csv", b"a,b\n1,2\n3,4\n1,2,3\n", 2, "2 columns, but a row with 3: '1,2,3'"),
        ("t.csv", b'a,b\n1,x\n2,"y\n3,z\n', 2, "never closed"),
        ("t.csv", b'a,b\nx,1\n"y,2\n5" z,3\n', 2, "in or after line 3"),
        ("t.csv", b"a,b\nx,1\nTotal,1\n", 2, "row of totals"),
        ("t.csv", b"a;b\nx;1.234\n", 2, "like 1.234"),
        ("t.csv", "ä,b\n".encode() + b"1,2\n" * 500 + b"\xe9,2\n", 2, "Save it as UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], 1, "damaged or cut short"),
        ("t.xlsx", b"PK\x03\x04\x14\0\0\0", 2, "Save a spreadsheet as CSV"),
        ("t.parquet", b"PAR1 and no more", 1, "damaged or cut short"),
        ("t.parquet", b"version https", 1, "damaged or cut short"),
        ("t.json", b'[{"a": 1}]', 2, "one object on each line"),
        ("t.jsonl", b'{"a": 1}\n{"a": "x"}', 2, "at about line 2"),
        ("t.jsonl", b'{"a": 18446744073709551615}', 2, "would be rounded"),
    ],
    ids=range(17),
)
def test_a_bad_table_is_refused_with_its_cause(
    tfdyno, small_blocks, name, content, status, message
):
    assert message in tfdyno("pack", put(name, content), "--output", "out", status=status).err
    assert [path.name for path in Path().iterdir()] == [name]


def test_a_wrong_or_forgotten_column_is_pointed_out(tfdyno):
    put("t.csv", b"file,kind\na.JPG,x\n")
    said = tfdyno("pack", "t.csv", "--output", "out", "--label", "knid", status=2)
    assert "no column knid. Give --label one of: file, kind" in said.err
    assert "add --image file" in packed(tfdyno, "t.csv")["notes"][0]


def test_a_wide_table_keeps_each_columns_own_type(tfdyno, monkeypatch):
    monkeypatch.setattr(table_files, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(table_files, "_FEWEST_ROWS", 7)
    rows = [[n] * 60 for n in range(100)]
    rows[90][1:6] = ["0.5", "", "007", "1700000000.5", "nan"]
    lines = [["row", *(f"x{n}" for n in range(1, 60))], *rows]
    put("t.csv", "\n".join(",".join(map(str, line)) for line in lines).encode())
    types = packed(tfdyno, "t.csv")["features"]
    found = [column("out", f"x{n}", types[f"x{n}"])[89:91] for n in range(1, 7)]
    assert found == [
        [89, 0.5],
        [89, None],
        [b"89", b"007"],
        [89, 1700000000.5],
        [89, None],
        [89, 90],
    ]
    assert [types[f"x{n}"] for n in (1, 2, 59)] == ["float32", "int64", "int64"]


def test_stray_quotes_in_tab_separated_text_lose_no_rows(tfdyno, small_blocks):
    texts = ["plain"] * 300 + ['"never closed', "é", 'he is 6" tall', '"Wow" she said']
    lines = ["text\trow", *(f"{text}\t{n}" for n, text in enumerate(texts))]
    packed(tfdyno, put("t.tsv", "\n".join(lines).encode("cp1252")))
    assert column("out", "text", "string") == [text.encode() for text in texts]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (b"country,2020\nx,1\n", ["country", "2020"]),
        (b"a,,,y\n1,2,2,1\n", ["a", "column_2", "column_3", "y"]),
        (b",y\n90210,a\n48113,b\n", ["column_1", "y"]),
        (b'{"a": NaN, "NaN": "\\" NaN"}\n{"a": 1}', ["a", "NaN"]),
    ],
)
def test_no_column_is_lost_to_an_unusual_header(tfdyno, content, names):
    assert list(packed(tfdyno, put("t.txt", content))["features"]) == names


def test_times_in_two_units_are_refused(tfdyno):
    for unit in ("ms", "ns"):
        table = pa.table({"at": pa.array([1], pa.timestamp(unit))})
        pyarrow.parquet.write_table(table, put(f"t.parquet/{unit}.parquet", b""))
    assert "Use one unit" in tfdyno("pack", "t.parquet", "--output", "out", status=2).err
