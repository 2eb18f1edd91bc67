"""The ratings that the benchmarks use, from the folder that HAMSI_DATA names."""

import os
from pathlib import Path
from typing import Any

from hamsi.datasets import movielens
from hamsi.experiments import RatingsData

FILES = {
    "MovieLens latest-small": "ml-latest-small/ratings.csv",
    "FilmTrust": "filmtrust.txt",
    "Amazon toys": "amazon-toys.csv",
    "Jester": "jester.npz",
}


def rating_set(name: str, **options: Any) -> RatingsData:
    """One of `FILES`, or MovieLens "100k", "1m", "10m" or "20m". `options` go to `RatingsData`.

    If the folder lacks a MovieLens set but has `standin-NAME.npz`, those synthetic ratings stand
    in for it. If it has neither, the real set is downloaded.
    """
    folder = Path(os.environ.get("HAMSI_DATA", ".")).expanduser()
    options = {"metrics": ["rmse"]} | options
    if name in FILES:
        return RatingsData(folder / FILES[name], name, **options)
    standin = folder / f"standin-{name}.npz"
    has_real = any(path.name.lower().startswith(f"ml-{name}") for path in folder.glob("ml-*"))
    if standin.exists() and not has_real:
        return RatingsData(standin, f"{name.upper()} stand-in", synthetic=True, **options)
    return RatingsData(movielens(name), f"MovieLens {name.upper()}", **options)
