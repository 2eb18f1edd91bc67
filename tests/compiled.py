"""Builds the core's objects directly, for the tests of its kernels."""

import numpy as np
from numpy.testing import assert_allclose

from hamsi._native import core
from hamsi.recommenders.factorization.objective import penalty_rule
from hamsi.solvers import Objective

RANKS = [1, 7, 16, 32, 33, 50, 200]
THREADS = [1, 2, 3, 8]


def settings_for(rank, penalty=1.0, biases=True, scheme="STRATA_B", subsets=3):
    rule = core.PenaltyRule(**penalty_rule(penalty, rank))
    return core.FactorizationSettings(
        rank, biases, rule, True, core.Partitioning(core.Scheme[scheme], subsets), 0
    )


def compile_objective(ratings, rank, parts=1, threads=None, **options):
    """Unlike an estimator, this starts as many threads as it is told to, however small the data."""
    settings = settings_for(rank, **options)
    team = core.Team(parts, threads or parts)
    return Objective(core.FactorizationObjective(ratings.compiled(), settings, team), np.float32)


def random_point(objective, deviation=0.3):
    return np.random.default_rng(5).normal(0, deviation, objective.size).astype(np.float32)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=2e-4, atol=2e-5 * np.abs(expected).max())
