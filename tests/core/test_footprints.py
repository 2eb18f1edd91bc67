import math

import numpy as np
import pytest

import binding_scripts as scripts
from hamsi._native import core

NO_NEEDS = {"dual": False, "preconditioned": False, "hessian_products": False}


def bytes_of_x(objective):
    """Return the bytes of the padded x that a solver really holds."""
    run = scripts.start(scripts.direct, objective, "lbfgs")
    run.advance(math.inf)
    return run.state()["x"].nbytes


def linear_settings(outputs, loss=core.LossKind.HINGE):
    return core.LinearSettings(loss, outputs, 0.1, True, 1, True)


def linear_workspace(shape, settings, **needs):
    features = core.Features32(np.empty(shape, np.float32))
    return core.linear_footprint(features, settings, threads=1, **NO_NEEDS | needs).workspace


def test_a_vector_is_as_long_as_the_objectives_x():
    features = scripts.dense(scripts.direct)
    footprints = {
        "factorization": core.factorization_footprint(scripts.ROWS, 4 + 3, 3),
        "dense linear": core.linear_footprint(features, linear_settings(3), threads=2, **NO_NEEDS),
        "dense network": core.network_footprint(features, [scripts.COLUMNS, 4, 2], 2),
    }
    for name, footprint in footprints.items():
        assert footprint.vector == bytes_of_x(scripts.OBJECTIVES[name](scripts.direct))


@pytest.mark.parametrize("need", NO_NEEDS)
def test_each_need_of_a_solver_adds_at_least_a_number_for_each_row_and_class(need):
    shape, settings = (1000, 5), linear_settings(20)
    added = linear_workspace(shape, settings, **{need: True}) - linear_workspace(shape, settings)
    assert 1 <= added / np.empty((1000, 20), np.float32).nbytes < 10


@pytest.mark.parametrize(
    ("loss", "products"), [(core.LossKind.HINGE, 512**2), (core.LossKind.SOFTMAX, 0)]
)
def test_the_products_of_wide_rows_count_where_the_dual_keeps_them(loss, products):
    wide, narrow = (
        linear_workspace((512, columns), linear_settings(3, loss), dual=True)
        for columns in (1024, 1023)
    )
    assert wide - narrow == pytest.approx(4 * products, abs=100)


@pytest.mark.parametrize(("columns", "is_wide"), [(17, False), (18, True)])
def test_dense_rows_are_wide_from_twice_as_many_columns(columns, is_wide):
    entries = scripts.numbers(9), scripts.codes(9, 3), scripts.codes(10, 10)
    dense = scripts.linear(scripts.direct, lambda _: core.Features32(scripts.numbers(9, columns)))
    sparse = scripts.linear(scripts.direct, lambda _: core.Features32(*entries, columns))
    assert (dense.is_wide, sparse.is_wide) == (is_wide, False)


def test_absurd_sizes_saturate():
    features, settings = scripts.dense(scripts.direct), linear_settings(2**63 - 1)
    for footprint in (
        core.factorization_footprint(10**30, 10**30, 2**63 - 1),
        core.linear_footprint(features, settings, threads=9, **dict.fromkeys(NO_NEEDS, True)),
        core.network_footprint(features, [3, 10**30, 2**63 - 1], 9),
    ):
        assert footprint.vector == footprint.workspace == 2**62
