import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
import threading
import zipfile

import duckdb
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from hamsi.data.reading import read_ratings, sources
from hamsi.data.reading.database import connect, fetch

TEXT = b"1::10::3.5::100\n2::20::0::200\n"
EXPECTED = [(1, 10, 3.5), (2, 20, 0.0)]
MATRIX = scipy.sparse.coo_array(([3.5, 0.0], ([1, 2], [10, 20])))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(folder, query):
    path = folder / "ratings.parquet"
    with duckdb.connect() as database:
        database.sql(query).write_parquet(str(path))
    return path


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda text: zipped({"a.txt": text, "__MACOSX/._a.txt": "", ".DS_Store": ""}),
    "movielens": lambda text: zipped({"ml/movies.dat": "1::Up::", "ml/ratings.dat": text}),
    "member outside": lambda text: zipped({"../../ratings.dat": text}),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_packed_files_are_known_by_content(write, triples, packer):
    assert triples(write(PACKERS[packer](TEXT), "download")) == EXPECTED


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_off_file_is_refused(write, packer):
    with pytest.raises(ValueError, match="may be cut off"):
        read_ratings(write(PACKERS[packer](TEXT)[:-9]))


@pytest.mark.parametrize("packer", ["gzip", "zip"])
def test_unpacking_is_limited(write, monkeypatch, packer):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="over 200 times its size"):
        read_ratings(write(PACKERS[packer](TEXT * 100_000)))


def test_a_folder_gives_its_ratings_file(write, triples, tmp_path):
    write("1|Up", "ml-100k/u.item")
    write(TEXT, "ml-100k/u.data")
    assert triples(tmp_path / "ml-100k") == triples(tmp_path) == EXPECTED
    write(TEXT, "ml-1m/ratings.dat")
    with pytest.raises(ValueError, match=r"which of its files.*u\.data.*ratings\.dat"):
        read_ratings(tmp_path)


def test_an_error_names_the_file_inside_an_archive(write):
    with pytest.raises(ValueError, match=r"ml\.zip.ml.ratings\.dat: line 3"):
        read_ratings(write(PACKERS["movielens"](TEXT + b"3::30\n"), "ml.zip"))


def test_a_workbook_is_refused(write):
    with pytest.raises(ValueError, match="save the sheet as CSV"):
        read_ratings(write(zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""})))


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_ratings(tmp_path / "absent.csv")


# Each name comes with another file's, which a pattern or an expansion would find in its place.
ODD_NAMES = {
    "a[1].dat": "a1.dat",
    "a*.dat": "ab.dat",
    "a?.dat": "ab.dat",
    "d\\a[1].dat": "d/a[1].dat",
    "d\\*": "d/a",
    "d[1]/a": "d1/a",
    "~": "home",
    "~/a": "home/a",
    "~nobody-at-all": "a",
    "file:/a": "a",
    "c0=9/rating=9/ş.dat": "a",
    "it's'); --.dat": "a",
    "two\nlines": "a",
    "plain.gz": "plain",
}


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("is_parquet", [False, True])
def test_a_path_names_one_file(write, triples, tmp_path, monkeypatch, name, is_parquet):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    ours, other = TEXT, b"9::9::9::9\n"
    if is_parquet:
        ours = parquet(tmp_path, "FROM (VALUES (1, 10, 3.5), (2, 20, 0))").read_bytes()
        other = parquet(tmp_path, "SELECT 9 a, 9 b, 9 c").read_bytes()
    write(ours, name)
    write(other, ODD_NAMES[name])
    assert triples(name) == EXPECTED


def test_a_tilde_that_names_no_file_is_the_home_folder(write, triples, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(TEXT, "a.dat")
    assert triples("~/a.dat") == EXPECTED


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path, triples):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[TEXT], daemon=True).start()
    assert triples(pipe) == EXPECTED


def test_parquet_keeps_its_types(tmp_path, triples):
    rows = "(3.5, '7', 10, DATE '2024-01-31'), (0, ' ş', 1000000000000000, DATE '2024-02-01')"
    path = parquet(tmp_path, f'FROM (VALUES {rows}) t(Rating, "user\'s", movieId, date)')
    assert triples(path) == [("7", 10, 3.5), (" ş", 10**15, 0.0)]
    assert read_ratings(path).timestamps[0] == np.datetime64("2024-01-31")


@pytest.mark.parametrize("user", ["1", "'ann'"])
def test_a_parquet_null_names_its_row(tmp_path, user):
    path = parquet(tmp_path, f"FROM (VALUES ({user}, 2, 3), (NULL, 2, 3))")
    with pytest.raises(ValueError, match="row 1: the user id is missing"):
        read_ratings(path)


def test_cut_off_parquet_is_refused(tmp_path, write):
    content = parquet(tmp_path, "SELECT 1 a, 2 b, 3 c").read_bytes()
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read_ratings(write(content[:-20]))


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.savez(path, rating=[3.5, 0], user=[1, 2], item=[10, 20]),
        lambda path: np.savez_compressed(path, [1, 2], [10, 20], [3.5, 0]),
        lambda path: np.savez(path, np.array(EXPECTED)),
        lambda path: np.savez(path, np.array(EXPECTED, dtype="i4,i4,f4")),
        lambda path: scipy.sparse.save_npz(path, MATRIX),
        lambda path: scipy.sparse.save_npz(path, MATRIX.tocsr()),
    ],
    ids=["named", "unnamed", "table", "records", "coo", "csr"],
)
def test_npz(tmp_path, triples, save):
    save(tmp_path / "ratings.npz")
    assert triples(tmp_path / "ratings.npz") == EXPECTED


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"user": np.array([{}]), "item": [1], "rating": [1]}, "cannot be read as NumPy"),
        ({"user": [1, 2], "item": [1], "rating": [1]}, "columns of one length"),
        ({"user": [1, 2], "item": [1, 2], "rating": [1, np.nan]}, "row 1: the rating nan"),
        (
            {
                "format": "csr",
                "shape": [2, 2],
                "data": [1],
                "indices": [0],
                "indptr": [0, 10**9, 0],
            },
            "cannot be read as NumPy",
        ),
        (
            {"format": "csr", "shape": [1, 2], "data": [1, 2], "indices": [0, 1], "indptr": [0, 1]},
            "offsets do not rise to its number of values",
        ),
        (
            {"format": "coo", "shape": [2, 2], "data": [1], "row": [0.5], "col": [0]},
            "indices must be integers",
        ),
        ({"user": [1], "item": [1], "rating": np.zeros(1, "V4")}, "ratings are records"),
    ],
    ids=["pickle", "lengths", "nan", "offsets", "dropped values", "fractions", "bytes"],
)
def test_a_bad_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "ratings.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read_ratings(tmp_path / "ratings.npz")


def test_matrix_market_from_scipy_keeps_its_numbering_from_one(tmp_path, triples):
    scipy.io.mmwrite(tmp_path / "ratings.mtx", MATRIX)
    assert triples(tmp_path / "ratings.mtx") == [(2, 11, 3.5), (3, 21, 0.0)]


def test_the_database_installs_no_extensions(tmp_path):
    with connect(tmp_path, 1) as database:
        query = "SELECT current_setting('autoinstall_known_extensions')"
        assert database.sql(query).fetchall() == [(False,)]


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt(tmp_path):
    def interrupted_query():
        with connect(tmp_path, 1) as database:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            fetch(database, "SELECT max(hash(i)) FROM range(10000000000) AS numbers(i)")

    with pytest.raises(KeyboardInterrupt):
        interrupted_query()


def test_reading_imports_no_frame_library(write, tmp_path):
    paths = (
        write(TEXT),
        write("ann,up,3,2024-01-31\n", "b.csv"),
        parquet(tmp_path, "SELECT 'a', 2, 3"),
    )
    script = (
        "import sys; from hamsi.data.reading import read_ratings\n"
        "for path in sys.argv[1:]: read_ratings(path)\n"
        "print(sorted({'pandas', 'polars', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "[]\n"
