import numpy as np
import pytest

from hamsi import MatrixFactorization, read_ratings
from hamsi.data.splits import Fraction


# The limit is the lower of two test RMSEs on this split: LIBMF's, tuned, and 0.3% above that of
# the penalty rule's exact minimum.
@pytest.mark.parametrize(
    ("file", "limit"),
    [
        ("ml-100k/u.data", 0.9092),
        ("ml-latest-small/ratings.csv", 0.8315),
        ("ml-1m/ratings.npz", 0.8437),
        ("filmtrust.txt", 0.8056),
        ("amazon-toys.csv", 0.8855),
        ("jester.npz", 4.092),
    ],
)
def test_the_defaults_beat_tuned_libmf(real_data, file, limit):
    ratings = read_ratings(real_data / file)
    drawn = ratings.draw(Fraction(0.1, seed=0, stream=0))  # The benchmarks use NumPy's own stream.
    train, test = ratings[~drawn], ratings[drawn]
    assert MatrixFactorization(n_jobs=2).fit(train).evaluate(test).test.rmse < limit


def test_the_plain_model_passes_the_authors_results(real_data):
    model = MatrixFactorization(50, penalty=0, biases=False, tol=0, n_jobs=2)
    ratings = read_ratings(real_data / "ml-1m/ratings.npz")
    model.fit(ratings, callbacks=lambda end: end.training_error < 0.4999 or end.passes > 1000)
    history = model.report_.history
    assert min(record.training_error for record in history if record.passes <= 25) < 0.575
    assert history[-1].passes <= 1000
    assert np.sqrt(np.mean((model.predict(ratings, clip=False) - ratings.values) ** 2)) < 0.5
