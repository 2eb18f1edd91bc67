"""Times `read_ratings` against a bare DuckDB read, on synthetic `::` files.

Usage: python benchmarks/reading.py [--lines N] [--ids integer|text] [--pause SECONDS]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb

from hamsi.data.reading import read_ratings
from hamsi.data.reading.database import file_literal, literal

# The shape of MovieLens 10M.
USERS, ITEMS, LINES = 69_878, 10_677, 10_000_000
ROUNDS = 5
# A virtual machine hands freed memory back to its host every 2 s, and is slow to get it again.
# Without a pause, that cost can fall on the same side in every round.
PAUSE_SECONDS = 2.2
TARGET_RATIOS = {"integer": 1.5, "text": 3.0}


def write_ratings(path: Path, lines: int, ids: str) -> None:
    """Write lines of user::item::rating::timestamp, with uniform ids in no order."""
    user, item = f"hash(i, 'user') % {USERS} + 1", f"hash(i, 'item') % {ITEMS} * 6 + 1"
    if ids == "text":
        user, item = f"printf('A%013X', {user})", f"printf('B%09d', {item})"
    rating, timestamp = "(hash(i, 'rating') % 10 + 1) / 2", "800000000 + hash(i) % 400000000"
    line = f"concat_ws('::', {user}, {item}, {rating}, {timestamp})"
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(
            f"COPY (SELECT {line} FROM range({lines}) AS lines(i)) TO {literal(str(path))} "
            "(FORMAT csv, HEADER false, QUOTE '')"
        )


def read_bare(path: Path) -> object:
    """Return the four columns as NumPy arrays, with no check of the ids and no encoding."""
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        query = f"FROM read_csv({file_literal(path)}, delim = '::', header = false)"
        return database.sql(query).fetchnumpy()


def seconds(read: Callable[[Path], object], path: Path) -> float:
    """Return the time to read a file, without the time to free the result."""
    start = time.perf_counter()
    result = read(path)
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def compare(path: Path, ids: str, pause: float) -> None:
    """Alternate the two readers and print their medians and ranges."""
    times: dict[Callable[[Path], object], list[float]] = {read_bare: [], read_ratings: []}
    for _ in range(ROUNDS):
        for read, taken in times.items():
            time.sleep(pause)
            taken.append(seconds(read, path))
    bare, ours = (f"{median(it):.2f} s ({min(it):.2f} to {max(it):.2f})" for it in times.values())
    ratio = median(times[read_ratings]) / median(times[read_bare])
    print(
        f"{ids} ids: DuckDB {bare}, read_ratings {ours}, "
        f"ratio {ratio:.2f} (target: at most {TARGET_RATIOS[ids]})"
    )


def main() -> None:
    """Run the comparison for each kind of id."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=LINES)
    parser.add_argument("--ids", choices=TARGET_RATIOS, help="only this kind of id")
    parser.add_argument("--pause", type=float, default=PAUSE_SECONDS, help="seconds between reads")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.dat")
        for ids in [arguments.ids] if arguments.ids else TARGET_RATIOS:
            write_ratings(path, arguments.lines, ids)
            compare(path, ids, arguments.pause)


if __name__ == "__main__":
    main()
