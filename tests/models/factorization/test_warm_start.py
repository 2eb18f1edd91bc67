import numpy as np
import pytest

import hamsi
from hamsi import MatrixFactorization, read_ratings
from hamsi.data.synthetic import synthetic_ratings


@pytest.fixture(params=["synthetic", "MovieLens 1M"])
def all_ratings(request):
    if request.param == "synthetic":
        return synthetic_ratings(users=1000, items=500, ratings=100_000)
    return read_ratings(request.getfixturevalue("real_data") / "ml-1m" / "ratings.npz")


def test_a_nightly_refit_matches_a_cold_fit_in_fewer_passes(all_ratings, tmp_path):
    today, test = all_ratings.split(0.1, seed=0)
    # Every 50th id is new, so that the rows of all later ids shift.
    is_new = np.isin(today.users, today.user_ids[::50]) | np.isin(today.items, today.item_ids[::50])
    MatrixFactorization(n_jobs=2).fit(today[~is_new]).save(tmp_path / "yesterday")
    model = hamsi.load(tmp_path / "yesterday").set_params(warm_start=True)
    stale_rmse = -model.score(test)

    warm = model.fit(today).evaluate(test, k=None)
    cold = MatrixFactorization(n_jobs=2).fit(today).evaluate(test, k=None)
    np.testing.assert_array_equal(model.user_ids_, today.user_ids)
    assert warm.test.rmse < 1.003 * cold.test.rmse < stale_rmse
    assert warm.delivered.passes < 0.7 * cold.delivered.passes
