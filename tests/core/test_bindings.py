"""No argument takes the core outside its memory. The sanitized run sees what would not crash."""

import math
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import binding_scripts as scripts
from binding_scripts import OBJECTIVES, SCRIPTS, SOLVERS, codes, direct, numbers, point
from hamsi._native import core
from wrong_values import wrong_values

CLASSES = [kind for kind in vars(core).values() if type(kind) is type(core.Team)]
TEAM = core.Team(1, 1)
# pybind11 raises RuntimeError when it cannot convert what a Python function has returned.
REFUSALS = TypeError, ValueError, RuntimeError

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered:RuntimeWarning")


def run(script, swaps):
    """Runs a script with some arguments swapped. They are numbered through all of its calls."""
    passed = []

    def call(function, *arguments):
        first = len(passed)
        passed.extend(swaps.get(first + at, right) for at, right in enumerate(arguments))
        return function(*passed[first:])

    return script(call), passed


def is_refused(script, swaps):
    try:
        run(script, swaps)
    except REFUSALS:
        return True
    return False


@pytest.mark.parametrize("name", SCRIPTS)
def test_wrong_arguments_are_refused_or_harmless_alone_and_together(name):
    script = SCRIPTS[name]
    expected, arguments = run(script, {})
    swaps = [(at, wrong) for at, right in enumerate(arguments) for wrong in wrong_values(right)]
    accepted = [(at, wrong) for at, wrong in swaps if not is_refused(script, {at: wrong})]
    assert len(accepted) < len(swaps)
    assert not [at for at, wrong in accepted if type(wrong) in CLASSES]

    @settings(max_examples=25)
    @given(st.lists(st.integers(0, len(accepted) - 1), min_size=2, max_size=6))
    def check(chosen):
        with suppress(*REFUSALS):
            run(script, dict(accepted[number] for number in chosen))
        assert_array_equal(script(direct), expected)

    check()


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_none_and_unbuilt_objects_are_refused_as_self(kind):
    unbuilt = kind.__new__(kind)
    for name, member in vars(kind).items():
        if isinstance(member, property) or name in ("__len__", "x", "state", "placements"):
            for wrong in (None, unbuilt):
                with pytest.raises(TypeError):
                    getattr(member, "fget", member)(wrong)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(unbuilt, protocol)


@pytest.mark.parametrize(
    ("name", "solver"),
    [
        (name, solver)
        for name in OBJECTIVES
        for solver in SOLVERS
        if not scripts.suits(name, solver)
    ],
)
def test_a_solver_refuses_an_objective_that_it_does_not_suit(name, solver):
    with pytest.raises((TypeError, ValueError)):
        scripts.start(direct, OBJECTIVES[name](direct), solver)


@pytest.mark.parametrize(
    ("name", "solver"),
    [("factorization", "als"), ("factorization", "sgd"), ("dense linear", "dual")],
)
def test_a_solver_for_one_process_refuses_an_objective_of_several(name, solver):
    objective = scripts.shared_objective(direct, name)
    with pytest.raises(ValueError, match="several processes cannot share"):
        scripts.start(direct, objective, solver).advance(math.inf)


@pytest.mark.parametrize("name", ["factorization", "dense network"])
def test_hessian_products_are_refused_where_there_are_none(name):
    objective = OBJECTIVES[name](direct)
    with pytest.raises(ValueError, match="no Hessian products"):
        objective.hessian_product(point(objective), point(objective))


@pytest.mark.parametrize("solver", ["lbfgs", "hamsi", "adam", "newton", "dual"])
def test_a_refused_state_leaves_the_solver_as_it_was(solver):
    ahead, fresh = (scripts.start(direct, scripts.linear(direct), solver) for _ in range(2))
    ahead.advance(math.inf)
    before, state = fresh.state(), ahead.state()
    for missing in state:
        with pytest.raises(ValueError, match=missing):
            fresh.restore({name: state[name] for name in state if name != missing})
        np.testing.assert_equal(fresh.state(), before)


def test_places_past_the_end_of_a_list_hold_zeros():
    catalog = core.Catalog(numbers(50, 2), numbers(50), codes(50, 50))
    seen_all = np.array([0]), np.array([50]), codes(50, 50)
    items, scores, counts = catalog.find_best(numbers(1, 2), seen_all, 50, TEAM)
    assert (counts[0], items.any(), scores.any()) == (0, False, False)


def test_rows_past_2_31_numbers_are_found(tmp_path):
    rank, users = 1024, 2**21 + 1
    # A file that is nearly all hole takes neither disk nor memory.
    user_factors = np.memmap(tmp_path / "user_factors", np.float32, "w+", shape=(users, rank))
    user_factors[-1] = 2
    biases = np.zeros(users, np.float32)
    model = core.FactorModel(user_factors, biases, np.ones((1, rank), np.float32), biases[:1], 0)
    assert model.predict([0, users - 1], [0, 0], TEAM).tolist() == [0, 2 * rank]
