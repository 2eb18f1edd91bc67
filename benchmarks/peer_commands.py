"""What `hamsi fit`, `predict` and `recommend` do, as a user of the peers would script it.

Usage: python peer_commands.py COMMAND L2, in a folder with ratings.csv and pairs.csv
"""

import sys

import numpy as np
import polars as pl


def fit(l2: float) -> None:
    """LIBMF, on ids that are small enough to serve as row numbers."""
    from peers.libmf_library import train

    table = pl.read_csv("ratings.csv")
    users, items, values = (column.to_numpy() for column in table)
    bins = 8 if len(table) < 5e6 else 20
    settings = {"rank": 32, "threads": 2, "bins": bins, "eta": 0.1, "user_l2": l2, "item_l2": l2}
    *_, user_factors, item_factors = train(users, items, values, 10, **settings)
    np.savez(
        "peer.npz", user_factors=user_factors, item_factors=item_factors, users=users, items=items
    )


def predict(_: float) -> None:
    """Bare NumPy."""
    table, model = pl.read_csv("pairs.csv"), np.load("peer.npz")
    user_factors, item_factors = (
        model[name].take(ids, 0, mode="clip")
        for name, ids in (("user_factors", table["user"]), ("item_factors", table["item"]))
    )
    table.with_columns(rating=np.einsum("ij,ij->i", user_factors, item_factors)).write_csv(
        "peer.csv"
    )


def recommend(_: float) -> None:
    """Ten unseen items for every user, by implicit."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from scipy.sparse import csr_matrix

    model, peer = np.load("peer.npz"), BayesianPersonalizedRanking(num_threads=2)
    peer.user_factors, peer.item_factors = (
        np.nan_to_num(model[it]) for it in ("user_factors", "item_factors")
    )
    pairs = model["users"], model["items"]
    seen = csr_matrix((np.ones(len(pairs[0]), np.float32), pairs))
    users = np.arange(seen.shape[0])
    items, scores = peer.recommend(users, seen, 10)
    lists = {"user": users.repeat(10), "item": items.ravel(), "score": scores.ravel()}
    pl.DataFrame(lists).write_csv("peer.csv")


{"fit": fit, "predict": predict, "recommend": recommend}[sys.argv[1]](float(sys.argv[2]))
