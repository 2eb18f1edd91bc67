"""A small file must not cost much, whatever sizes it declares."""

import zipfile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hamsi.data.reading import libsvm, read_ratings, sources
from hamsi.data.reading.labelled import Layout, read_labelled


@pytest.mark.parametrize(
    ("descr", "shape"),
    [("<i8", (10**10, 3)), ("<U0", (10**10, 3)), ("<i8", (1, 3)), ("<i8", (10**30, 3))],
    ids=["too many", "no width", "too few", "overflow"],
)
def test_an_npy_header_must_match_its_data(tmp_path, descr, shape):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": descr, "shape": shape, "fortran_order": False}
        np.lib.format.write_array_header_1_0(member, header)
        member.write(bytes(48))
    with pytest.raises(ValueError, match=r"a\.npy states .* but has 48 bytes"):
        read_ratings(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("rows", "user"), [(3_000_000, "1"), (20_000, "repeat('x', 10000)")], ids=["rows", "text"]
)
def test_parquet_may_not_unpack_without_limit(tmp_path, monkeypatch, rows, user):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED_BYTES", 2**24)
    with duckdb.connect() as database:
        table = database.sql(f"SELECT {user} AS user, 2 AS item, 3 AS rating FROM range({rows})")
        table.write_parquet(str(tmp_path / "ratings"))
    with pytest.raises(ValueError, match="over 200 times its size"):
        read_ratings(tmp_path / "ratings")


def test_wide_parquet_is_read_up_to_the_limit(tmp_path, monkeypatch):
    columns = {f"c{i}": [i, -i] if i % 2 else [str(i), str(-i)] for i in range(599)}
    pq.write_table(pa.table(columns | {"label": ["a", "b"]}), tmp_path / "table")
    features = read_labelled(tmp_path / "table").features
    np.testing.assert_array_equal(features, [np.arange(599), -np.arange(599)])
    monkeypatch.setattr("hamsi.data.reading.table.MAX_COLUMNS", 599)
    with pytest.raises(ValueError, match="it has 600 columns, and the limit is 599"):
        read_labelled(tmp_path / "table")


def test_a_wide_table_with_blanks_and_text_keeps_its_columns_apart(write):
    rows = [[f"t{i}" if i % 2 else str(i) for i in range(600)], [""] * 600]
    text = "".join(",".join([*row, "1"]) + "\n" for row in rows)
    columns = read_labelled(write(text), Layout(prepare=True, header=False)).features.columns
    np.testing.assert_array_equal(columns["column 598"], [598, np.nan])
    assert columns["column 599"].decode().tolist() == ["t599", ""]


def test_a_libsvm_index_has_a_limit(write):
    widest = read_labelled(write(f"1 1:1\n0 {libsvm.MAX_INDEX}:1\n"))
    assert widest.features.shape == (2, libsvm.MAX_INDEX)
    with pytest.raises(ValueError, match="line 2: it has an index above the limit of 268,435,456"):
        read_labelled(write(f"1 1:1\n0 {libsvm.MAX_INDEX + 1}:1\n"))


@pytest.mark.parametrize(("first", "layout"), [(0, Layout()), (1, Layout(zero_based=True))])
def test_libsvm_columns_from_zero_are_limited_by_the_files_size(write, monkeypatch, first, layout):
    monkeypatch.setattr(libsvm, "ALWAYS_NAMED", 50)
    text = f"1 {first}:1\n0 99:1\n"
    with pytest.raises(ValueError, match="line 2: it has an index above 50; number the columns"):
        read_labelled(write(text), layout)
    assert read_labelled(write(text * 10), layout).features.shape == (20, 100)


def test_one_long_label_does_not_widen_every_row(write):
    text = "a,label\n" + "1,x\n" * 2000 + "1," + "y" * 100_000
    with pytest.raises(ValueError, match="line 2002: the label has 100,000 characters"):
        read_labelled(write(text))


def test_thousands_of_marked_rows_above_a_table(write):
    """Comparing each with every row below would take minutes."""
    assert len(read_ratings(write("#a,1,2,3\n" * 10_000 + "#a,1,2\n" * 20_000))) == 20_000


def test_a_row_too_long_for_duckdb(write):
    cell = '"' + ("x" * 1000 + "\n") * 100 + '",'
    with pytest.raises(ValueError, match="a row may be too long"):
        read_labelled(write(("1," * 100 + "0\n") * 200 + " \n" + cell * 100 + "0\n"))


def test_a_late_line_longer_than_duckdbs_buffers(write):
    with pytest.raises(ValueError, match="line 301: it has 1,048,576 characters or more"):
        read_ratings(write("1,2,3\n" * 300 + "1," + "x" * 20_000_000 + ",3\n1,2,3\n"))


@pytest.mark.parametrize("end", ["", "1,2,3\n"])
def test_the_zeros_of_a_halted_download_are_not_passed_over(write, end):
    with pytest.raises(ValueError, match="line 301: it holds zero bytes"):
        read_ratings(write("1,2,3\n" * 300 + "\0" * 20_000_000 + end))
