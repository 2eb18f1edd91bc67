import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hamsi._native import core


def hash_rows(matrix, threads=1):
    kind = core.Features32 if matrix.dtype == np.float32 else core.Features64
    if sparse.issparse(matrix):
        features = kind(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
    else:
        features = kind(matrix)
    return core.hash_rows(features, core.Team(threads, threads))


def split_mix(seeds, counters):
    """Return SplitMix64's draws with these numbers, from these seeds."""
    z = seeds + (counters + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def expected_hashes(dense):
    words = (dense.astype(np.float32) + np.float32(0)).view(np.uint32)  # The sum turns -0 into 0.
    words = (words ^ words >> 16) * np.uint32(0x85EBCA6B)
    keys = split_mix(np.uint64(0), np.arange(dense.shape[1], dtype=np.uint64))
    return split_mix((words ^ words >> 16) @ keys, np.zeros(1, np.uint64))


def untidy(dense):
    """Return a sparse copy with 64-bit indices that stores every cell, last column first."""
    rows, columns = dense.shape
    matrix = sparse.csr_array(dense.shape, dtype=dense.dtype)
    matrix.data, matrix.indices = dense[:, ::-1].ravel(), np.tile(np.arange(columns)[::-1], rows)
    matrix.indptr = columns * np.arange(rows + 1)
    return matrix


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, untidy])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(0, 3), (5, 1), (40_000, 21), (300, 3001)])
def test_every_form_of_a_row_has_the_hash_that_numpy_computes(shape, dtype, layout):
    rng = np.random.default_rng(0)
    # Products with False leave both signs of zero, and some rows are empty.
    dense = rng.normal(size=shape) * (rng.random(shape) < rng.uniform(-0.2, 1, (shape[0], 1)))
    for threads in 1, 3:
        assert_array_equal(hash_rows(layout(dense.astype(dtype)), threads), expected_hashes(dense))


def test_the_hashes_in_model_files_never_change():
    rows = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.1, -2.5, 3e38]])
    assert hash_rows(rows).tolist() == [
        0xE220A8397B1DCDAF,
        0x3FD11CF3A69E31FF,
        0xC3229F8CFCA91B47,
        0x0B538CC6FDE1E5F4,
    ]


def test_the_ends_of_float32_agree_between_the_types():
    tiny = float(np.finfo(np.float32).tiny)
    values = np.array([[np.nan, np.inf, -1e300, 1e-40, 1e-300, tiny * (1 - 2**-24), 2 * tiny]]).T
    with np.errstate(over="ignore"):
        assert_array_equal(hash_rows(values), hash_rows(values.astype(np.float32)))
    assert len(set(hash_rows(values))) == 5


def test_a_sparse_row_may_have_more_columns_than_memory_could_list():
    columns = np.array([5, 5 + 2**32, 2**40 - 1])
    matrix = sparse.csr_array((np.ones(3), columns, np.arange(4)), shape=(3, 2**40))
    assert len(set(hash_rows(matrix))) == 3


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (1, 2)])
def test_rows_of_two_values_collide_as_rarely_as_random_numbers(values):
    bits = np.arange(2**19)[:, None] >> np.arange(19) & 1
    hashes = hash_rows(np.array(values, np.float32)[bits])
    assert len(np.unique(hashes)) == len(hashes)
    for half in hashes >> 32, hashes & 0xFFFFFFFF:  # 2^37 pairs should give 32 matches in 32 bits.
        assert 12 < len(half) - len(np.unique(half)) < 56
