"""The classification data that the benchmarks use, and the folder that keeps slow results."""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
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
    if name == SYNTHETIC:
        return _kept_synthetic_set()
    features, labels = load_svmlight_file(folder / "libsvm" / name)
    # Several peers take only 32-bit indices.
    features.indices, features.indptr = np.int32(features.indices), np.int32(features.indptr)
    return features, np.where(labels > 0, 1, -1)


def synthetic_set(rows: int = 1_000_000, columns: int = 100_000, per_row: int = 50) -> Rows:
    """Rows of unit length over Zipf columns, labelled by a random plane with a tenth flipped."""
    rng = np.random.default_rng(0)
    column_of_rank = rng.permutation(columns).astype(np.int32)
    counts = np.diff([*range(0, rows, 10_000), rows])
    ranks = np.concatenate([_distinct_zipf_ranks(rng, n, columns, per_row) for n in counts])
    indices = np.sort(column_of_rank[ranks], axis=1)
    values = 0.5 + rng.random((rows, per_row), np.float32)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = per_row * np.arange(rows + 1, dtype=np.int32)
    features = sparse.csr_matrix((values.ravel(), indices.ravel(), starts), (rows, columns))
    scores = features @ rng.standard_normal(columns, np.float32)
    return features, np.where((scores > np.median(scores)) ^ (rng.random(rows) < 0.1), 1, -1)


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
