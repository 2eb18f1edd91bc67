"""The classification data that the benchmarks use, and the folder that keeps slow results."""

import gzip
import os
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_file

Rows = tuple[Any, NDArray[np.int64]]  # a dense or CSR matrix, and its labels

FASHION, FASHION_HALVES = "Fashion-MNIST", "Fashion-MNIST 0-4 against 5-9"
PHONEMES, SYNTHETIC = "phonemes", "synthetic sparse"
# Where Debian's package dataset-fashion-mnist puts it.
FASHION_FOLDER = "/usr/share/datasets/fashion-mnist"


def cache_folder() -> Path:
    """Where optima, searched settings and the synthetic set are kept between runs."""
    folder = Path(os.environ.get("HAMSI_BENCH_CACHE") or pooch.os_cache("hamsi") / "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def labelled_set(name: str) -> Rows:
    """A set named above, or a file in HAMSI_DATA/libsvm. Two classes are labelled -1 and 1."""
    folder = Path(os.environ.get("HAMSI_DATA", ".")).expanduser()
    if name == FASHION:
        return fashion("train")
    if name == FASHION_HALVES:
        pixels, classes = labelled_set(FASHION)
        return pixels, np.where(classes < 5, -1, 1)
    if name == PHONEMES:
        cells = np.loadtxt(folder / "speech/phoneme.csv.gz", str, delimiter=",", skiprows=1)
        return cells[:, :-2].astype(float), np.unique(cells[:, -2], return_inverse=True)[1]
    if name in SHAPES:
        return SHAPES[name]()
    if name == SYNTHETIC:
        return _kept_synthetic_set()
    features, labels = load_svmlight_file(folder / "libsvm" / name)
    # Several peers take only 32-bit indices.
    features.indices, features.indptr = np.int32(features.indices), np.int32(features.indptr)
    return features, np.where(labels > 0, 1, -1)


def synthetic_set(
    rows: int = 1_000_000, columns: int = 100_000, per_row: int = 50, classes: int = 2
) -> Rows:
    """Rows of unit length over Zipf columns."""
    rng = np.random.default_rng(0)
    column_of_rank = rng.permutation(columns).astype(np.int32)
    counts = np.diff([*range(0, rows, 10_000), rows])
    ranks = np.concatenate([_distinct_zipf_ranks(rng, n, columns, per_row) for n in counts])
    indices = np.sort(column_of_rank[ranks], axis=1)
    values = 0.5 + rng.random((rows, per_row), np.float32)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = per_row * np.arange(rows + 1, dtype=np.int32)
    features = sparse.csr_matrix((values.ravel(), indices.ravel(), starts), (rows, columns))
    return features, _noisy_labels(rng, features, classes)


def synthetic_table(rows: int, columns: int, classes: int = 2, *, frame: bool = False) -> Rows:
    """Standardized normal columns, which owe half of their variance to ten common factors."""
    rng = np.random.default_rng(0)
    common = rng.standard_normal((rows, 10)) @ rng.standard_normal((10, columns)) / np.sqrt(10)
    features = common + rng.standard_normal((rows, columns))
    features /= features.std(axis=0)
    labels = _noisy_labels(rng, features, classes)
    return pd.DataFrame(features).add_prefix("x") if frame else features, labels


def _noisy_labels(rng: np.random.Generator, features: Any, classes: int) -> NDArray[np.int64]:
    """Labels from random planes. A tenth are flipped or, with many classes, drawn by chance."""
    rows, columns = features.shape
    if classes == 2:
        scores = features @ rng.standard_normal(columns, np.float32)
        return np.where((scores > np.median(scores)) ^ (rng.random(rows) < 0.1), 1, -1)
    scores = features @ rng.standard_normal((columns, classes), np.float32)
    best = ((scores - scores.mean(axis=0)) / scores.std(axis=0)).argmax(axis=1)
    return np.where(rng.random(rows) < 0.1, rng.integers(classes, size=rows), best)


SHAPES = {
    "wide": partial(synthetic_table, 1000, 5000),
    "tall": partial(synthetic_table, 200_000, 20),
    "classes": partial(synthetic_table, 5000, 50, 100),
    "frame": partial(synthetic_table, 30_000, 100, frame=True),
    "sparse": partial(synthetic_set, 20_000),
    "sparse-classes": partial(synthetic_set, 10_000, classes=20),
}


def _distinct_zipf_ranks(
    rng: np.random.Generator, rows: int, columns: int, per_row: int
) -> NDArray[np.int32]:
    # (columns + 1)^uniform has a density proportional to 1 / rank.
    draws = np.exp(np.log(columns + 1) * rng.random((rows, 2 * per_row))).astype(np.int32) - 1
    draws.sort(axis=1)
    repeated = np.diff(draws, axis=1, prepend=-1) == 0
    kept = np.argpartition(rng.random(draws.shape) + repeated, per_row, axis=1)[:, :per_row]
    return np.take_along_axis(draws, kept, axis=1)


def _kept_synthetic_set() -> Rows:
    matrix, labels = (cache_folder() / name for name in ("synthetic.npz", "synthetic-labels.npy"))
    if not labels.exists():
        made = synthetic_set()
        sparse.save_npz(matrix, made[0], compressed=False)
        np.save(labels, made[1])
    return sparse.load_npz(matrix), np.load(labels)


def fashion(part: str) -> Rows:
    """Fashion-MNIST's "train" or "t10k" part."""
    folder = Path(os.environ.get("FASHION_MNIST", FASHION_FOLDER))

    def read(name: str, header: int) -> NDArray[np.uint8]:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    pixels = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28 * 28)
    return pixels / np.float32(255), read(f"{part}-labels-idx1-ubyte.gz", 8).astype(np.int64)
