import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from manyarms import table_files
from manyarms.errors import ManyarmsError
from manyarms.table_files import escape_cell, read_table, table_bytes, to_numbers, unescape_cell

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "code,rt\n007,1.5\n1E5,0.25\n",
        "\ufeffcode;rt\r\n007;1,5\r\n1E5;0,25",
        "code\trt\r007\t1.5\r1E5\t0.25\r",
        "code rt\n007  1.5\n1E5 0.25\n",
        "sep=;\nMy study, week 2, by Zoë;\n;\n CODE ;Rt;;\n\n007;1,5;;\n;;;\n1E5 ; 0,25;;\n",
        '"","code","rt"\n"1","007",1.5\n"2","1E5","0,25"\n',
        "code,rt\n007,1.5\n\ufeffcode,rt\n1E5,0.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, text):
    table = read_table(saved(text), required=("code", "rt"))
    assert list(table) == ["code", "rt"]
    assert list(table["code"]) == ["007", "1E5"]
    assert list(to_numbers(table["rt"])) == [1.5, 0.25]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["früh", "€5", "Øre", "José’s"])
def test_excels_encodings_keep_accents(saved, encoding, word):
    table = read_table(saved(f"a;b\r\n{word};1\r\nx;2\r\n".encode(encoding)))
    assert list(table["a"]) == [word, "x"]


def test_a_workbooks_formatting_is_no_data_and_its_limit_refuses(tmp_path):
    book = Workbook()
    for row in (["a", "b"], [1, 2]):
        book.active.append(row)
    book.active["XFD50000"].number_format = "0.0"
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").to_dict("index") == {2: {"a": "1", "b": "2"}}
    for column in range(3, table_files.MAX_COLUMNS + 2):
        book.active.cell(1, column, f"c{column}")
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ManyarmsError, match="limit of 2,000 columns"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b\n12.500;1,71\n950;1,8\n", 12500),
        ("a;b\n12.500;1.71\n950;1.8\n", 12.5),
        ('a,b\n"12,500",1.71\n950,1.8\n', 12500),
        ("a,b\n1.234,x\n2.345,y\n", 1.234),
        ("a;b\n12.500;x\n31.250;y\n", None),
        ("a,b\n12.500,x\n950,y\n", None),
    ],
)
def test_the_file_decides_what_a_mark_means_if_the_column_cannot(saved, text, first):
    cells = read_table(saved(text))["a"]
    if first is None:
        with pytest.raises(ManyarmsError, match="line 2.*--decimal point"):
            to_numbers(cells)
    else:
        assert to_numbers(cells).iloc[0] == first


def test_the_index_is_the_line_in_the_file(saved):
    assert list(read_table(saved("Title\n\na,b\n1,2\n\n3,4\n")).index) == [4, 6]


def test_a_workbook_keeps_codes_as_they_are_shown(tmp_path):
    book = Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in (["Week 2"], [], ["Code", "rt"], [7, 1.5], ["1E5", None]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", required=("code", "rt"))
    assert table.to_dict("index") == {4: {"code": "007", "rt": "1.5"}, 5: {"code": "1E5", "rt": ""}}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,143", "0,53"], [1.143, 0.53]),
        (["1,143", "0.53"], [1143, 0.53]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["−3", "1 200", "NA", "inf"], [-3, 1200, np.nan, np.nan]),
    ],
)
def test_the_column_decides_what_a_mark_means(cells, numbers):
    np.testing.assert_equal(to_numbers(pd.Series(cells)).to_numpy(), numbers)


def test_an_ambiguous_comma_is_refused(saved):
    with pytest.raises(ManyarmsError, match="line 3.*decimals or thousands"):
        to_numbers(read_table(saved('a,rt\nx,987\ny,"1,143"\n'))["rt"])


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"\x1f\x8b\x08\0", "t.rds", r"an R object.*write.csv\(readRDS"),
        (b"\x1f\x8b\x08\0", "t.csv", "not a table of text"),
        ("", "t.csv", "empty"),
        ("a,b,c\n1,57,3\n2,5", "t.csv", "last line is cut short"),
        ("a,c\n1,2\n", "t.csv", "no column 'b'"),
        ("a,b,B\n1,2,3\n", "t.csv", "two columns are named 'b'"),
        ("a,b\n1,2\n1,2,5\n", "t.csv", "line 3 has more cells"),
        ("a,b\n" + "1,2\n" * 99 + "1,2,5\n", "t.csv", "line 101 has more cells"),
        ('a,b\n1,2\n"1,2\n3,4\n', "t.csv", "line 3: a quotation mark"),
        ("a,b\n1,2\n", "t.xlsx", "not a readable workbook"),
        ("a,b" + ",c" * 3000, "t.csv", "limit of 2,000 columns"),
    ],
    ids=range(11),
)
def test_a_refusal_names_the_file_and_the_cause(saved, content, name, cause):
    with pytest.raises(ManyarmsError, match=f"{name}.*{cause}"):
        read_table(saved(content, name), required=("a", "b"))


def test_files_past_the_limits_are_refused(saved):
    with pytest.raises(ManyarmsError, match="limit of 3,000,000 rows"):
        read_table(saved("a,b\n" + "\n" * table_files.MAX_ROWS))
    with saved("").open("wb") as file:
        file.truncate(table_files.MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(ManyarmsError, match="limit of 250 MB"):
        read_table(file.name)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@é", "-3"], "b": [-2.0, 0.5, None]})
    (tmp_path / "t").write_bytes(table_bytes(table))
    assert (tmp_path / "t").read_bytes().decode() == "\ufeff'=a,b\n'=1+1,-2\n'@é,0.5\n-3,\n"


@SEEDED
@given(st.text("'=+-@\t1a"))
def test_escaping_can_be_undone(text):
    assert unescape_cell(escape_cell(text)) == text


@SEEDED
@given(
    st.lists(
        st.tuples(
            st.text("'=+-@07Eaé日,;| \"\n").map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(table_bytes(pd.DataFrame(rows, columns=["text", "number"])))
    table = read_table(path, required=("text", "number"))
    assert list(zip(table["text"], to_numbers(table["number"]), strict=True)) == rows


def test_escaping_needs_no_pandas(pytestconfig):
    code = "import sys, manyarms.table_files; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath).returncode == 0
