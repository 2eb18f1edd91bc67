import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamsi.data.reading import read_pairs, read_ratings
from hamsi.data.reading.dialect import HEAD_LINES

PLAIN_START = "5,6,1\n" * (HEAD_LINES + 1)


@pytest.mark.parametrize("start", ["5,6,1\n", PLAIN_START], ids=["early", "late"])
@pytest.mark.parametrize(
    "odd",
    ["007", "1e3", "1e2", "12e2", "+7", "-0", "9.9", "1_0", "0x1F", "0xE8D4A51001", "NA", "٧"],
)
def test_an_id_that_is_not_a_plain_integer_makes_its_column_text(write, triples, start, odd):
    rows = triples(write(f"{start}{odd},7,2\n"))
    assert (rows[0], rows[-1]) == (("5", 6, 1.0), (odd, 7, 2.0))


def test_hexadecimal_among_long_ids_stays_text(write, triples):
    rows = triples(write("100000000001,6,1\n" * (HEAD_LINES + 1) + "0xE8D4A50FFF,7,2\n"))
    assert rows[-1][0] == "0xE8D4A50FFF"


@pytest.mark.parametrize("start", ["", PLAIN_START], ids=["early", "late"])
@pytest.mark.parametrize("number", [0, -3, 100, 2**31, 10**15, 2**63 - 1, -(2**63), 2**64 + 1])
def test_integers_of_any_size_survive(write, triples, start, number):
    assert triples(write(f"{start}{number},7,2\n"))[-1] == (number, 7, 2.0)


@pytest.mark.parametrize(
    ("encoding", "told"), [("utf-8", "utf-8"), ("utf-16", "utf-8"), ("cp1254", "cp1254")]
)
def test_turkish_ids_survive(write, triples, encoding, told):
    path = write("Çağrı;İZ;3,5\nŞule;iz;4\n".encode(encoding))
    assert triples(path, encoding=told) == [("Çağrı", "İZ", 3.5), ("Şule", "iz", 4.0)]


def test_an_id_may_start_like_a_comment(write, triples):
    assert triples(write("#1,2,3\n#2,2,4\n")) == [("#1", 2, 3.0), ("#2", 2, 4.0)]


@pytest.mark.parametrize(
    ("ids", "pair"),
    [("text", ("1", "2")), (("text", "auto"), ("1", 2)), (("integer", "text"), (1, "2"))],
)
def test_types_can_be_pinned_for_each_column(write, triples, ids, pair):
    path = write("1,2,3\n")
    assert triples(path, ids=ids) == [(*pair, 3.0)]
    assert tuple(column.decode().tolist()[0] for column in read_pairs(path, ids=ids)) == pair


def test_pinned_integers_refuse_other_ids(write):
    with pytest.raises(ValueError, match="line 2: the item id '007' is not a plain integer"):
        read_pairs(write("1,2\n3,007\n"), ids="integer")


def test_ids_written_as_floats_stay_text_with_a_warning(write, triples):
    path = write("1.0,2,3\n")
    with pytest.warns(UserWarning, match=r"formatted numbers, such as '1\.0'"):
        assert triples(path) == [("1.0", 2, 3.0)]
    assert triples(path, ids="integer") == [(1, 2, 3.0)]


@given(st.text("0123456789eExb_+-.", min_size=1, max_size=5))
@pytest.mark.filterwarnings("ignore:the user ids look like")
def test_no_spelling_of_a_number_is_altered(tmp_path_factory, spelling):
    path = tmp_path_factory.mktemp("ids") / "ratings.csv"
    path.write_text(f"{PLAIN_START}{spelling},7,2\n")
    assert str(read_ratings(path).users[-1]) == spelling


TEXT_IDS = st.text("ab09ş #'\",;|\\", min_size=1, max_size=5).map(str.strip).filter(bool)


@given(
    rows=st.lists(
        st.tuples(TEXT_IDS, st.integers(), st.floats(-1e6, 1e6, width=32)), min_size=1, max_size=8
    ),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    last_line=st.sampled_from(["", " "]),
)
def test_what_the_csv_module_writes_comes_back(
    tmp_path_factory, triples, rows, delimiter, ending, last_line
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([("user", "item", "rating"), *rows])
    path = tmp_path_factory.mktemp("rows") / "ratings.csv"
    path.write_bytes((text.getvalue() + last_line).encode())
    assert triples(path, ids=("text", "auto")) == rows
