"""Reading tables, and the `cluster` command."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import imgcompress as ic
from imgcompress.formats.csv_writer import to_csv
from imgcompress.tabular.reader import read_table

from .helpers import list_files

TABLE = "x,y\n1.5,2.25\n1.25,2.5\n9.5,-8.5\n9.75,-8.25\n"
POINTS = [[1.5, 2.25], [1.25, 2.5], [9.5, -8.5], [9.75, -8.25]]
ROWS = TABLE.removeprefix("x,y\n")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        *((TABLE.replace(",", delimiter), "x y") for delimiter in ("\t", "   ", ", ", "|", ";")),
        *((TABLE.replace(",", delimiter).replace(".", ","), "x y") for delimiter in ";\t "),
        (ROWS, "x1 x2"),
        (ROWS.replace(",", ";").replace(".", ","), "x1 x2"),
        ("\n" + TABLE.replace("\n", "\n\n"), "x y"),
        ("\ufeff" + TABLE.replace("\n", "\r\n"), "x y"),
        (TABLE.replace("\n", ",\n"), "x y"),
        ("Field trip,\n,\n" + TABLE, "x y"),
        ("sep=,\n# one, two\n" + TABLE, "x y"),
        ("name,x,\n" + "".join(f"a,{row}\n" for row in ROWS.split()), "x x3"),
        ("2019,2020\n" + ROWS, "2019 2020"),
        ("0,1\n" + ROWS, "0 1"),
        ("400nm,450nm\n" + ROWS, "400nm 450nm"),
        ("# of rooms,y\n" + ROWS, "# of rooms y"),
        ("# x y\n" + ROWS.replace(",", " "), "x y"),
        ("sample,400,450\n" + "".join(f"a,{row}\n" for row in ROWS.split()), "400 450"),
        (",x,y\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.split())), "x y"),
        ('"x" "y"\n' + "".join(f'"1" {row.replace(",", " ")}\n' for row in ROWS.split()), "x y"),
    ],
)
def test_layouts(text, names):
    table = read_table(text.encode())
    assert (" ".join(table.feature_names), table.points.tolist()) == (names, POINTS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    table = read_table("Größe\tprice\n1\t€5\n2\t€6\n".encode(encoding))
    assert (table.feature_names, table.points.tolist()) == (["Größe", "price"], [[1, 5], [2, 6]])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200.50", "(3.25)"], [1200.5, -3.25]),
        (["1.200,50", "3,25-"], [1200.5, -3.25]),
        (["$1,200.50", "-$3.25", "$-1", "($2)", "0"], [1200.5, -3.25, -1, -2, 0]),
        (["CHF 1\u2019200.50", "CHF 3"], [1200.5, 3]),
        (["1\u202f200,5 €", "−3 €"], [1200.5, -3]),
        (["48.5 kg", "50kg"], [48.5, 50]),
        (["12.5%", "1e2%"], [12.5, 100]),
        (["1,20,000", "950"], [120_000, 950]),
        (["1.200.000", "14.500"], [1_200_000, 14_500]),
        (["0.125", "14.500"], [0.125, 14.5]),
    ],
)
def test_number_formats(cells, expected):
    text = "name\tvalue\n" + "".join(f"a\t{cell}\n" for cell in cells)
    assert read_table(text.encode()).points.ravel().tolist() == expected


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", "'.", " ,"]),
)
def test_grouped_amounts_round_trip(cents, separators):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", separators)) for value in cents]
    text = "name;value\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert read_table(text.encode()).points.ravel().tolist() == [value / 100 for value in cents]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;y\n1,5;14.500\n", {}, [[1.5, 14_500]]),
        ("x,y\n1,14.500\n", {}, [[1, 14.5]]),
        ("x;y\n1;14.500\n", {"decimal": ","}, [[1, 14_500]]),
        ("x;y\n1;14.500\n", {"decimal": "."}, [[1, 14.5]]),
        ("1,5\n2,25\n", {"delimiter": ","}, [[1, 5], [2, 25]]),
        ("1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("1:2\n3:4\n", {"delimiter": ":", "header": True}, [[3, 4]]),
        ("2019 2020\n3 4\n", {"header": False}, [[2019, 2020], [3, 4]]),
        ("name,x\na,1\nb,2\nc,3\nd,6\n", {}, [[1], [2], [3], [6]]),
        ("rating,x\nAverage,1\nGood,2\nAverage,3\n", {}, [[1], [2], [3]]),
        ("company,x\nShell,1\nTotal,2\n", {"ignore": ["company"]}, [[1], [2]]),
        ("date,code,x\n01.02.2024,A1,1\n02.02.2024,B2,2\n", {}, [[1], [2]]),
    ],
)
def test_context_and_options_resolve_ambiguity(text, options, expected):
    assert read_table(text.encode(), **options).points.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,\n5,6\n", "line 4: the cell in column y is missing"),
        ("x,y\n1,2\n3\n", "line 3: the cell in column y is missing"),
        ("x,y\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("x,y\n1,2\n3,4o\n5,6\n", "line 3: the cell in column y is '4o'"),
        ("x,y\n1,2\n3,#VALUE!\n5,#VALUE!\n", "line 3: the cell in column y is '#VALUE!'"),
        ("x,y\n1,####\n3,####\n", "line 2: the cell in column y is '####'"),
        ("x,y\n1,2 kg\n3,4 kg\n5,600 g\n", "line 4: .* expected a number in kg"),
        ("x;y\n1;2,5\n3;4.5\n", "line 2 is ambiguous|line 3"),
        ("1,5\n2,25\n", "line 1 is ambiguous"),
        ("1.5,2o,3\n4,5,6\n", "line 1 is ambiguous"),
        ("x\ty\n1,500\t2\n3\t4\n", "line 2 is ambiguous"),
        ("x;y\n1;950\n3;14.500\n", "line 3 is ambiguous: .* decimal="),
        ("x\ty\n1\t950\n3\t14.500\n", "line 3 is ambiguous"),
        ("name,x\na,1.04\nb,2\nTotal,3\n", "line 4 is the total"),
        ("name,x\na,1\nSubtotal,1\nb,2\n", "line 3 is the total"),
        ("name,x\na,1\nb,2\nAverage,1.5\n", "line 4 is the total or summary"),
        ("x,y\n", "no column holds numbers"),
        ("PK\x03\x04", "export the table as CSV"),
        ("", "empty"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ic.ImgcompressError, match=message):
        read_table(text.encode())


def test_formulas_are_escaped_and_numbers_are_not():
    cells = ["-73.9", "+1e-3", "-5%", "-1+1", "=1", "@a"]
    assert to_csv(["x"], zip(cells)).decode().split()[1:] == [
        *cells[:3],
        *(f"'{cell}" for cell in cells[3:]),
    ]


def test_an_ambiguous_table_writes_nothing_until_an_option_resolves_it(cli):
    Path("table.csv").write_text("1;950\n2;14.500\n")
    assert "--decimal" in cli("cluster", "table.csv", "-o", "out", status=1).err
    assert list_files() == ["table.csv"]
    options = ["--decimal", ",", "--delimiter", ";", "--no-header"]
    (record,) = cli("cluster", "table.csv", "-k", 1, *options, "--json").records
    assert record["centers"] == [[1.5, 7725]]
    assert "--delimiter" in cli("cluster", "table.csv", "--delimiter", "ab", status=2).err


def test_other_columns_are_named_and_pass_through(cli):
    Path("table.csv").write_text('id,name,x,w\n007,=1+1,0,1\n-8.5,"b, c",1,3\n009,d,50,1\n')
    result = cli("cluster", "table.csv", "-k", 2, "--ignore", "id", "--weights", "w", "-o", "out")
    assert "columns left out: id, name, w" in result.out
    assert list_files("out") == ["centers.csv", "labels.csv", "scatter.png"]
    rows = list(csv.DictReader(io.StringIO(Path("out/labels.csv").read_text())))
    assert [(row["id"], row["name"], row["cluster"]) for row in rows] == [
        ("007", "'=1+1", "0"),
        ("-8.5", "b, c", "0"),
        ("009", "d", "1"),
    ]
    assert Path("out/centers.csv").read_text().split()[1] == "0,2,0.75"


def test_npy_in_many_dimensions(cli):
    np.save("points.npy", np.repeat(np.eye(4), 3, axis=0))
    assert "k = 4 (suggested), inertia 0" in cli("cluster", "points.npy", "-o", "plot.png").out
    assert list_files() == ["plot.png", "points.npy"]
