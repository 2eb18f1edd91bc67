import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import log_softmax

from hamsi._native import core
from hamsi.data.examples import Examples
from hamsi.solvers import Dual, Sgd
from hamsi.tabular.linear.objective import LinearObjective, Shape

ALPHA = 0.01
LOSSES = [
    ("HINGE", 1),
    ("HINGE", 3),
    ("SQUARED_HINGE", 1),
    ("SQUARED_HINGE", 17),
    ("LOGISTIC", 1),
    ("SOFTMAX", 3),
    ("SOFTMAX", 33),
]


def with_wide_indices(dense):
    matrix = sparse.csr_array(dense)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


class Case:
    def __init__(
        self,
        loss,
        outputs,
        dtype=np.float64,
        layout=np.asarray,
        threads=1,
        intercept=True,
        rows=150,
        parts=None,
        columns=77,
    ):
        rng, shape = np.random.default_rng(outputs), (rows, columns)
        self.features = (rng.normal(size=shape) * (rng.random(shape) < 0.6)).astype(dtype)
        self.classes = rng.integers(0, max(2, outputs), rows, np.int32)
        self.weights = rng.integers(0, 4, rows).astype(float)
        self.loss, self.outputs = loss, outputs
        self.objective = LinearObjective(
            Examples(layout(self.features), self.classes, weights=self.weights),
            Shape(core.LossKind[loss], outputs, ALPHA, intercept),
            subsets=3,
            team=core.Team(parts or threads, threads),
        )
        self.x, self.direction = rng.normal(0, 0.2, (2, self.objective.size)).astype(dtype)

    def value(self, x):
        """The documented objective, in float64."""
        rows = np.asarray(x, float).reshape(-1, self.outputs)
        coefficients, intercepts = np.split(rows, [self.features.shape[1]])
        scores = self.features @ coefficients + intercepts.sum(0)
        own = self.classes[:, None] == (np.arange(self.outputs) if self.outputs > 1 else 1)
        margins = np.where(own, scores, -scores)
        losses = {
            "HINGE": np.maximum(0, 1 - margins),
            "SQUARED_HINGE": np.maximum(0, 1 - margins) ** 2,
            "LOGISTIC": np.logaddexp(0, -margins),
            "SOFTMAX": -log_softmax(scores, axis=1) * own,
        }[self.loss]
        return np.average(losses.sum(1), weights=self.weights) + ALPHA / 2 * (coefficients**2).sum()

    def slope(self, function, step=1e-7):
        x, direction = self.x.astype(float), self.direction.astype(float)
        return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, with_wide_indices])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("loss", "outputs"), LOSSES)
def test_value_and_gradient_match_numpy(loss, outputs, dtype, layout, threads):
    case = Case(loss, outputs, dtype, layout, threads, intercept=threads != 3, rows=501 * threads)
    value, gradient = case.objective.value_and_gradient(case.x)
    precision = 1e-4 if dtype == np.float32 else 1e-6
    assert value == pytest.approx(case.value(case.x), rel=precision)
    assert gradient @ case.direction == pytest.approx(
        case.slope(case.value), rel=10 * precision, abs=precision
    )
    pieces = [case.objective.value_and_gradient(case.x, subset) for subset in range(3)]
    assert sum(piece[0] for piece in pieces) == pytest.approx(value, rel=precision)
    assert_allclose(sum(piece[1] for piece in pieces), gradient, atol=precision)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 3, 8, 16, 17, 40, 64, 65, 203])
@pytest.mark.parametrize("outputs", [1, 2, 3, 4, 5, 6, 10, 19])
def test_dense_rows_of_any_length_give_numpys_gradient(outputs, columns, dtype):
    case = Case("SQUARED_HINGE", outputs, dtype, rows=303, columns=columns)
    rows = np.column_stack([case.features, np.ones(303)])
    x = case.x.reshape(-1, outputs).astype(float)
    signs = np.where(case.classes[:, None] == (np.arange(outputs) if outputs > 1 else 1), 1, -1)
    slopes = -2 * signs * np.maximum(0, 1 - signs * (rows @ x))
    expected = rows.T * case.weights @ slopes / case.weights.sum()
    expected[:-1] += ALPHA * x[:-1]
    assert_allclose(case.objective.value_and_gradient(case.x)[1], expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("loss", "outputs"), LOSSES)
def test_hessian_products_match_differences_of_the_gradient(loss, outputs, layout):
    case = Case(loss, outputs, layout=layout)
    objective = case.objective
    with objective.rounded(0.7):
        expected = case.slope(lambda x: objective.value_and_gradient(x)[1])
        assert_allclose(objective.hessian_product(case.x, case.direction), expected, atol=1e-6)
        gradient = objective.value_and_gradient(case.x)[1]
        assert gradient @ case.direction == pytest.approx(case.slope(objective.value), abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("loss", "outputs"), LOSSES)
def test_huge_margins_stay_finite_and_right(loss, outputs, dtype):
    case = Case(loss, outputs, dtype)
    value, gradient = case.objective.value_and_gradient(case.x * 1e6)
    assert np.isfinite(gradient).all()
    assert value == pytest.approx(case.value(case.x * 1e6), rel=1e-4)


@pytest.mark.parametrize("batch_size", [1, 10])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("loss", "outputs"), LOSSES[2:])
def test_an_sgd_epoch_of_tiny_steps_follows_the_gradient(loss, outputs, layout, batch_size):
    case = Case(loss, outputs, layout=layout)
    solver = Sgd(batch_size=batch_size, step=1e-9 * batch_size, schedule="constant")
    run = solver.start(case.objective, case.x)
    run.advance()
    assert_allclose(
        (case.x - run.x) / 150e-9, case.objective.value_and_gradient(case.x)[1], atol=1e-4
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("layout", "rows", "columns"),
    [(np.asarray, 400, 77), (sparse.csr_array, 400, 77), (np.asarray, 201, 530)],
    ids=["dense", "sparse", "through the rows' products"],
)
@pytest.mark.parametrize(("loss", "outputs"), LOSSES)
def test_the_duality_gap_bounds_the_distance_to_the_minimum_and_closes(
    loss, outputs, layout, rows, columns, intercept
):
    case = Case(
        loss, outputs, layout=layout, intercept=intercept, rows=rows, columns=columns, parts=3
    )
    run = Dual().start(case.objective, case.x)
    epochs = [run.advance()]
    while epochs[-1].gap > 1e-7 and len(epochs) < 200:
        epochs.append(run.advance())
    assert epochs[-1].gap <= 1e-7
    assert all(epoch.objective - epoch.gap <= case.value(run.x) + 1e-12 for epoch in epochs)
    assert epochs[-1].objective == pytest.approx(case.value(run.x))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("loss", "outputs"), [LOSSES[0], LOSSES[4], LOSSES[5]])
def test_parts_that_share_the_dual_close_its_gap_on_any_number_of_threads(loss, outputs, layout):
    ends = []
    for parts, threads in (1, 1), (3, 1), (3, 3):
        case = Case(loss, outputs, layout=layout, threads=threads, parts=parts, rows=12_000)
        run = Dual().start(case.objective, case.x)
        epochs = [run.advance()]
        while epochs[-1].gap > 1e-5 and len(epochs) < 200:
            epochs.append(run.advance())
        ends.append(run.x)
        assert epochs[-1].gap <= 1e-5
        assert max(epoch.objective - epoch.gap for epoch in epochs) <= case.value(ends[0]) + 1e-12
    assert not np.array_equal(ends[0], ends[1])
    assert np.array_equal(ends[1], ends[2])


@pytest.mark.parametrize(("loss", "outputs"), [LOSSES[0], LOSSES[1], LOSSES[4]])
def test_the_rows_products_take_the_steps_that_the_rows_would_and_resume(loss, outputs):
    # Columns of zeros change nothing, but make the rows wide enough.
    wide, narrow = (
        Case(loss, outputs, layout=layout, threads=2, rows=201, columns=300).objective
        for layout in (lambda rows: np.pad(rows, [(0, 0), (230, 0)]), np.asarray)
    )
    run, resumed, direct = (Dual().start(it, it.start()) for it in (wide, wide, narrow))
    run.advance(), direct.advance()
    assert_allclose(run.x[230 * outputs :], direct.x, atol=1e-5)
    resumed.restore(run.state())
    run.advance(), resumed.advance()
    assert np.array_equal(run.x, resumed.x)


def test_the_classes_parts_keep_to_the_preconditioners_memory():
    few, many = (Case("HINGE", outputs, rows=1000, columns=200).objective for outputs in (3, 500))
    assert few.against_rest(0).compiled.has_full_preconditioner
    assert not many.against_rest(0).compiled.has_full_preconditioner


def test_a_fit_whose_curvature_narrows_to_a_few_rows_resumes_exactly():
    """The preconditioner remembers that it found too few curved rows, and no state records that."""
    rows = np.random.default_rng(0).normal(size=(60_000, 4))
    examples = core.Features64(rows), (rows[:, 0] > 0).astype(np.int32), np.full(60_000, 1 / 60_000)
    settings = core.LinearSettings(core.LossKind.SQUARED_HINGE, 1, 1e-7, True, 1, True)

    def start():
        objective = core.LinearObjective64(*examples, settings, core.Team(1, 1))
        return core.Solver64(objective, np.zeros(5), core.LbfgsSettings(5, True))

    unbroken, resumed = start(), start()
    for _ in range(25):
        state, resumed = resumed.state(), start()
        resumed.restore(state)
        for run in unbroken, resumed:
            run.advance(np.inf)
    margins = (rows @ unbroken.x()[:4] + unbroken.x()[4]) * np.sign(rows[:, 0])
    assert np.mean(margins < 1) < 0.05
    np.testing.assert_equal(resumed.state(), unbroken.state())
