import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from compiled import RANKS, THREADS, assert_close, compile_objective, random_point, settings_for
from hamsi import Ratings
from hamsi._native import core
from hamsi.solvers import Hamsi, Lbfgs, Plan, Sgd
from reference import Factorization, random_ratings


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(("weighted", "biases"), [(False, True), (True, True), (True, False)])
def test_value_and_gradient_match_numpy(rank, threads, weighted, biases):
    ratings = random_ratings(rank, users=150, items=300, weighted=weighted)
    objective = compile_objective(ratings, rank, threads, biases=biases)
    x = random_point(objective)
    expected = Factorization(ratings, rank, biases=biases).value_and_gradient(x)
    value, gradient = objective.value_and_gradient(x)
    assert_close(value, expected[0])
    assert_close(objective.value(x), expected[0])
    assert_close(gradient, expected[1])


@pytest.mark.parametrize("rank", RANKS)
def test_the_preconditioner_inverts_the_gram_matrix_of_factors_that_span_few_directions(rank):
    ratings = random_ratings(rank, users=150, items=300)
    reference, rng = Factorization(ratings, rank), np.random.default_rng(rank)
    factors = rng.normal(size=(reference.rows, 6)) @ rng.normal(0, 0.3 / rank**0.5, (6, rank))
    x = np.append(factors, np.zeros(reference.rows)).astype(np.float32)
    run = Lbfgs().start(compile_objective(ratings, rank, 2), x)
    run.advance()

    users, item_factors = reference.user.max() + 1, factors[reference.item]
    ridge = 0.02 + 0.4 * reference.factor_penalty[:users].sum() / len(ratings)
    curvature = item_factors.T @ item_factors / len(ratings) + ridge * np.eye(rank)
    slopes = reference.unpack(reference.value_and_gradient(x)[1])[0][:users]
    padded_counts = np.bincount(reference.user) + 80 * np.sqrt(rank / 32)
    expected = np.linalg.solve(curvature, slopes.T).T / padded_counts[:, None]
    moves = reference.unpack(x - run.x)[0][:users]
    assert (
        np.linalg.norm(moves / np.linalg.norm(moves) - expected / np.linalg.norm(expected)) < 1e-3
    )


def test_the_reference_gradient_matches_finite_differences():
    reference = Factorization(random_ratings(0, weighted=True), 3)
    x, direction = np.random.default_rng(0).normal(size=(2, reference.rows * 4))
    ahead, behind = (reference.value_and_gradient(x + h * direction)[0] for h in (1e-6, -1e-6))
    slope = reference.value_and_gradient(x)[1] @ direction
    assert (ahead - behind) / 2e-6 == pytest.approx(slope, rel=1e-6)


@given(
    rows=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(1, 5)), max_size=80),
    subsets=st.integers(1, 11),
    parts=st.integers(1, 6),
)
def test_subsets_add_up_to_the_whole(rows, subsets, parts):
    ratings = Ratings(*zip((0, 0, 1), (1, 1, 5), *rows, strict=True))
    objective = compile_objective(ratings, 2, parts, threads=1, subsets=subsets)
    x = random_point(objective)
    pieces = [objective.value_and_gradient(x, subset) for subset in range(subsets)]
    value, gradient = Factorization(ratings, 2).value_and_gradient(x)
    assert_close(sum(piece[0] for piece in pieces), value)
    assert_close(sum(piece[1] for piece in pieces), gradient)


def test_data_that_fills_many_pages_matches_numpy():
    ratings = random_ratings(1, users=3000, items=500, count=150_000)
    objective = compile_objective(ratings, 3, parts=2, subsets=7)
    x = random_point(objective)
    total = sum(objective.value_and_gradient(x, subset)[1] for subset in range(7))
    assert_close(total, Factorization(ratings, 3).value_and_gradient(x)[1])


def test_every_subset_sees_every_item_of_a_full_matrix():
    users, items = np.divmod(np.arange(200 * 32), 32)
    ratings = Ratings(users, items, (users + items) % 5)
    objective = compile_objective(ratings, 1, subsets=8, penalty=0)
    x = np.zeros(objective.size)
    x[-32:] = 100  # so that an item's bias gradient counts its ratings
    for subset in range(8):
        counts = objective.value_and_gradient(x, subset)[1][-32:] * len(ratings) / 100
        assert 10 < counts.min() <= counts.max() < 45


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize("batch_size", [1, 50, 2500, "full"])
def test_an_sgd_epoch_of_tiny_steps_follows_the_gradient(rank, threads, batch_size):
    ratings = random_ratings(rank, users=40, items=30, count=3000, weighted=rank % 2)
    objective = compile_objective(ratings, rank, threads)
    x = random_point(objective, 0.5 / np.sqrt(rank))
    batch = len(ratings) if batch_size == "full" else batch_size
    step = 1e-5 * batch
    solver = Sgd(batch_size=batch_size, step=step, schedule="constant", precondition=False)
    run = solver.start(objective, x)
    epoch = run.advance()
    value, gradient = Factorization(ratings, rank).value_and_gradient(x)
    expected = 1e-5 * len(ratings) * gradient
    assert np.linalg.norm(x - run.x - expected) < 0.02 * np.linalg.norm(expected)
    assert epoch.objective == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
def test_the_fused_loop_scales_each_rows_step_by_its_count(rank, threads):
    ratings = random_ratings(rank, users=40, items=30, count=3000, weighted=rank % 2)
    objective = compile_objective(ratings, rank, threads)
    x = random_point(objective, 0.5 / np.sqrt(rank))
    run = Sgd(step=3e-6, schedule="constant").start(objective, x)
    run.advance()
    weights = None if ratings.weights is None else ratings.weights / ratings.weights.mean()
    columns = ratings.user_column, ratings.item_column
    counts = np.concatenate([np.bincount(column.codes, weights) for column in columns])
    gains = 7.6 * np.sqrt(31 / (counts + 30))
    gradient = Factorization(ratings, rank).value_and_gradient(x)[1]
    expected = 3e-6 * len(ratings) * np.append(gains.repeat(rank), gains / 4) * gradient
    assert np.linalg.norm(x - run.x - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
def test_hamsi_reaches_a_stationary_point_of_the_reference(rank, threads):
    ratings = random_ratings(rank)
    objective = compile_objective(ratings, rank, threads, penalty=0.5)
    start = random_point(objective, 0.1)
    run = Hamsi().start(objective, start)
    for _ in range(60):
        run.advance()
    gradient = Factorization(ratings, rank, 0.5).value_and_gradient
    assert np.linalg.norm(gradient(run.x)[1]) < 0.02 * np.linalg.norm(gradient(start)[1])


@pytest.mark.parametrize("solver", [Hamsi(), Lbfgs(), Sgd(), Sgd(batch_size=9000)], ids=repr)
def test_the_thread_count_does_not_change_a_bit(solver):
    ratings = random_ratings(0, users=300, items=200, count=20_000)

    def solve(threads):
        objective = compile_objective(ratings, 33, parts=8, threads=threads)
        run = solver.start(objective, random_point(objective, 0.1), Plan(6, seed=3))
        for _ in range(6):
            run.advance()
        return run.x

    for threads in THREADS[1:]:
        assert_array_equal(solve(threads), solve(1))


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
def test_predictions_match_numpy(rank, threads):
    rng = np.random.default_rng(rank)
    user_factors, item_factors = (rng.normal(size=(n, rank)).astype(np.float32) for n in (30, 20))
    user_biases, item_biases = (rng.normal(size=n).astype(np.float32) for n in (30, 20))
    users, items = (rng.integers(0, n + 1, 5000, np.int32) for n in (30, 20))  # n is unknown
    model = core.FactorModel(user_factors, user_biases, item_factors, item_biases, 3.0)
    user_factors, item_factors = (
        np.vstack([factors, np.zeros(rank)]) for factors in (user_factors, item_factors)
    )
    expected = 3 + np.append(user_biases, 0)[users] + np.append(item_biases, 0)[items]
    expected += (user_factors[users] * item_factors[items]).sum(1)
    assert_close(model.predict(users, items, core.Team(threads, threads)), expected)


@pytest.mark.parametrize("code", [-1, 2, 2**31 - 1])
def test_a_code_out_of_range_is_refused(code):
    codes = np.array([0, code], np.int32)
    ratings = core.Ratings(codes, codes, np.ones(2, np.float32), None, 2, 2)
    settings = settings_for(2)
    with pytest.raises(ValueError, match="out of range"):
        core.FactorizationObjective(ratings, settings, core.Team(2, 2))


def test_the_callers_denormals_survive_a_fit():
    objective = compile_objective(random_ratings(0), 4, parts=2)
    Hamsi().start(objective, random_point(objective)).advance()
    assert np.float32(1e-38) / np.float32(100) > 0
