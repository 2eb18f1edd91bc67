"""Small synthetic sets that every process of a job can make for itself."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

import hamsi
from hamsi.datasets import synthetic_ratings


@cache
def ratings(text=False, users=300):
    whole = synthetic_ratings(users, 150, 50 * users, seed=3)
    whole = whole[np.random.default_rng(0).permutation(len(whole))]
    if text:
        users, items = (
            np.char.add(tag, ids.astype(str))
            for tag, ids in (("ü", whole.users), ("i", whole.items))
        )
        whole = hamsi.Ratings(users, items, whole.values)
    return whole.split(0.1)


@cache
def table(classes=3, rows=2500):
    """Sorted by class, so that no process sees every label."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 12)) * (rng.random((rows, 12)) < 0.6)
    y = (X @ rng.normal(size=(12, classes)) + rng.normal(size=(rows, classes))).argmax(1)
    order = np.argsort(y, kind="stable")
    return X[order], np.array(["hamsi", "levrek", "palamut"])[y[order]]


def spread_out(X):
    """Each column becomes one of 50, by the row's place, so that a batch lacks many of them."""
    rows, columns = np.nonzero(X)
    return sparse.csr_array((X[rows, columns], (rows, 50 * columns + rows % 50)))


def frame():
    X, y = table()
    # The first rows alone would pass for numbers.
    size = np.where(np.arange(len(X)) < 2000, "1", np.where(X[:, 2] > 0, "big", "small"))
    return pd.DataFrame(
        {"a": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "b": X[:, 1], "size": size}
    ), y
