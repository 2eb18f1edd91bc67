from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hamsi import DivergenceError, MatrixFactorization, read_ratings
from hamsi.solvers import FunctionSum, Hamsi, PaperRules, Sgd
from hamsi.solvers.interface import SCHEMES


def paper_in_numpy(gradient, x, subsets, cycles, memory, rules):
    """The published method, with H as a dense matrix."""
    pairs, sigma, visit = [], rules.sigma, 0
    for cycle in range(cycles):
        for position in range(subsets + 1):
            visit += 1
            g = gradient(x, (cycle + position) % subsets)
            if position == 0:
                first = x, g
            elif position == subsets and memory:
                s, y = x - first[0], g - first[1]
                if s @ y / np.linalg.norm(y) > rules.min_curvature:
                    pairs, sigma = [*pairs, (s, y)][-memory:], min(sigma, s @ y / (y @ y))
            if len(pairs) < max(memory, 1):
                x = x - g / (rules.warmup_rate * visit) ** rules.power
                continue
            inverse = sigma * np.eye(len(x))
            for s, y in pairs:
                left = np.eye(len(x)) - np.outer(s, y) / (s @ y)
                inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
            x = x - inverse @ g / (rules.rate * visit) ** rules.power
    return x


@pytest.mark.parametrize("subsets", [1, 3])
@pytest.mark.parametrize("memory", [0, 2, 5])
def test_the_papers_rules_match_a_dense_reference(memory, subsets):
    rng = np.random.default_rng(0)
    blocks, targets = rng.normal(0, 0.005, (3, 30, 12)), rng.normal(size=(3, 30))

    def term(x, k):
        errors = blocks[k] @ x - targets[k]
        return errors @ errors / 2, blocks[k].T @ errors

    rules = PaperRules(rate=0.5)
    solver = Hamsi(memory=memory, final_memory=0, paper=rules)
    run = solver.start(FunctionSum(term, 12, subsets), np.ones(12))
    for _ in range(9):
        run.advance()
    expected = paper_in_numpy(lambda x, k: term(x, k)[1], np.ones(12), subsets, 9, memory, rules)
    assert_allclose(run.x, expected, rtol=1e-7)


def test_the_published_objective_is_half_the_mean_squared_error(train):
    objective = MatrixFactorization.published(rank=6, n_jobs=2).objective(train)
    x = objective.start()
    assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=0.05)
    errors = objective.model(x).predict(train, clip=False) - train.values
    assert objective.value(x) == pytest.approx(np.mean(errors**2) / 2, rel=1e-5)
    assert objective.subsets == 2


@pytest.mark.parametrize("order", ["cyclic", "random"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_and_order_trains(train, scheme, order):
    def error(model):
        return model.set_params(n_jobs=2).fit(train).report_.delivered.training_error

    usual = error(MatrixFactorization(4, tol=1e-4))
    for solver in (Hamsi(scheme=scheme, order=order, subsets=4), Sgd(scheme=scheme)):
        assert error(MatrixFactorization(4, solver=solver, tol=1e-4)) < 1.04 * usual
    baseline = MatrixFactorization.published(4, "mb-gd", scheme=scheme, order=order, max_epochs=150)
    assert error(baseline) < 0.5 * error(baseline.set_params(max_epochs=1))


@pytest.mark.parametrize("order", ["cyclic", "random"])
@pytest.mark.parametrize("scheme", SCHEMES[1:])  # hogwild's races make its result vary
def test_the_published_method_trains_movielens_under_every_scheme(real_data, scheme, order):
    model = MatrixFactorization.published(scheme=scheme, order=order, max_epochs=17, n_jobs=2)
    model.fit(read_ratings(real_data / "ml-1m/ratings.npz"))
    assert model.report_.delivered.training_error < 0.9


def test_divergence_under_the_papers_rules_is_an_error_with_advice(train):
    model = MatrixFactorization.published(4, max_epochs=50)
    with pytest.raises(DivergenceError, match="smaller step"):
        model.set_params(solver=replace(model.solver, paper=PaperRules(warmup_rate=1e-12))).fit(
            train
        )


def test_the_published_method_follows_the_authors_curve(real_data):
    authors = {50: 0.865, 100: 0.775, 200: 0.698, 350: 0.638, 800: 0.593, 1237: 0.575}
    ratings = read_ratings(real_data / "ml-1m/ratings.npz")
    model = MatrixFactorization.published(n_jobs=2)
    objective = model.objective(ratings)
    run = model.solver.start(objective, objective.start())
    steps, errors = [], []
    for cycle in range(1, 414):
        run.advance()
        if any(abs(3 * cycle - step) < 3 for step in authors):
            steps.append(3 * cycle)
            errors.append(objective.training_error(run.x))
    assert_allclose(np.interp(list(authors), steps, errors), list(authors.values()), atol=0.03)
