"""Synthetic ratings, and GroupLens Research's MovieLens sets, which have their own terms of use."""

import csv
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from hamsi._checks import check_choice
from hamsi.data.ratings import Ratings
from hamsi.data.reading import read_ratings
from hamsi.data.synthetic import synthetic_ratings

__all__ = ["DownloadError", "movielens", "movielens_titles", "synthetic_ratings"]

_ADDRESS = "https://files.grouplens.org/datasets/movielens/"
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class _Layout:
    """The files in an archive, and how the one with the titles is written."""

    ratings: str
    titles: str
    delimiter: str
    encoding: str


@dataclass(frozen=True)
class _Edition:
    """One archive, and the folder that it unpacks to."""

    archive: str
    md5: str
    folder: str
    layout: _Layout


_PIPES = _Layout("u.data", "u.item", "|", "latin-1")
_LATIN_COLONS = _Layout("ratings.dat", "movies.dat", "::", "latin-1")
_COLONS = _Layout("ratings.dat", "movies.dat", "::", "utf-8")
_CSV = _Layout("ratings.csv", "movies.csv", ",", "utf-8")
_EDITIONS = {
    "100k": _Edition("ml-100k.zip", "0e33842e24a9c977be4e0107933c0723", "ml-100k", _PIPES),
    "1m": _Edition("ml-1m.zip", "c4d9eecfca2ab87c1945afe126590906", "ml-1m", _LATIN_COLONS),
    "10m": _Edition("ml-10m.zip", "ce571fd55effeba0271552578f2648bd", "ml-10M100K", _COLONS),
    "20m": _Edition("ml-20m.zip", "cd245b17a1ae2cc31bb14903e1204af3", "ml-20m", _CSV),
    "32m": _Edition("ml-32m.zip", "d472be332d4daa821edc399621853b57", "ml-32m", _CSV),
}


class DownloadError(OSError):
    """A data set is not on this machine and could not be fetched intact."""


def movielens(name: str = "1m") -> Ratings:
    """Return the ratings of MovieLens "100k", "1m", "10m", "20m" or "32m".

    They come from the archive or its unpacked folder in the folder `HAMSI_DATA`, if that variable
    is set, or else in the user's cache. If neither has them, the archive is downloaded.

    Args:
        name: The data set's size, with or without "ml-" before it.

    Raises:
        DownloadError: The message says which file to fetch and where to put it.

    Example:
        train, test = hamsi.datasets.movielens("100k").split(0.1)
    """
    edition = _edition(name)
    return read_ratings(_find(edition, (edition.layout.ratings, "ratings.npz")))


def movielens_titles(name: str = "1m") -> dict[int, str]:
    """Return each film's title by item id, from the data set that `movielens(name)` reads."""
    edition = _edition(name)
    layout = edition.layout
    path = _find(edition, (layout.titles,))
    if path.name == edition.archive:
        with zipfile.ZipFile(path) as archive:
            content = archive.read(f"{edition.folder}/{layout.titles}")
    else:
        content = path.read_bytes()
    lines = [line.decode(layout.encoding) for line in content.splitlines() if line.strip()]
    rows = (
        list(csv.reader(lines[1:]))
        if layout is _CSV
        else [line.split(layout.delimiter) for line in lines]
    )
    for row in rows:
        if len(row) < 2 or not row[0].isdecimal():
            raise ValueError(f"{path}: expected a film's id and title, not {row}")
    return {int(row[0]): row[1] for row in rows}


def _edition(name: str) -> _Edition:
    short = name.lower().removeprefix("ml-") if isinstance(name, str) else name
    check_choice("name", short, _EDITIONS)
    return _EDITIONS[short]


def _find(edition: _Edition, files: tuple[str, ...]) -> Path:
    """Return one of `files` in an unpacked folder, or else the archive, which is verified."""
    cache = Path(pooch.os_cache("hamsi"))
    chosen = os.environ.get("HAMSI_DATA")
    homes = [Path(chosen).expanduser(), cache] if chosen else [cache]
    for home in homes:
        for folder in (edition.folder, Path(edition.archive).stem):
            for file in files:
                if (home / folder / file).is_file():
                    return home / folder / file
        archive = home / edition.archive
        if archive.is_file() and pooch.file_hash(str(archive), "md5") == edition.md5:
            return archive
        # The cache is ours to repair, but a file that the user put in place is not.
        if archive.is_file() and home != cache:
            problem = f"{archive} is damaged or cut off: its checksum is wrong"
            raise DownloadError(f"{problem}. Delete it. {_advice(edition, home)}")
    return _download(edition, cache, homes[0])


def _download(edition: _Edition, cache: Path, home: Path) -> Path:
    store = pooch.Pooch(cache, _ADDRESS, {edition.archive: f"md5:{edition.md5}"})
    try:
        with _progress_bar(edition.archive) as bar:
            downloader = pooch.HTTPDownloader(bar, _CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
            return Path(store.fetch(edition.archive, downloader=downloader))
    except (OSError, ValueError) as error:
        problem = f"could not download {edition.archive}: {_cause(error)}"
        raise DownloadError(f"{problem}. {_advice(edition, home)}") from error


def _cause(error: BaseException) -> str:
    if not isinstance(error, OSError):
        return "what arrived has the wrong checksum"
    # The HTTP library wraps the plain reason in several layers.
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return str(error)


def _advice(edition: _Edition, home: Path) -> str:
    return (
        f"Fetch {_ADDRESS}{edition.archive} (MD5 {edition.md5}) and put it in {home}, "
        "or set HAMSI_DATA to a folder that holds it"
    )


class _Bar:
    """A rich progress bar with the interface that pooch expects of one."""

    def __init__(self, progress: Progress, name: str) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task(name, total=None)

    def update(self, size: int) -> None:
        self._progress.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._progress.update(self._task, completed=0)

    def close(self) -> None:
        self._progress.stop()


@contextmanager
def _progress_bar(name: str) -> Iterator[_Bar]:
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    columns = "{task.description}", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not on_terminal,
    ) as progress:
        yield _Bar(progress, name)
