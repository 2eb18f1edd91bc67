import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamsi.data.reading import read_ratings
from hamsi.data.reading.dialect import MAX_LINE_CHARACTERS
from hamsi.data.reading.table import MAX_COLUMNS

MATRIX_MARKET = "%%MatrixMarket matrix coordinate real general\n"
BAD_ROWS = {
    "1,2": "it has 2 cells, but the table has 3 columns",
    "1,2,3,5": "it has 4 cells, but the table has 3 columns",
    "1,2,": "the rating is missing",
    ",2,3": "the user id is missing",
    "1, ,3": "the item id is missing",
    "1,2,good": "the rating 'good' is not a number",
    "1,2,nan": "the rating nan is not a finite",
    "1,2,-inf": "the rating -inf is not a finite",
    '1,"2,3': "a quote is stray or never closed",
    '1,"2,3\n4,5",3': "the item id '2,3\\n4,5' holds a line break",
}


@pytest.mark.parametrize("row", BAD_ROWS)
@pytest.mark.parametrize("rows_before", [3, 3000])
def test_a_bad_row_names_its_file_and_line(write, row, rows_before):
    path = write("Title\n\nuser,item,rating\n" + "1,2,3\n\n" * rows_before + f"{row}\n4,5,1\n")
    message = f"{path}: line {4 + 2 * rows_before}: {BAD_ROWS[row]}"
    with pytest.raises(ValueError, match=re.escape(message)):
        read_ratings(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,bad\n3,4,5\n", "line 1: the rating 'bad'"),
        ("ann,up,NA\nbob,heat,5\n", "line 1: the rating 'NA'"),
        ("ann,up,bad\nann,heat,5\n", "line 1: the rating 'bad'"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1: it has 2 cells"),
        ("My ratings\n3,4,5\n", "line 1: it has one cell, and no header follows"),
        ("user,item,rating\n1,2,3\nuser,item,rating\n4,5,6\n", "line 3: the rating 'rating'"),
        ("user,item,rating\n1,2,3,5\n1,3,4,5\n", "line 1: it has 3 cells, but the table has 4"),
        ('user,item,rating,text\n1,2,3,"a\nb"\n,,,\n1,3,x,c\n', "line 5: the rating 'x'"),
        ("1::2::3::100\n1::3::4::\n", "line 2: the timestamp is missing.*timestamp=False"),
        ("1,2,3,2024-01-31\n1,3,4,2024-02-31\n", "line 2: the timestamp '2024-02-31' is not a"),
        ("1;2;950\n1;3;1,250\n", "line 2: the rating '1,250' may have a decimal comma or a thou"),
        ("1;2;3,5\n1;3;2,5\n1;4;1.5\n", "line 3: the rating '1.5' is in a column with both"),
        ("ann,2,3\nŞule,3,4\n".encode("cp1254"), "line 2: it is not valid text.*encoding="),
        ("1,2,3\n".encode("utf-16-le"), "line 1: it holds zero bytes"),
        ("1,2,3\n".encode("utf-16")[:-1], "truncated data"),
        ("", "it has no rows"),
        ("# nothing\n", "it has no rows"),
        ("user,item,rating\n", "it has no rows below its header"),
        ("1,2\n3,4\n", "holds the user and the item and the value"),
        ("user,item,timestamp\n1,2,3\n", "holds the value"),
        ("user,a,b,c,d,e,f,g\n1,2,3,4,5,1,2,3\n", "holds the item and the value"),
        ("2\n3 3\n2\n1 1 5\n", "it states 2 ratings, but holds 1"),
        ("2\n3 3\n2\n1 1 5\n0 1 5\n", "line 5: the user 0 is not a number from 1 to 3"),
        (MATRIX_MARKET + "3 3 1\n1 4 5\n", "line 3: the item 4 is not a number from 1 to 3"),
        (MATRIX_MARKET + "3 3\n", "line 2: expected the numbers of rows"),
        (MATRIX_MARKET.replace("general", "symmetric") + "3 3 1\n2 1 5\n", "line 1: .*symmetric"),
    ],
)
def test_a_refusal_names_its_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_ratings(write(content))


@pytest.mark.parametrize("row", ["1,2", "1,2,x"])
@pytest.mark.parametrize("between", ["", "\n", ",,\n", '"a",2,3\n'])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_are_counted_across_blocks(write, row, between, ending):
    top = "user,item,rating\n" + "1,2,3\n" * 2000 + between + "1,2,3\n" * 1500
    with pytest.raises(ValueError, match=f"line {len(top.splitlines()) + 1}: "):
        read_ratings(write((top + row).replace("\n", ending)))


def test_a_negative_weight_names_its_line(write):
    with pytest.raises(ValueError, match=r"line 2: the weight -1\.0 is negative"):
        read_ratings(write("1,2,3,1\n1,3,3,-1\n"), weight=3)


def test_limits(write):
    with pytest.raises(ValueError, match="line 1: it has 1,048,576 characters or more"):
        read_ratings(write("1" * MAX_LINE_CHARACTERS))
    with pytest.raises(ValueError, match="the limit is 10,000"):
        read_ratings(write("1," * MAX_COLUMNS + "1\n"))


@pytest.mark.parametrize(
    "options",
    [
        {"ids": "float"},
        {"ids": ("text",)},
        {"duplicates": "sum"},
        {"decimal": ";"},
        {"delimiter": "\n"},
        {"user": "nobody"},
        {"date_format": "%Q"},
    ],
)
def test_a_bad_option_is_named(write, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read_ratings(write("user,item,rating,date\n1,2,3,4\n"), **options)


@given(
    before=st.lists(st.sampled_from(["1,2,3,a", "", ",,,", " ", '4,5,6,"a\nb"']), max_size=6),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_the_line_is_right_whatever_comes_before(tmp_path_factory, before, ending):
    top = "\n".join(["user,item,rating,text", *before, ""])
    path = tmp_path_factory.mktemp("lines") / "ratings.csv"
    path.write_bytes((top + "7,8,x,a\n").replace("\n", ending).encode())
    with pytest.raises(ValueError, match=f"line {len(top.splitlines()) + 1}: the rating 'x'"):
        read_ratings(path)


@given(
    st.lists(st.sampled_from([b"1", b"a", b",", b"::", b" ", b'"', b"\n", b"\r", b"\xff", b"#"]))
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_bytes_give_ratings_or_a_value_error(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("bytes") / "ratings.txt"
    path.write_bytes(b"".join(pieces))
    try:
        assert len(read_ratings(path)) > 0
    except ValueError as error:
        assert str(error).startswith(str(path))  # noqa: PT017


@pytest.mark.parametrize("line_break", ["\r", "\n", "\r\n"])
def test_a_line_break_in_the_first_cell_of_an_irregular_file(write, line_break):
    with pytest.raises(ValueError, match=r"line 2: the user id .* holds a line break"):
        read_ratings(write(f'user,item,rating\r\n"a{line_break}b",1,2\n \nc,1,2\n'))


def test_cut_off_utf_16(write):
    with pytest.raises(ValueError, match="cut off, or needs another encoding="):
        read_ratings(write("1,2,3\n".encode("utf-16")[:-1]))


@pytest.mark.parametrize("before_the_edge", [0, 2, 4])
def test_a_cut_off_row_at_the_edge_of_duckdbs_buffer(write, before_the_edge):
    row = "1,2,3," + "x" * 1017 + "\n"
    rows = row * (2**13 - 1) + row[: -1 - before_the_edge] + "\n"
    with pytest.raises(ValueError, match="line 8193: it has 1 cell"):
        read_ratings(write(rows + "1234"))


def test_a_late_point_among_decimal_commas(write):
    with pytest.raises(ValueError, match=r"line 301: the rating '1\.250' is in a column with both"):
        read_ratings(write("1;2;3,5\n" * 300 + "1;2;1.250\n"))


@pytest.mark.parametrize("irregular", ["", " \n"])
def test_a_row_with_only_unused_cells_is_not_empty(write, irregular):
    with pytest.raises(ValueError, match="line 302: the user id is missing"):
        read_ratings(write("user,item,rating,text\n" + "1,2,3,a\n" * 300 + ",,,a\n" + irregular))
