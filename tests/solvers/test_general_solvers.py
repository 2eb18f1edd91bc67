"""The general solvers on float64 functions that have nothing to do with ratings."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der, rosen_hess_prod

from hamsi.solvers import (
    Adam,
    EpochStatus,
    FunctionSum,
    GradientDescent,
    Hamsi,
    Lbfgs,
    Newton,
    Plan,
    Sgd,
)


class Quadratic:
    """Least squares, with one term for each block of rows."""

    def __init__(self, terms=8, size=6):
        rng = np.random.default_rng(0)
        self.blocks = rng.normal(size=(terms, 10, size)) * np.geomspace(1, 3, size) / 10
        self.targets = rng.normal(size=(terms, 10))
        self.visits = []
        hessian = np.einsum("kij,kil->jl", self.blocks, self.blocks)
        self.objective = FunctionSum(self.term, size, terms, lambda _, v: hessian @ v)
        self.minimum = np.linalg.lstsq(self.blocks.reshape(-1, size), self.targets.ravel())[0]
        self.start = np.full(size, 3.0)

    def term(self, x, k):
        self.visits.append(k)
        errors = self.blocks[k] @ x - self.targets[k]
        return errors @ errors / 2, self.blocks[k].T @ errors


def solve(solver, objective, start, epochs):
    run = solver.start(objective, start, Plan(epochs))
    history = [run.advance() for _ in range(epochs)]
    return run.x, history


@pytest.mark.parametrize(
    ("solver", "tolerance"),
    [
        (Hamsi(), 1e-6),
        (Hamsi(order="random", memory=3), 1e-6),
        (Hamsi(step=1e9), 1e-6),
        (Lbfgs(), 1e-6),
        (GradientDescent(), 1e-5),
        (Newton(), 1e-6),
        (Newton(trust_region=True), 1e-6),
        (Sgd(batch_size="full", step=0.1, schedule="constant"), 1e-9),
        (Sgd(step=0.02), 0.01),
        (Sgd(step=0.05, batch_size=3), 0.01),
        (Sgd(step=0.05, schedule="1/t", decay=0.2), 0.02),
        (Sgd(step=0.05, schedule="power", power=0.7, decay=0.5), 0.02),
    ],
    ids=repr,
)
def test_solvers_find_the_least_squares_solution(solver, tolerance):
    problem = Quadratic()
    x, _ = solve(solver, problem.objective, problem.start, 300)
    assert x.dtype == np.float64
    assert_allclose(x, problem.minimum, atol=tolerance)


@pytest.mark.parametrize("solver", [Lbfgs(), Newton(), Newton(trust_region=True)], ids=repr)
def test_descent_to_the_end_of_rosenbrocks_valley(solver):
    objective = FunctionSum(lambda x, _: (rosen(x), rosen_der(x)), 3, 1, rosen_hess_prod)
    x, history = solve(solver, objective, np.array([-1.2, 3, 0.5]), 150)
    assert_allclose(x, 1, atol=1e-8)
    assert np.all(np.diff([epoch.objective for epoch in history]) <= 0)
    assert history[-1].status is EpochStatus.STATIONARY


def test_the_direction_is_that_of_dense_bfgs_on_the_latest_pairs():
    problem = Quadratic()
    run = Lbfgs(memory=2).start(problem.objective, problem.start)
    points = [run.x]
    for _ in range(5):
        run.advance()
        points.append(run.x)
    gradients = [problem.objective.value_and_gradient(x)[1] for x in points]
    steps, changes = np.diff(points, axis=0), np.diff(gradients, axis=0)
    inverse = np.eye(6) * (steps[3] @ changes[3]) / (changes[3] @ changes[3])
    for s, y in zip(steps[2:4], changes[2:4], strict=True):
        left = np.eye(6) - np.outer(s, y) / (s @ y)
        inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
    expected = -inverse @ gradients[4]
    assert_allclose(steps[4] / np.linalg.norm(steps[4]), expected / np.linalg.norm(expected))


def test_a_cycle_returns_to_its_first_subset_and_the_next_starts_one_later():
    problem = Quadratic(terms=4)
    _, history = solve(Hamsi(step=0.01, merge_below=0), problem.objective, problem.start, 2)
    assert problem.visits == [0, 1, 2, 3, 0, 1, 2, 3, 0, 1]
    assert [epoch.passes for epoch in history] == [1.25, 1.25]


def test_subsets_merge_in_fours_until_one_is_left():
    problem = Quadratic()
    _, history = solve(Hamsi(step=0.01, merge_below=1), problem.objective, problem.start, 3)
    assert [epoch.passes for epoch in history[:2]] == [1.125, 1.5]
    assert [epoch.status for epoch in history[1:]] == [
        EpochStatus.EXPLORING,
        EpochStatus.DESCENDING,
    ]


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("constant", lambda t: 1 + 0 * t),
        ("linear", lambda t: 1 - t / 5),
        ("1/t", lambda t: 1 / (1 + 2 * t)),
        ("power", lambda t: (1 + 2 * t) ** -0.75),
    ],
)
def test_schedules_follow_their_formulas(schedule, factor):
    slope = FunctionSum(lambda x, _: (x[0] / 2, [0.5]), size=1, terms=2)
    x, _ = solve(Sgd(step=0.1, schedule=schedule, decay=2, power=0.75), slope, np.zeros(1), 5)
    assert x[0] == pytest.approx(-0.1 * factor(np.arange(10) / 2).sum())


@pytest.mark.parametrize("terms", [1, 2, 7, 64, 100])
def test_sgd_visits_each_term_once_an_epoch_in_a_fresh_order(terms):
    problem = Quadratic(terms)
    solve(Sgd(step=1e-4, batch_size=3), problem.objective, problem.start, 2)
    first, second = np.reshape(problem.visits, (2, terms)).tolist()
    assert sorted(first) == sorted(second) == list(range(terms))
    assert first != second or terms <= 2


@pytest.mark.parametrize("solver", [Hamsi(), Lbfgs(), Newton(trust_region=True), Sgd()], ids=repr)
@pytest.mark.parametrize("pause", [1, 3, 9])
def test_a_restored_state_continues_bit_for_bit(solver, pause):
    problem = Quadratic()
    first = solver.start(problem.objective, problem.start)
    for _ in range(pause):
        first.advance()
    second = solver.start(problem.objective, np.zeros(6))
    second.restore(first.state())
    for _ in range(5):
        assert first.advance() == second.advance()
    assert_array_equal(first.x, second.x)


def test_a_state_that_does_not_fit_is_refused():
    problem = Quadratic()
    run = Hamsi().start(problem.objective, problem.start)
    for name, value in [("x", np.zeros(5)), ("pairs", np.array([99])), ("groups", np.array([0]))]:
        with pytest.raises(ValueError, match=name):
            run.restore(run.state() | {name: value})


@pytest.mark.parametrize("solver", [Hamsi(), Lbfgs(), Newton(trust_region=True), Sgd()], ids=repr)
def test_an_epoch_with_no_time_left_is_undone(solver):
    problem = Quadratic()
    run = solver.start(problem.objective, problem.start)
    assert run.advance(seconds_left=0).status is EpochStatus.CUT_SHORT
    assert_array_equal(run.x, problem.start)


def test_adam_goes_on_with_an_epoch_that_was_cut_short():
    naps = []

    def term(x, k):
        time.sleep(naps.pop() if naps else 0)
        return (x - k) @ (x - k) / 2, x - k

    solver = Adam(batch_size=1, step=0.1)
    whole, cut, restored = (solver.start(FunctionSum(term, 2, 6), np.ones(2)) for _ in range(3))
    whole.advance()
    cut.advance()
    naps += [0.2, 0, 0]
    assert cut.advance(seconds_left=0.2).status is EpochStatus.CUT_SHORT
    assert_array_equal(cut.x, whole.x)
    restored.restore(cut.state())
    assert whole.advance() == cut.advance() == restored.advance()
    assert_array_equal(cut.x, whole.x)
    assert_array_equal(restored.x, whole.x)


def test_an_epoch_that_blows_up_leaves_no_momentum():
    problem = Quadratic()
    rash = Sgd(step=1e3, momentum=0.9).start(problem.objective, problem.start)
    assert rash.advance().passes > 1
    safe_step = float(rash.state()["step"][0])
    careful = Sgd(step=safe_step, momentum=0.9).start(problem.objective, problem.start)
    careful.advance()
    assert_array_equal(rash.x, careful.x)


@pytest.mark.parametrize("solver", [Hamsi(), Lbfgs(), Sgd()], ids=repr)
def test_an_objective_that_is_never_finite_diverges_and_leaves_x(solver):
    run = solver.start(FunctionSum(lambda x, _: (np.nan, x), size=2, terms=4), np.ones(2))
    assert run.advance().status is EpochStatus.DIVERGED
    assert_array_equal(run.x, [1, 1])


def test_an_exception_in_a_term_comes_back_as_raised():
    def term(x, k):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        Lbfgs().start(FunctionSum(term, 2), np.ones(2)).advance()


@pytest.mark.parametrize(
    ("solver", "setting"),
    [
        (Hamsi, {"subsets": 0}),
        (Hamsi, {"step": np.nan}),
        (Hamsi, {"order": "stoc"}),
        (Lbfgs, {"memory": 2.5}),
        (Sgd, {"batch_size": "all"}),
        (Sgd, {"step": 0}),
        (Sgd, {"schedule": "cosine"}),
    ],
)
def test_a_bad_setting_is_named(solver, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        solver(**setting)
