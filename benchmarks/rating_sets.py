"""The ratings that the benchmarks use, from the folder that HAMSI_DATA names."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from hamsi import Ratings
from hamsi.datasets import movielens
from hamsi.experiments import RatingsData

FILES = {
    "MovieLens latest-small": "ml-latest-small/ratings.csv",
    "FilmTrust": "filmtrust.txt",
    "Amazon toys": "amazon-toys.csv",
    "Jester": "jester.npz",
}


def published_split(ratings: Ratings, fraction: float, seed: int) -> tuple[Ratings, Ratings]:
    """Return the training and test ratings on which the published figures were measured.

    The peers' settings were tuned on this split, which anyone can repeat with NumPy alone. As in
    `Ratings.split`, a repeated pair of user and item goes where its first row does.
    """
    drawn = np.random.default_rng(seed).random(len(ratings)) < fraction
    pairs = ratings.user_column.codes * np.int64(len(ratings.item_ids)) + ratings.item_column.codes
    _, first_rows, pair_of_row = np.unique(pairs, return_index=True, return_inverse=True)
    held_out = drawn[first_rows][pair_of_row]
    return ratings[~held_out], ratings[held_out]


class BenchmarkRatings(RatingsData):
    """Ratings that an experiment divides by `published_split`."""

    def hold_out(self, rows: Ratings, fraction: float, seed: int) -> tuple[Ratings, Ratings]:
        """Return the ratings that remain and those held out."""
        return published_split(rows, fraction, seed)


def rating_set(name: str, **options: Any) -> RatingsData:
    """Return one of `FILES`, or MovieLens "100k", "1m", "10m" or "20m", with these `options`.

    If the folder lacks a MovieLens set but has `standin-NAME.npz`, those synthetic ratings stand
    in for it. If it has neither, the real set is downloaded.
    """
    folder = Path(os.environ.get("HAMSI_DATA", ".")).expanduser()
    options = {"metrics": ["rmse"]} | options
    if name in FILES:
        return BenchmarkRatings(folder / FILES[name], name, **options)
    standin = folder / f"standin-{name}.npz"
    has_real = any(path.name.lower().startswith(f"ml-{name}") for path in folder.glob("ml-*"))
    if standin.exists() and not has_real:
        return BenchmarkRatings(standin, f"{name.upper()} stand-in", synthetic=True, **options)
    return BenchmarkRatings(movielens(name), f"MovieLens {name.upper()}", **options)
