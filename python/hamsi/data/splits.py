"""Chooses rows to hold out. For each row, `pairs` has the first with the same user and item."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._checks import check_count
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi.data.ids import Codes, IdColumn

Pairs = NDArray[np.int64]


def first_rows(users: IdColumn, items: IdColumn) -> Pairs:
    """The `pairs` of two columns."""
    counts = len(users.vocabulary), len(items.vocabulary)
    return core.first_rows(users.codes, counts[0], items.codes, counts[1], make_team())


def random_draws(pairs: Pairs, seed: int) -> NDArray[np.float64]:
    """A uniform number for each row, which repeats of a pair share."""
    return _generator(seed).random(len(pairs)).take(pairs)


def at_random(pairs: Pairs, fraction: float, seed: int) -> NDArray[np.bool_]:
    """The rows whose `random_draws` are below the fraction."""
    return (_generator(seed).random(len(pairs)) < fraction).take(pairs)


def hash_draws(users: IdColumn, items: IdColumn, seed: int) -> NDArray[np.float64]:
    """A uniform number for each row, which depends only on the seed and the text of its ids."""
    salt = check_count("seed", seed, 0, 2**64 - 1).to_bytes(8, "little")

    def hashes(column: IdColumn, side: bytes) -> NDArray[np.uint64]:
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
    return (mixed >> 11).astype(np.float64) / 2**53


def latest(pairs: Pairs, times: NDArray[Any], fraction: float) -> NDArray[np.bool_]:
    """The pairs first rated after the cut-off time, which `fraction` of the rows come after."""
    if len(times) == 0:
        return np.zeros(0, bool)
    earlier = max(1, round(len(times) * (1 - fraction)))
    late = times > np.partition(times, earlier - 1)[earlier - 1]
    rated_early = np.zeros(len(pairs), bool)
    rated_early[pairs[~late]] = True
    return ~rated_early[pairs]


def first_of_each_pair(pairs: Pairs, order: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows of `order` without those whose pair came earlier in it."""
    ordered, places = pairs[order], np.arange(len(order))
    earliest = np.full(len(pairs), len(order))
    np.minimum.at(earliest, ordered, places)
    return order.compress(earliest[ordered] == places)


def last_of_each(users: Codes, pairs: Pairs, priorities: NDArray[Any], n: int) -> NDArray[np.bool_]:
    """The n pairs of highest priority of each user who has more than n. Later rows win ties."""
    order = np.lexsort((priorities, users))[::-1]
    leading = first_of_each_pair(pairs, order)
    owners = users[leading]
    counts = np.bincount(owners)
    first_of_owner = len(leading) - np.cumsum(counts)[owners]
    chosen = leading[(np.arange(len(leading)) - first_of_owner < n) & (counts[owners] > n)]
    return np.isin(pairs, pairs[chosen])


def fold_numbers(pairs: Pairs, k: int, seed: int) -> NDArray[np.intp]:
    """A fold for each row. The folds' numbers of distinct pairs differ by at most one."""
    distinct = np.flatnonzero(pairs == np.arange(len(pairs)))
    if len(distinct) < k:
        raise ValueError(f"cannot make {k} folds of {len(distinct)} distinct pairs")
    folds = np.empty(len(pairs), np.intp)
    folds[distinct] = _generator(seed).permutation(len(distinct)) % k
    return folds[pairs]


def stratified_rows(classes: NDArray[Any], fraction: float, seed: int) -> NDArray[np.bool_]:
    """A fraction of each class. Unlike scikit-learn's split, it leaves a rare class to training."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    counts = np.bincount(classes)
    place_in_class = np.arange(len(classes)) - (counts.cumsum() - counts)[classes[order]]
    quotas = np.minimum(np.rint(counts * fraction), counts - 1)
    chosen = np.zeros(len(classes), bool)
    chosen[order] = place_in_class < quotas[classes[order]]
    return chosen


def _generator(seed: int) -> "np.random.Generator":
    return np.random.default_rng(check_count("seed", seed, 0, 2**64 - 1))
