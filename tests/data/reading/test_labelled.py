import gzip
import re

import duckdb
import numpy as np
import pytest

from hamsi.data.examples import Examples, Schema
from hamsi.data.reading.labelled import Layout, read_features, read_labelled

FEATURES = [[1.5, 2], [-3, 0.25], [0, 40]]
ROWS = "1.5,2,cat\n-3,0.25,dog\n0,40,cat\n"
NAMED = Schema(2, ("a", "b"), np.array(["cat", "dog"]))
UNNAMED = Schema(2, None, np.array([-1, 1]))


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / "table"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "layout", "names"),
    [
        ("a,b,label\n" + ROWS, {}, ("a", "b")),
        ("x,y,Class\n" + ROWS, {}, ("x", "y")),
        ("a,b,pet\n" + ROWS, {"target": "pet"}, ("a", "b")),
        ("400,410,label\n" + ROWS, {}, ("400", "410")),
        ("Pets\n\na;b;y\n1,5;2;cat\n-3;0,25;dog\n0;40;cat\n", {}, ("a", "b")),
        (",a,b,label\n0,1.5,2,cat\n1,-3,0.25,dog\n2,0,40,cat\n", {}, ("a", "b")),
        ("y,a,who,b\ncat,1.5,A,2\ndog,-3,,.25\ncat,0,C,40\n", {"ignore": ["who"]}, ("a", "b")),
        (ROWS, {}, None),
        (ROWS.replace(",", "\t"), {}, None),
        ("cat,1.5,2\ndog,-3,0.25\ncat,0,40\n", {"target": 0}, ("column 1", "column 2")),
        (gzip.compress(ROWS.encode(), mtime=0), {}, None),
    ],
)
def test_layouts_give_the_same_rows(file, text, layout, names):
    table = read_labelled(file(text), Layout(**layout))
    assert table.features.tolist() == FEATURES
    assert table.features.dtype == np.float32
    assert table.features.flags.c_contiguous
    assert (table.labels.tolist(), table.names) == (["cat", "dog", "cat"], names)


def test_parquet(file, tmp_path):
    duckdb.read_csv(str(file("a,b,label\n" + ROWS))).write_parquet(str(tmp_path / "packed"))
    table = read_labelled(tmp_path / "packed")
    assert (table.features.tolist(), table.labels.tolist()) == (FEATURES, ["cat", "dog", "cat"])


@pytest.mark.parametrize(
    "labels", [[3, -1, 2**62 + 1], ["007", "8", "+9"], ["çay", "NA", "=1"], ["y", "n", "n"]]
)
def test_labels_are_kept_exactly(file, labels):
    assert read_labelled(file("".join(f"0.5,{it}\n" for it in labels))).labels.tolist() == labels


@pytest.mark.parametrize(
    ("classes", "expected"),
    [([1, 2], [2, 1]), (["1", "2", "x"], ["2", "1"]), (["+1", "2.0"], ["2.0", "+1"])],
)
def test_later_labels_take_the_first_files_type(file, classes, expected):
    schema = Schema(1, None, np.array(classes))
    assert read_labelled(file("0.5,2\n0.5,1\n"), schema=schema).labels.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,pet\n" + ROWS, "which of the columns ['a', 'b', 'pet'] holds the label"),
        ("class,y,label\n1,2,3\n", "holds the label"),
        ("a,a,label\n" + ROWS, "['a'] repeat"),
        ("a,b,label\n1,2,x\n\n3,,y\n", "line 4: the 'b' cell is missing"),
        ("a,b,label\n1,2,x\nhigh,4,y\n", "line 3: the 'a' cell 'high' is not a number"),
        ("a,b,label\n1,2,x\n3,nan,y\n", "line 3: the 'b' cell is not a finite"),
        ("a,b,label\n1,2,x\n3,4,\n5,6,y\n", "line 3: the label is missing"),
        ("a,b,label\n1,2,0\n3,4,NA\n", "line 3: the label 'NA' marks a missing value"),
        ("1,2,0\n3,4,0.5\n", "line 2: the label '0.5' is a fraction"),
        ("1 1:2\n# note\n1 1:2 2:x\n", "line 3: expected a numeric label and then index:value"),
        ("1 1:2\n1 3:2 2:1\n", "line 2: expected a numeric label"),
        ("1 1:2\n\n1\n1 2:inf\n", "line 4: a value is not a finite"),
        ("1 1:2\n0.5 1:2\n", "line 2: the label 0.5 is not a whole number"),
    ],
)
def test_faults_are_named(file, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_labelled(file(text))


@pytest.mark.parametrize("twins", [("Cat", "cat"), ("cat", "cat."), ("007", "7"), ("1", "1.0")])
def test_two_spellings_of_a_label_stay_apart_with_a_warning(file, twins):
    with pytest.warns(UserWarning, match="kept as two classes"):
        table = read_labelled(file("".join(f"0.5,{it}\n" for it in twins)))
    assert tuple(table.labels) == twins


def test_an_unknown_label_is_named(file):
    with pytest.raises(ValueError, match="line 2: the label 'eel' is not among"):
        read_labelled(file("a,b,label\n1,2,eel\n"), schema=NAMED)


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ("note,b,label,a\nhello,2,,1.5\n", NAMED),
        ("1.5,2\n", NAMED),
        ("1.5,2,1\n", UNNAMED),
        ("y,a,b\n1,1.5,2\n", UNNAMED),
        ("410,400\n2,1.5\n", Schema(2, ("400", "410"), NAMED.classes)),
        ("7,1.5,2\n", Schema(2, ("column 1", "column 2"), NAMED.classes)),
        ("1.5,2\n", Schema(2, ("column 1", "column 2"), NAMED.classes)),
    ],
)
def test_features_are_matched_to_the_model(file, text, schema):
    assert read_features(file(text), schema).tolist() == [[1.5, 2]]


@pytest.mark.parametrize(
    ("text", "schema", "message"),
    [
        ("a,c\n1,2\n", NAMED, "lacks the model's columns ['b']"),
        ("1,2,3\n", NAMED, "say which column is the label"),
        ("1,2,3,4\n", UNNAMED, "it has 4 features, but the model has 2"),
        ("1 1:2\n", NAMED, "the model's columns have names"),
        ("1 1:2\n1 0:2\n", UNNAMED, "line 2: it has the index 0"),
    ],
)
def test_features_that_do_not_match_are_refused(file, text, schema, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_features(file(text), schema)


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_columns_never_shift(file, first):
    text = f"+1 {first}:1.5 {first + 2}:2\n-1\n2 {first + 1}:3 # note\n"
    table = read_labelled(file(gzip.compress(text.encode())))
    assert table.features.toarray().tolist() == [[1.5, 0, 2], [0, 0, 0], [0, 3, 0]]
    assert table.labels.tolist() == [1, -1, 2]

    narrow = read_features(file(f"0 {first + 1}:5\n"), table.schema)
    assert narrow.toarray().tolist() == [[0, 5, 0]]
    with pytest.warns(UserWarning, match="go up to 9"):
        wide = read_features(file(f"0 {first + 2}:5 9:1\n"), table.schema)
    assert wide.toarray().tolist() == [[0, 0, 5]]


def test_zero_based_can_be_stated(file):
    features = read_features(file("1 1:2\n"), UNNAMED, Layout(zero_based=True))
    assert features.toarray().tolist() == [[0, 2]]


def test_a_split_takes_from_each_class_and_leaves_a_rare_one():
    table = Examples(np.arange(31)[:, None], np.repeat(["a", "b", "c"], [20, 10, 1]))
    training, test = table.split(0.6, seed=0)
    assert test.labels.tolist() == ["a"] * 12 + ["b"] * 6
    assert sorted([*training.features.ravel(), *test.features.ravel()]) == list(range(31))


def test_parquet_labels_may_be_truth_values(tmp_path):
    with duckdb.connect() as database:
        rows = database.sql("FROM (VALUES (1, true), (2, false)) t(a, label)")
        rows.write_parquet(str(path := tmp_path / "table"))
    assert read_labelled(path).labels.tolist() == ["True", "False"]
    schema = Schema(1, ("a",), np.array([False, True]))
    assert read_labelled(path, schema=schema).labels.tolist() == [True, False]


def test_libsvm_rows_do_not_vanish_into_a_comment(file):
    with pytest.raises(ValueError, match=r"line 1: it ends with \\r alone"):
        read_labelled(file("1 1:2 # note\r0 2:3\r"))


@pytest.mark.parametrize("row", ["{},7,1\n", "1 1:{} 2:7\n"], ids=["text", "libsvm"])
@pytest.mark.parametrize(
    ("column", "dtype"),
    [
        ([0.1, 255, -3], np.float32),
        ([1990, 2024], np.float32),
        ([0.1, 0.1], np.float32),
        ([1_700_000_001, 1_700_000_002], np.float64),
        ([-1, 0, 1_700_000_001], np.float64),
        ([-41.001, -41.002], np.float64),
        ([41.00000001, 41.00000002], np.float64),
    ],
)
def test_features_are_float32_unless_a_column_needs_more(file, row, column, dtype):
    path = file("".join(map(row.format, column)))
    table = read_labelled(path)
    assert table.features.dtype == dtype
    assert (table.features @ [1, 0]).tolist() == np.array(column, dtype).tolist()
    assert (read_features(path, table.schema) @ [1, 0]).tolist() == column


@pytest.mark.parametrize("delimiter", ["§", "\x01"])
def test_an_unusual_delimiter(file, delimiter):
    table = read_labelled(file(ROWS.replace(",", delimiter)), Layout(delimiter=delimiter))
    assert table.features.tolist() == FEATURES


def test_targets_keep_every_digit(file):
    table = read_labelled(file("a,y\n1,1700000001\n2,0.1\n"), Layout(regression=True))
    assert table.labels.tolist() == [1_700_000_001, 0.1]
