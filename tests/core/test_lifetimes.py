"""What becomes of an array, or of an objective, while the core still relies on it."""

import gc
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import binding_scripts as scripts
from binding_scripts import OBJECTIVES, SOLVERS, direct, point
from hamsi._native import core

WITH_DATA = [name for name in OBJECTIVES if name != "function"]


def build(name, prepare):
    """An objective that was given `prepare(array)` for each array."""

    def call(function, *arguments):
        return function(*(prepare(it) if isinstance(it, np.ndarray) else it for it in arguments))

    return OBJECTIVES[name](call)


def build_on_copies(name, prepare=lambda array: array):
    copies = []
    return build(name, lambda array: copies.append(array.copy()) or prepare(copies[-1])), copies


def outcome(name, objective):
    """Where an epoch of each solver ends. Some of them read the data anew as they start."""
    runs = [scripts.start(direct, objective, one) for one in SOLVERS if scripts.suits(name, one)]
    for run in runs:
        run.advance(math.inf)
    return [run.x() for run in runs]


def assert_unaffected(name, objective):
    assert_array_equal(outcome(name, objective), outcome(name, OBJECTIVES[name](direct)))


@pytest.mark.parametrize("name", WITH_DATA)
def test_converted_temporaries_are_kept_alive(name):
    objective = build(name, lambda array: array.repeat(2, axis=-1)[..., ::2])
    gc.collect()
    assert_unaffected(name, objective)


@pytest.mark.parametrize("name", WITH_DATA)
def test_a_new_shape_or_type_changes_nothing(name):
    objective, arrays = build_on_copies(name)
    for array in arrays:
        array.shape, array.dtype = -1, np.int8
    assert_unaffected(name, objective)


@pytest.mark.parametrize("prepare", [np.asarray, np.ndarray.view], ids=["itself", "a view"])
@pytest.mark.parametrize("name", WITH_DATA)
def test_an_array_that_is_read_in_place_cannot_be_resized(name, prepare):
    objective, arrays = build_on_copies(name, prepare)
    values = next(array for array in arrays if array.dtype == np.float32)
    with pytest.raises(ValueError, match="cannot resize"):
        values.resize(10**6, refcheck=False)
    assert_unaffected(name, objective)
    del objective
    values.resize(1, refcheck=False)


def read_only_view(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("prepare", [np.asarray, read_only_view], ids=["itself", "a view"])
@pytest.mark.parametrize("name", WITH_DATA)
def test_codes_classes_and_row_pointers_are_as_they_were_checked(name, prepare):
    objective, arrays = build_on_copies(name, prepare)
    indices = [array for array in arrays if array.dtype == np.int32]
    for array in indices[1 if "sparse" in name else 0 :]:  # all but the sparse columns
        array[:] = 2**30
    assert_unaffected(name, objective)


def test_a_network_notices_sparse_columns_that_have_changed():
    objective, (_, columns, *_) = build_on_copies("sparse network")
    columns[:] = 2**30
    with pytest.raises(ValueError, match="column is out of range"):
        objective.value(point(objective), 0, 1, None)


def elsewhere(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.mark.parametrize("place", [direct, elsewhere], ids=["in a term", "in another thread"])
def test_an_objective_serves_one_call_at_a_time(place):
    intrusions = []

    def term(x, index):
        while intrusions:
            with pytest.raises(RuntimeError, match="another call is using this objective"):
                place(intrusions.pop())
        return x @ x, 2 * x

    objective = core.FunctionSum(term, 3, 1, lambda x, direction: 2 * direction)
    run, other = (scripts.start(direct, objective, "lbfgs") for _ in range(2))
    x, state = run.x(), run.state()
    intrusions += [
        run.x,
        run.state,
        lambda: run.restore(state),
        lambda: other.advance(math.inf),
        lambda: objective.value(x, 0, 1, None),
        lambda: objective.value_and_gradient(x, 0, 1, None),
        lambda: objective.hessian_product(x, x),
    ]
    run.advance(math.inf)
    assert not intrusions
    assert objective.value(run.x(), 0, 1, None).value < x @ x
