import hashlib
import io
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from hamsi import datasets

TITLE = "Café, Le (1999)"
CSV_FILES = {
    "ratings.csv": b"userId,movieId,rating,timestamp\n1,7,4.0,100\n",
    "movies.csv": f'movieId,title,genres\r\n7,"{TITLE}",Drama\r\n'.encode(),
}
FILES = {
    "100k": {"u.data": b"1\t7\t4\t100\n", "u.item": f"7|{TITLE}||0\n".encode("latin-1")},
    "1m": {"ratings.dat": b"1::7::4::100\n", "movies.dat": f"7::{TITLE}::A\n".encode("latin-1")},
    "10m": {"ratings.dat": b"1::7::4::100\n", "movies.dat": f"7::{TITLE}::A\n".encode()},
    "20m": CSV_FILES,
    "32m": CSV_FILES,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.archives[self.path.lstrip("/")]
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(self.server.damage(content))

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A loopback server with a tiny archive of each edition, and an empty cache."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.archives, server.requests, server.status, server.damage = {}, [], 200, bytes
    for name, files in FILES.items():
        edition, buffer = datasets._EDITIONS[name], io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for file, content in files.items():
                archive.writestr(f"{edition.folder}/{file}", content)
        server.archives[edition.archive] = buffer.getvalue()
        md5 = hashlib.md5(buffer.getvalue()).hexdigest()
        monkeypatch.setitem(datasets._EDITIONS, name, replace(edition, md5=md5))
    monkeypatch.setattr(datasets, "_ADDRESS", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(datasets.pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def home(monkeypatch, tmp_path):
    """An empty HAMSI_DATA."""
    monkeypatch.setenv("HAMSI_DATA", str(tmp_path))
    return tmp_path


def only_rating(name):
    ratings = datasets.movielens(name)
    return ratings.users.item(), ratings.items.item(), ratings.values.item()


@pytest.mark.parametrize("name", FILES)
def test_each_edition_is_downloaded_once(server, monkeypatch, capsys, name):
    monkeypatch.delenv("HAMSI_DATA", raising=False)
    assert only_rating(name) == (1, 7, 4.0)
    assert datasets.movielens_titles(name) == {7: TITLE}
    assert datasets.movielens(name).timestamps.tolist() == [100]
    assert server.requests == [f"/ml-{name}.zip"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(home, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    datasets.movielens("1m")
    assert ("bytes" in screen.getvalue()) == terminal


@pytest.mark.parametrize(
    ("fault", "setting", "cause"),
    [
        ("damage", lambda content: content[:50], "IncompleteRead"),
        ("damage", lambda content: content[::-1], "wrong checksum"),
        ("status", 404, "404"),
    ],
    ids=["cut off", "corrupt", "absent"],
)
def test_a_failed_download_leaves_nothing_behind(server, home, fault, setting, cause):
    setattr(server, fault, setting)
    with pytest.raises(datasets.DownloadError, match=cause):
        datasets.movielens("1m")
    assert list((home / "cache").iterdir()) == []
    server.status, server.damage = 200, bytes
    assert only_rating("1m") == (1, 7, 4.0)


def test_offline_it_says_what_to_fetch_and_where_to_put_it(server, home):
    server.shutdown()
    server.server_close()
    with pytest.raises(datasets.DownloadError) as caught:
        datasets.movielens("10m")
    assert f"Fetch {datasets._ADDRESS}ml-10m.zip" in str(caught.value)
    assert f"put it in {home}" in str(caught.value)
    (home / "ml-10m.zip").write_bytes(server.archives["ml-10m.zip"])
    assert only_rating("10m") == (1, 7, 4.0)


def test_a_damaged_cache_is_repaired(home):
    datasets.movielens("1m")
    (home / "cache/ml-1m.zip").write_bytes(b"PK")
    assert only_rating("1m") == (1, 7, 4.0)


def test_a_damaged_archive_of_the_user_is_left_alone(server, home):
    (home / "ml-1m.zip").write_bytes(b"PK")
    with pytest.raises(datasets.DownloadError, match="damaged or cut off"):
        datasets.movielens("1m")
    assert ((home / "ml-1m.zip").read_bytes(), server.requests) == (b"PK", [])


@pytest.mark.parametrize("name", FILES)
def test_an_unpacked_folder_needs_no_download(server, home, name):
    zipfile.ZipFile(io.BytesIO(server.archives[f"ml-{name}.zip"])).extractall(home)
    assert only_rating(name) == (1, 7, 4.0)
    assert datasets.movielens_titles(name) == {7: TITLE}
    assert server.requests == []


def test_a_folder_may_hold_the_ratings_as_arrays(home):
    (home / "ml-1m").mkdir()
    np.savez(home / "ml-1m/ratings.npz", user=[2], item=[8], rating=[5])
    assert only_rating("ML-1M") == (2, 8, 5.0)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="'100k', '1m', '10m', '20m', '32m', not '5m'"):
        datasets.movielens("5m")


@pytest.mark.parametrize(("name", "count"), [("100k", 100_000), ("1m", 1_000_209)])
def test_published_editions(real_data, name, count):
    if not (real_data / f"ml-{name}").is_dir():
        pytest.skip(f"HAMSI_DATA has no folder ml-{name}")
    ratings, titles = datasets.movielens(name), datasets.movielens_titles(name)
    assert len(ratings) == count
    assert titles[1] == "Toy Story (1995)"
    assert set(ratings.item_ids.tolist()) <= titles.keys()


@pytest.mark.parametrize(("users", "items"), [(30, 20), (500, 300)])
def test_few_synthetic_users_and_items_lower_the_default_count(users, items):
    assert len(datasets.synthetic_ratings(users, items)) == pytest.approx(
        users * items / 2, rel=0.1
    )
