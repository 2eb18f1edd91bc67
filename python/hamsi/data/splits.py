"""Draws the rows to hold out.

Ratings of the same user and item always stay together. So the functions for ratings take `pairs`,
which gives for each row the first row that has the same user and item.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

import numpy as np

from hamsi._checks import check_choice, check_count
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Array, Codes, Doubles, Indices, Mask
from hamsi.data.ids import IdColumn

Method = Literal["random", "time", "hash"]

# Users often make their data with `default_rng(seed)`. A split that drew the same numbers would
# sort that data by value, so ours come from a stream of their own, which this number names.
STREAM = int.from_bytes(b"hamsi")


@dataclass(frozen=True)
class Fraction:
    """A request to hold out a fraction of the rows.

    Attributes:
        size: The fraction, between 0 and 1.
        by: How ratings are drawn, as in `Ratings.split`. A table's rows are drawn by class.
        fewest: The fewest rows that may be drawn.
        stream: The stream of random numbers. Stream 0 is that of NumPy's `default_rng(seed)`.
    """

    size: float
    seed: int = 0
    by: Method = "random"
    fewest: int = 1
    stream: int = STREAM

    def __post_init__(self) -> None:
        check_choice("by", self.by, ("random", "time", "hash"))


def generator(seed: int, stream: int = STREAM) -> "np.random.Generator":
    """Return the random numbers of a seed in a stream."""
    return np.random.default_rng(check_count("seed", seed, 0, 2**64 - 1) + (stream << 64))


def first_rows(users: IdColumn, items: IdColumn) -> Indices:
    """Return for each row the first row that has the same user and item."""
    counts = len(users.vocabulary), len(items.vocabulary)
    return core.first_rows(users.codes, counts[0], items.codes, counts[1], make_team())


def hash_draws(users: IdColumn, items: IdColumn, seed: int) -> Doubles:
    """Return a uniform number for each row, from the seed and the text of its ids alone."""
    salt = check_count("seed", seed, 0, 2**64 - 1).to_bytes(8, "little")

    def hashes(column: IdColumn, side: bytes) -> Array:
        spellings = (str(key).encode(errors="surrogatepass") for key in column.vocabulary.ids)
        digests = (
            blake2b(text, digest_size=8, salt=salt, person=side).digest() for text in spellings
        )
        return np.frombuffer(b"".join(digests), "<u8").take(column.codes)

    # Mixing the sum, as MurmurHash3's last step does, makes one user's draws independent.
    mixed = hashes(users, b"user") + hashes(items, b"item")
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        mixed ^= mixed >> 33
        mixed *= np.uint64(multiplier)
    draws: Doubles = (mixed >> 11) / 2**53
    return draws


def latest(pairs: Indices, times: Array, fraction: float) -> Mask:
    """Draw the pairs first rated after a cut-off time, which `fraction` of the rows come after."""
    earlier = max(1, round(len(times) * (1 - fraction)))
    late = times > np.partition(times, earlier - 1)[earlier - 1]
    rated_early = np.zeros(len(pairs), bool)
    rated_early[pairs[~late]] = True
    return ~rated_early[pairs]


def first_of_each_pair(pairs: Indices, order: Indices) -> Indices:
    """Return the rows in `order`, without those whose pair came earlier in it."""
    ordered, places = pairs[order], np.arange(len(order))
    earliest = np.full(len(pairs), len(order))
    np.minimum.at(earliest, ordered, places)
    return order.compress(earliest[ordered] == places)


def last_of_each(users: Codes, pairs: Indices, priorities: Array, n: int) -> Mask:
    """Draw the n pairs of highest priority of each user who has more. Later rows win ties."""
    order = np.lexsort((priorities, users))[::-1]
    leading = first_of_each_pair(pairs, order)
    owners = users[leading]
    counts = np.bincount(owners)
    first_of_owner = len(leading) - np.cumsum(counts)[owners]
    chosen = leading[(np.arange(len(leading)) - first_of_owner < n) & (counts[owners] > n)]
    return np.isin(pairs, pairs[chosen])


def fold_numbers(pairs: Indices, k: int, seed: int) -> Indices:
    """Return a fold for each row. The folds' numbers of distinct pairs differ by at most one."""
    distinct = np.flatnonzero(pairs == np.arange(len(pairs)))
    if len(distinct) < k:
        raise ValueError(f"cannot make {k} folds of {len(distinct)} distinct pairs")
    folds = np.empty(len(pairs), np.intp)
    folds[distinct] = generator(seed).permutation(len(distinct)) % k
    return folds[pairs]


def stratified(classes: Array, fraction: Fraction) -> Mask:
    """Draw a fraction of each class. Unlike scikit-learn, this leaves a rare class to training."""
    order = np.lexsort((generator(fraction.seed, fraction.stream).random(len(classes)), classes))
    counts = np.bincount(classes)
    place_in_class = np.arange(len(classes)) - (counts.cumsum() - counts)[classes[order]]
    quotas = np.minimum(np.rint(counts * fraction.size), counts - 1)
    chosen = np.zeros(len(classes), bool)
    chosen[order] = place_in_class < quotas[classes[order]]
    return chosen
