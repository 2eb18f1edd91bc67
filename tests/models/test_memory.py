import numpy as np
import pytest
from scipy import sparse

import hamsi
from hamsi.models import memory


@pytest.fixture(autouse=True)
def _a_machine_of_eight_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 8 * 10**9)


def test_rows_times_rank_beyond_32_bits_are_refused_with_the_estimate():
    ids = np.arange(1_100_000)
    # 2.2 million rows of 1,025 floats, in 11 vectors of the solver's and 3 of the loop's.
    with pytest.raises(
        MemoryError, match=r"about 126.3 GB \(14 vectors of 9.0 GB.* only 8.0 GB; lower the rank"
    ):
        hamsi.MatrixFactorization(rank=1024).fit(hamsi.Ratings(ids, ids, ids % 5))


@pytest.mark.parametrize("model", [hamsi.SoftmaxRegression(), hamsi.LinearSVM()], ids=str)
def test_a_linear_model_with_too_many_weights_is_refused(model):
    X = sparse.eye_array(400, 2**31 - 2, format="csr")
    with pytest.raises(MemoryError, match="fewer columns or classes"):
        model.fit(X, np.arange(400) % 100)


@pytest.mark.parametrize("kind", [hamsi.MLPClassifier, hamsi.MLPRegressor])
def test_a_network_with_too_many_weights_is_refused(kind):
    with pytest.raises(MemoryError, match="use smaller layers"):
        kind((40_000, 40_000)).fit(np.eye(4), [0, 1, 0, 1])


def test_the_solver_decides_what_fits(monkeypatch, train):
    monkeypatch.setattr(memory, "machine_memory", lambda: 2 * 10**6)
    with pytest.raises(MemoryError):
        hamsi.MatrixFactorization(rank=64).fit(train)
    assert hamsi.MatrixFactorization(rank=64, solver="sgd").fit(train).score(train) > -1
