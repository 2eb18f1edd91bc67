from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from hamsi._native import core
from hamsi.data.examples import Examples
from hamsi.solvers import Adam, Plan, Sgd
from hamsi.tabular.network.objective import NetworkObjective, Setup, feature_scaling
from hamsi.tabular.network.weights import Scaling, Shape, Weights

ACTIVATIONS = {"relu": lambda z: np.maximum(z, 0), "tanh": np.tanh, "logistic": expit}
ALPHA = 0.01


def unscaled(columns):
    return Scaling(np.zeros(columns), np.ones(columns))


def masks(rows, units, rate, key, threads=1):
    """The core's masks for the features, seen through a layer that changes nothing."""
    identity = np.eye(units + 1, units, dtype=np.float32).ravel()
    weights = Weights(
        Shape((units, units), (rate,), "relu"), identity, unscaled(units), unscaled(units)
    )
    return weights.outputs(np.ones((rows, units)), core.Team(threads, threads), key)


class Case:
    def __init__(
        self,
        sizes,
        loss="SOFTMAX",
        activation="tanh",
        threads=1,
        rates=None,
        layout=np.asarray,
        rows=230,
        max_norm=None,
        filled=0.7,
    ):
        rng = np.random.default_rng(0)
        self.features = rng.normal(3, 2, (rows, sizes[0])) * (rng.random((rows, sizes[0])) < filled)
        self.classes = rng.integers(0, max(2, sizes[-1]), rows, np.int32)
        self.weights = rng.integers(0, 4, rows).astype(float)
        self.targets = rng.normal(size=(rows, sizes[-1])) if loss == "SQUARED" else None
        self.shape, self.loss = Shape(sizes, rates or (0,) * (len(sizes) - 1), activation), loss
        team, given = core.Team(threads, threads), layout(self.features)
        setup = Setup(
            self.shape,
            feature_scaling(Examples(given, self.classes), team),
            unscaled(sizes[-1]),
            core.LossKind[loss],
            team,
            ALPHA,
            max_norm,
        )
        labels = self.classes if self.targets is None else self.targets
        examples = Examples(given, labels, regression=loss == "SQUARED", weights=self.weights)
        self.objective = NetworkObjective(examples, setup, 3)
        self.x = self.objective.start() + rng.normal(0, 0.05, self.objective.size).astype(
            np.float32
        )
        self.direction = rng.normal(size=len(self.x))

    def standardized(self):
        return (self.features - self.features.mean(0)) / self.features.std(0)

    def value(self, x):
        """The documented objective, in float64."""
        values, layers = self.standardized(), [*self.shape.layers(x)]
        for layer in layers:
            scores = values @ layer[:-1] + layer[-1]
            values = ACTIVATIONS[self.shape.activation](scores)
        if self.loss == "SQUARED":
            losses = ((scores - self.targets) ** 2).sum(1) / 2
        else:
            both = np.hstack([0 * scores, scores]) if self.loss == "LOGISTIC" else scores
            losses = -log_softmax(both, axis=1)[np.arange(len(both)), self.classes]
        penalty = sum((layer[:-1] ** 2).sum() for layer in layers)
        return np.average(losses, weights=self.weights) + ALPHA / 2 * penalty


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("sizes", "loss", "layout"),
    [
        ((5, 3), "SOFTMAX", np.asarray),
        ((1, 1, 1), "LOGISTIC", np.asarray),
        ((33, 7, 64, 32, 2), "SQUARED", sparse.csr_array),
        ((200, 300, 129, 70), "SOFTMAX", lambda x: x.astype(np.float32)),
        ((815, 100, 4), "SOFTMAX", np.asarray),  # Threads share its first layer by inputs.
    ],
)
def test_value_and_gradient_match_numpy(sizes, loss, layout, activation, threads):
    case = Case(sizes, loss, activation, threads, layout=layout)
    value, gradient = case.objective.value_and_gradient(case.x)
    ahead, behind = (case.value(case.x + step * case.direction) for step in (1e-8, -1e-8))
    assert value == pytest.approx(case.value(case.x.astype(float)), rel=1e-5)
    assert case.objective.value(case.x) == pytest.approx(value, rel=1e-5)
    assert gradient @ case.direction == pytest.approx(
        (ahead - behind) / 2e-8, abs=2e-4 * float(np.linalg.norm(gradient))
    )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("sizes", [(1500, 100, 3), (600, 590, 3)])
def test_each_weight_has_its_gradient_when_few_units_are_active(sizes, threads):
    case = Case(sizes, activation="relu", threads=threads, rows=191)
    first, second = case.shape.layers(case.x)
    first[-1] -= 2
    inputs = np.column_stack([case.standardized(), np.ones(191)])
    hidden = np.maximum(inputs @ first, 0)
    assert 0.05 < (hidden > 0).mean() < 0.25
    errors = softmax(hidden @ second[:-1] + second[-1], axis=1) - np.eye(3)[case.classes]
    slopes = (errors * case.weights[:, None] / case.weights.sum()) @ second[:-1].T * (hidden > 0)
    expected = inputs.T @ slopes
    expected[:-1] += ALPHA * first[:-1]
    gradient = case.objective.value_and_gradient(case.x)[1]
    assert_allclose(next(case.shape.layers(gradient)), expected, atol=1e-6)


class SparseCase(Case):
    def __init__(self, sizes, **settings):
        super().__init__(sizes, layout=sparse.csr_array, rows=1200, filled=0.015, **settings)

    def standardized(self):
        spread = np.maximum(np.sqrt((self.features**2).mean(0)), np.abs(self.features).max(0) / 10)
        return self.features / spread


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("sizes", [(300, 3), (300, 150, 20, 3)])
def test_rows_that_stay_sparse_match_numpy(sizes, threads):
    case = SparseCase(sizes, threads=threads)
    value, gradient = case.objective.value_and_gradient(case.x)
    ahead, behind = (case.value(case.x + step * case.direction) for step in (1e-8, -1e-8))
    assert value == pytest.approx(case.value(case.x.astype(float)), rel=1e-5)
    assert sum(case.objective.value(case.x, k) for k in range(3)) == pytest.approx(value, rel=1e-5)
    assert gradient @ case.direction == pytest.approx(
        (ahead - behind) / 2e-8, abs=2e-4 * float(np.linalg.norm(gradient))
    )


@pytest.mark.parametrize("kind", [Case, SparseCase])
def test_the_mean_loss_is_the_value_without_its_penalty(kind):
    case = kind((300, 70, 3), threads=2)
    penalty = ALPHA / 2 * sum((layer[:-1] ** 2).sum() for layer in case.shape.layers(case.x))
    expected = case.value(case.x.astype(float)) - penalty
    assert case.objective.mean_loss(case.x) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("key", [None, 7])
def test_rows_that_stay_sparse_score_and_drop_as_dense_ones(key):
    case, team = SparseCase((300, 70, 3), rates=(0.3, 0.2)), core.Team(2, 2)
    weights, rows = case.objective.parameters(case.x), sparse.csr_array(case.features)
    assert_allclose(
        weights.outputs(rows, team, key), weights.outputs(case.features, team, key), atol=1e-5
    )
    rows.data[rows.indptr[5]] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity"):
        weights.outputs(rows, team, key)


@pytest.mark.parametrize("batch_size", [100, 600])  # The second is more than one pass holds.
def test_a_sparse_batch_moves_only_its_own_columns(batch_size):
    case = SparseCase((300, 70, 3))
    rows = case.features * (np.arange(300) > 0)
    rows[0, 0] = 1
    objective = NetworkObjective(
        Examples(sparse.csr_array(rows), case.classes), case.objective.setup
    )
    run = Adam(batch_size=batch_size, step=1e-3, schedule="constant").start(objective, case.x)
    run.advance()
    # One step of Adam is at most about this long, and its momentum would carry on for more.
    moved = np.abs(run.x - case.x)[:70]
    assert 0 < moved.max() <= 1.01e-3


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_finite_differences_with_the_masks_held(activation):
    case = Case((9, 70, 20, 3), activation=activation, rates=(0.2, 0.5, 0.3))
    objective = case.objective
    value, gradient = objective.value_and_gradient(case.x, key=7)
    assert value not in (objective.value(case.x), objective.value(case.x, key=8))
    for index in range(3):  # along each layer's own gradient, which float32 can resolve
        direction = np.zeros_like(gradient)
        [*case.shape.layers(direction)][index][:] = [*case.shape.layers(gradient)][index]
        direction /= np.linalg.norm(direction)
        ahead, behind = (objective.value(case.x + h * direction, key=7) for h in (3e-3, -3e-3))
        assert gradient @ direction == pytest.approx((ahead - behind) / 6e-3, rel=0.01)
    pieces = sum(objective.value_and_gradient(case.x, subset, key=7)[1] for subset in range(3))
    assert_allclose(pieces, gradient, atol=1e-6)


def test_the_sixteen_subnetworks():
    # One feature feeds four units whose outputs are 2, 0, 1 and 3. Their weights are 0.5.
    x = np.array([2, 0, 1, 3, 0, 0, 0, 0, 0.5, 0.5, 0.5, 0.5, 0], np.float32)
    network = Weights(Shape((1, 4, 1), (0, 0.5), "relu"), x, unscaled(1), unscaled(1))
    rows, team = np.ones((40_000, 1)), core.Team(2, 2)
    sampled = network.outputs(rows, team, key=0)
    before_scaling = [np.dot(kept, [2, 0, 1, 3]) * 0.5 for kept in product([0, 1], repeat=4)]
    values, counts = np.unique(before_scaling, return_counts=True)
    assert_array_equal(np.unique(sampled) * 0.5, values)
    assert_allclose(np.unique(sampled, return_counts=True)[1] / len(rows), counts / 16, atol=0.01)
    assert np.mean(before_scaling) == 1.5
    assert sampled.mean() == pytest.approx(3, abs=0.03)
    assert (network.outputs(rows, team) == 3).all()
    assert len(np.unique(masks(1000, 4, 0.5, key=0), axis=0)) == 16


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_masks_have_their_rate_and_are_independent(rate):
    first, second = (masks(20_000, 40, rate, key) for key in (0, 1))
    assert_allclose(np.unique(first), [0, 1 / (1 - rate)], rtol=1e-6)
    assert_allclose((first == 0).mean(0), rate, atol=0.015)
    # Between units, between neighbouring rows, and between keys.
    correlations = np.corrcoef(np.hstack([first, np.roll(first, 1, axis=0), second]).T)
    assert np.abs(correlations - np.eye(120)).max() < 0.035
    assert (first == 0).sum(1).var() == pytest.approx(40 * rate * (1 - rate), rel=0.05)


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_masks_and_training_do_not_depend_on_the_threads(threads):
    assert_array_equal(masks(500, 70, 0.3, 4, threads), masks(500, 70, 0.3, 4))
    points = []
    for count in (1, threads):
        case = Case((300, 400, 100, 5), threads=count, rates=(0.1, 0.3, 0.3))
        run = Sgd(batch_size=128, step=0.01).start(case.objective, case.x, Plan(seed=3))
        run.advance()
        points.append(run.x)
    assert_allclose(*points, atol=1e-6)


@pytest.mark.parametrize(
    "solver",
    [
        Adam(batch_size="full", step=0.01),
        Sgd(batch_size="full", step=0.05, momentum=0.8, schedule="constant"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rows", [100, 500])
def test_update_rules_match_their_formulas(solver, rows):
    case = Case((6, 20, 3), rows=rows)
    run, x = solver.start(case.objective, case.x), case.x.astype(float)
    mean = square = 0
    for t in range(1, 6):
        run.advance()
        gradient = case.objective.value_and_gradient(x)[1]
        if isinstance(solver, Adam):
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            x -= 0.01 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * mean / (np.sqrt(square) + 1e-8)
        else:
            mean = 0.8 * mean + gradient
            x -= 0.05 * mean
    assert_allclose(run.x, x, atol=2e-5)


def test_max_norm_limits_each_hidden_unit_and_no_output():
    case = Case((30, 100, 20, 3), max_norm=0.7)
    run = Adam().start(case.objective, case.x)
    run.advance()
    *hidden, output = (np.linalg.norm(layer[:-1], axis=0) for layer in case.shape.layers(run.x))
    assert [norms.max() for norms in hidden] == pytest.approx([0.7, 0.7], rel=1e-5)
    assert hidden[0].min() < 0.69
    assert output.min() > 0.8


def test_sparse_and_dense_columns_are_scaled_alike():
    features = (np.random.default_rng(0).random((3000, 5)) < [0, 0.001, 0.5, 0.99, 1]) * 7.0
    classes, team = np.zeros(3000, np.int32), core.Team(2, 2)
    dense, packed = (
        feature_scaling(Examples(layout(features), classes), team)
        for layout in (np.asarray, sparse.csr_array)
    )
    assert_allclose(packed.scales, dense.scales)
    assert_allclose(dense.scales[2:4], 1 / features.std(0)[2:4], rtol=0.2)
    assert np.abs((features - dense.shifts) * dense.scales).max() == pytest.approx(10)
    assert dense.scales[0] == dense.scales[4] == 0
