import numpy as np
import pytest

from hamsi.data.reading import read_pairs, read_ratings

EXPECTED = [(1, 10, 3.5), (2, 20, 4.0), (3, 10, 0.0)]
ROWS = "1,10,3.5\n2,20,4\n3,10,0\n"
CSV = "userId,movieId,rating\n" + ROWS
LAYOUTS = {
    "csv": CSV,
    "no header": ROWS,
    "no last newline": ROWS.rstrip(),
    "tabs": ROWS.replace(",", "\t"),
    "colons": ROWS.replace(",", "::"),
    "pipes": CSV.replace(",", "|"),
    "spaces": ROWS.replace(",", " "),
    "aligned": "  1   10  3.5 \n  2\t20  4\n  3   10  0\n",
    "padded": CSV.replace(",", " , "),
    "quoted": '"user","item","rating"\n"1","10","3.5"\n"2","20","4"\n"3","10","0"\n',
    "semicolons": CSV.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": ROWS.replace(",", " ").replace(".", ","),
    "quoted decimal commas": CSV.replace("3.5", '"3,5"'),
    "sep line": "sep=;\n" + ROWS.replace(",", ";"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "header alone has crlf": CSV.replace("\n", "\r\n", 1),
    "header alone has lf": "user,item,rating\n" + ROWS.replace("\n", "\r\n"),
    "byte-order mark": ROWS.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "empty rows": "\n" + CSV.replace("\n", "\n,,\n\n"),
    "blank rows": CSV.replace("\n", "\n  \n"),
    "title": "User ratings;;\nExported;2024-01-31;\n;;\n" + CSV.replace(",", ";"),
    "title on two lines": '"My\nratings",,\n' + CSV,
    "title with a quote": 'The 12" singles\n' + CSV,
    "comments": "# user ratings only\n%made today\n" + ROWS.replace(",", " "),
    "commented header": "# item user rating\n10 1 3.5\n20 2 4\n10 3 0\n",
    "trailing delimiters": "user,item,rating\n" + ROWS.replace("\n", ",\n"),
    "unknown names": "kişi,yapıt,puan\n" + ROWS,
    "legacy bytes in the header": ("kişi,ürün,puan\n" + ROWS).encode("cp1254"),
    "any order": "RATING,Item ID,user_id\n3.5,10,1\n4,20,2\n0,10,3\n",
    "row labels": ",a,b,c\n0,1,10,3.5\n1,2,20,4\n2,3,10,0\n",
    "reviews": 'user,item,rating,text\n1,10,3.5,"a;b;c,\n""d"""\n2,20,4,a;b;c\n3,10,0,\n',
    "legacy bytes unused": b"user,item,rating,text\n1,10,3.5,\xe9\n2,20,4,\n3,10,0,\n",
    "hamsi": "2\n3 20\n3\n" + ROWS.replace(",", " "),
    "matrix market": "%%MatrixMarket matrix coordinate real general\n% note\n3 20 3\n"
    + ROWS.replace(",", " "),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_ratings_and_pairs(write, triples, layout):
    path = write(LAYOUTS[layout])
    assert triples(path) == EXPECTED
    assert [ids.decode().tolist() for ids in read_pairs(path)] == [[1, 2, 3], [10, 20, 10]]


@pytest.mark.parametrize(
    "content", ["1,2,3", "user,item,rating\n1,2,3", "Title\nuser item rating\n1 2 3"]
)
def test_a_single_rating(write, triples, content):
    assert triples(write(content)) == [(1, 2, 3.0)]


def test_columns_are_chosen_by_name_or_position(write, triples):
    path = write('w,"it\'s); --",b,c\n2,10,1,3.5\n0.5,20,2,4\n1,10,3,0\n')
    options = {"user": "B", "item": "it's); --", "value": 3}
    assert triples(path, **options) == EXPECTED
    assert read_ratings(path, weight="w", **options).weights.tolist() == [2, 0.5, 1]
    assert read_ratings(path, **options).weights is None


def test_duplicates_keep_the_latest_by_timestamp(write, triples):
    path = write("1::2::5::200\n1::2::3::100\n")
    assert triples(path) == [(1, 2, 5.0), (1, 2, 3.0)]
    assert triples(path, duplicates="last") == [(1, 2, 5.0)]
    assert triples(path, duplicates="last", timestamp=False) == [(1, 2, 3.0)]


def test_a_doubtful_header_is_not_dropped_silently(write, triples):
    path = write("who,what,how much\nann,up,3\n")
    with pytest.warns(UserWarning, match="line 1.*taken for a header") as caught:
        assert triples(path) == [("ann", "up", 3.0)]
    assert caught[0].filename.endswith("conftest.py")
    assert triples(path, header=True) == [("ann", "up", 3.0)]
    with pytest.raises(ValueError, match="line 1: the rating 'how much' is not a number"):
        triples(path, header=False)


def test_a_header_of_column_numbers_is_not_read_silently(write, triples):
    path = write("0,1,2\n" + ROWS)
    with pytest.warns(UserWarning, match="taken for data"):
        assert triples(path) == [(0, 1, 2.0), *EXPECTED]
    assert triples(path, header=True) == EXPECTED


def test_a_delimiter_can_be_given(write, triples):
    assert triples(write(ROWS.replace(",", "'")), delimiter="'") == EXPECTED


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [("1,250", ",", 1.25), ("1,250", ".", 1250), ("1.250,5", ",", 1250.5), ("0,250", None, 0.25)],
)
def test_decimal_marks(write, triples, cell, decimal, number):
    assert triples(write(f"1;2;{cell}\n"), decimal=decimal) == [(1, 2, number)]


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("978300760", 978300760),
        ("1700000000123456789", 1700000000123456789),
        ("978300760.25", 978300760.25),
        ("978.300.760", 978300760),
        ("2024-01-31", np.datetime64("2024-01-31")),
        ("2024/01/31 10:20:30", np.datetime64("2024-01-31T10:20:30")),
        ("2024-01-31T10:20:30Z", np.datetime64("2024-01-31T10:20:30")),
        ("2024-01-31T10:20:30+03:00", np.datetime64("2024-01-31T07:20:30")),
        ("31/01/2024", np.datetime64("2024-01-31")),
        ("1/31/24 1:05 PM", np.datetime64("2024-01-31T13:05")),
        ("01.02.2024 10:20", np.datetime64("2024-02-01T10:20")),
        ("31 Jan 2024", np.datetime64("2024-01-31")),
        ("January 31, 2024", np.datetime64("2024-01-31")),
    ],
)
@pytest.mark.parametrize("header", ["", "user;item;rating;date\n"])
def test_timestamps(write, header, cell, time):
    assert list(read_ratings(write(f"{header}1;2;3;{cell}\n")).timestamps) == [time]


def test_a_late_fraction_of_a_second_is_not_rounded(write):
    assert read_ratings(write("1,2,3,100\n" * 300 + "1,2,3,100.5\n")).timestamps[-1] == 100.5


def test_the_order_of_day_and_month_is_settled_by_the_data_or_the_caller(write):
    first = "1,2,3,01/02/2024\n"
    path = write(first)
    with pytest.raises(ValueError, match=r"line 1: .*'01/02/2024'.*unclear order.*date_format="):
        read_ratings(path)
    assert read_ratings(path, date_format="%m/%d/%Y").timestamps[0] == np.datetime64("2024-01-02")
    settled = read_ratings(write(first + "1,3,3,13/02/2024\n"))
    assert settled.timestamps[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize("cell", ["good", "0.5"])
def test_other_fourth_columns_are_not_timestamps(write, cell):
    assert read_ratings(write(f"1,2,3,{cell}\n")).timestamps is None


@pytest.mark.parametrize(
    "content",
    [
        "Ann Lee,Big Fish\nbob,up\n",
        "item\tuser\nBig Fish\tAnn Lee\nup\tbob\n",
        "user,item,rating,date\nAnn Lee,Big Fish,?,soon\nbob,up,,\n",
    ],
)
def test_pairs_need_no_ratings(write, content):
    users, items = read_pairs(write(content))
    assert users.decode().tolist() == ["Ann Lee", "bob"]
    assert items.decode().tolist() == ["Big Fish", "up"]


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("ml-100k", 100_000, (196, 242, 3.0)),
        ("ml-latest-small", 100_836, (1, 1, 4.0)),
        ("filmtrust.txt", 35_497, (1, 1, 2.0)),
        ("amazon-toys.csv", 167_597, ("A1VXOAVRGKGEAK", "0439893577", 5.0)),
    ],
)
def test_published_files(real_data, triples, name, count, first):
    if not (real_data / name).exists():
        pytest.skip(f"HAMSI_DATA has no {name}")
    rows = triples(real_data / name)
    assert (len(rows), rows[0]) == (count, first)


@pytest.mark.parametrize("empty", ["", ";;", " ; ; ", "  "])
@pytest.mark.parametrize(("early", "late"), [("3.5", "2.5"), ("3,5", "2,5"), ("3", "2,5")])
def test_empty_rows_and_commas_far_down_a_file(write, triples, empty, early, late):
    rows = triples(write(f"1;2;{early}\n" * 300 + f"{empty}\n4;5;{late}\n"))
    assert rows == [(1, 2, float(early.replace(",", ".")))] * 300 + [(4, 5, 2.5)]


def test_rows_far_below_their_header(write, triples):
    assert triples(write("user,item,rating\n" + ",,\n" * 300 + ROWS)) == EXPECTED
