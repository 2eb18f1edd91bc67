"""Right ways through every binding of the core, in which a test may swap any argument.

A script makes each call as `call(function, *arguments)`, and uses what comes back, so that a wrong
argument that one binding lets through goes on to the kernels.
"""

import math
from functools import partial
from types import SimpleNamespace

import numpy as np

from hamsi._native import core

ROWS, COLUMNS = 9, 3


def numbers(*shape, dtype=np.float32):
    return np.sin(np.arange(math.prod(shape))).astype(dtype).reshape(shape)


def codes(count, limit):
    return np.arange(count, dtype=np.int32) % limit


def direct(function, *arguments):
    return function(*arguments)


def list_of(*values):
    """Lets a test swap what the core gets back from a Python function."""
    return list(values)


def ids(call):
    team = call(core.Team.limited_to, call(core.Team, 3, 2), 2)
    column = np.array([7, 10**15, -3, 7])
    index = call(core.IdIndex, call(core.distinct_ids, column, team))
    for kind in str, object:
        call(core.number_texts, np.array(["ş", "b", "ş"], kind))
    found = call(core.IdIndex.find, index, column, team)
    call(core.first_rows, found, 3, codes(4, 2), 2, team)
    return call(core.group_codes, found, 3, codes(4, 4), team)[1]


def routes(call):
    route = call(core.Route, codes(ROWS, 4), codes(4, 2), 2)
    call(core.count_codes, codes(ROWS, 4), 4)
    call(core.Route.bounds, route)
    return call(core.Route.arrange, route, codes(ROWS, 3), codes(3, 3))


def ratings(call):
    columns = codes(ROWS, 4), codes(ROWS, 3), numbers(ROWS), numbers(ROWS) + 2
    return call(core.Ratings, *columns, 4, 3)


def serving(call):
    team = core.Team(2, 1)
    sides = numbers(4, 5), numbers(4), numbers(3, 5), numbers(3)
    model = call(core.FactorModel, *sides, 3.0)
    seen = np.arange(4), np.arange(4) + 1, codes(4, 3)
    rule = call(core.FoldInRule, core.PenaltyRule(1, 1, 1), True, 1.0, 1.0)
    user_factors, _ = call(core.FactorModel.fold_in, model, rule, ratings(call), seen, team)
    catalog = call(core.Catalog, call(core.directions_of, sides[2]), sides[3], codes(3, 3))
    items = call(core.Catalog.find_best, catalog, user_factors, seen, 3, team)[0]
    call(core.find_best, numbers(4, 3), codes(3, 3), seen, 2, team)
    call(core.find_in_lists, seen, codes(ROWS, 4), codes(ROWS, 3), 3, team)
    return call(core.FactorModel.predict, model, codes(4, 4), items[:, 0], team)


def factorization(call):
    team, data = core.Team(2, 1), ratings(call)
    rule = call(core.PenaltyRule, 1.0, 0.1, 1.0)
    partitioning = call(core.Partitioning, core.Scheme.STRATA_B, 2)
    settings = call(core.FactorizationSettings, 3, True, rule, True, partitioning, 0)
    objective = call(core.FactorizationObjective, data, settings, team)
    call(core.FactorizationObjective.random_point, objective, 0.1)
    objective.placements()
    objective.item_counts()
    return objective


def dense(call):
    return call(core.Features32, numbers(ROWS, COLUMNS))


def sparse(call):
    starts = np.arange(ROWS + 1, dtype=np.int32)
    return call(core.Features32, numbers(ROWS), codes(ROWS, COLUMNS), starts, COLUMNS)


def shares(dtype=np.float32):
    return np.full(ROWS, 1 / ROWS, dtype)


def linear(call, layout=sparse):
    settings = call(core.LinearSettings, core.LossKind.HINGE, 3, 0.1, True, 2, True)
    examples = layout(call), codes(ROWS, 3), shares()
    objective = call(core.LinearObjective32, *examples, settings, core.Team(2, 1))
    call(core.LinearObjective32.set_smoothing, objective, 0.5)
    objective.squared_norms()
    return objective


def network(call, layout=sparse):
    team, features = core.Team(2, 1), layout(call)
    scaling = call(core.find_scaling, features, shares(np.float64), team)
    shape = call(core.Architecture, [COLUMNS, 4, 2], [0.1, 0.1], core.Activation.RELU, *scaling)
    settings = call(core.NetworkSettings, core.LossKind.SQUARED, 0.1, 2.0, 2)
    examples = features, codes(ROWS, 1), numbers(2 * ROWS), shares()
    objective = call(core.NetworkObjective, *examples, shape, settings, team)
    call(core.NetworkObjective.mean_loss, objective, numbers(objective.size))
    fixed = call(core.Network, shape, numbers(objective.size))
    call(core.Network.score, fixed, features, 1, team)
    return objective


def long_lists(call):
    """The lists are too long to scan for each query, so the core makes a table."""
    lists = np.array([0, 40]), np.array([40, 80]), codes(80, 5)
    return call(core.find_in_lists, lists, codes(ROWS, 2), codes(ROWS, 6), 6, core.Team(2, 1))


def row_hashes(call):
    return [call(core.hash_rows, layout(call), core.Team(2, 1)) for layout in (dense, sparse)]


def footprints(call):
    def of_linear(features, settings, threads):
        needs = {"dual": True, "preconditioned": True, "hessian_products": True}
        return core.linear_footprint(features, settings, threads=threads, **needs)

    settings = call(core.LinearSettings, core.LossKind.HINGE, 3, 0.1, True, 2, True)
    found = [
        call(core.factorization_footprint, ROWS, 7, 3),
        call(of_linear, sparse(call), settings, 2),
        call(core.network_footprint, dense(call), [COLUMNS, 2, 2], 2),
    ]
    return [(footprint.vector, footprint.workspace) for footprint in found]


def function_sum(call):
    *answer, product = call(list_of, 1.0, numbers(3, dtype=np.float64), np.ones(3))
    return call(core.FunctionSum, lambda x, term: answer, 3, 2, lambda x, direction: product)


OBJECTIVES = {
    "factorization": factorization,
    "sparse linear": linear,
    "dense linear": partial(linear, layout=dense),
    "sparse network": network,
    "dense network": partial(network, layout=dense),
    "function": function_sum,
}


def schedule(call):
    return call(core.Schedule, 0.1, core.Decay.POWER, 0.1, 0.5)


def paper(call):
    return call(core.PaperRules, 10.0, 10.0, 0.5, 1.0, 0.0)


SOLVERS = {
    "lbfgs": lambda call: call(core.LbfgsSettings, 2, True),
    "hamsi": lambda call: call(core.HamsiSettings, 1, 2, True, 0.5, 0.0, True, None, 0),
    "paper": lambda call: call(core.HamsiSettings, 1, 1, False, 0.5, 0.0, False, paper(call), 0),
    "sgd": lambda call: call(core.SgdSettings, 1, schedule(call), True, 0.0, None, 0),
    "adam": lambda call: call(
        core.SgdSettings, 4, schedule(call), True, 0.9, call(core.AdamSettings, 0.9, 1e-8), 0
    ),
    "newton": lambda call: call(core.NewtonSettings, True, 3, True),
    "als": lambda call: call(core.AlsSettings, 2),
    "dual": lambda call: call(core.DualSettings, 0),
}


def suits(objective, solver):
    needs = {"newton": ("linear", "function"), "als": ("factorization",), "dual": ("linear",)}
    return objective.endswith(needs.get(solver, ""))


def point(objective):
    wide = isinstance(objective, core.Objective64)
    return numbers(objective.size, dtype=np.float64 if wide else np.float32) / 4


def start(call, objective, solver):
    kind = core.Solver64 if isinstance(objective, core.Objective64) else core.Solver32
    return call(kind, objective, point(objective), SOLVERS[solver](call))


def evaluation(call, name):
    """Builds an objective, and puts it through its own methods and every solver that suits it."""
    objective = OBJECTIVES[name](call)
    kind, x = type(objective), point(objective)
    call(kind.value, objective, x, 0, 1, 5)
    gradient = call(kind.value_and_gradient, objective, x, 0, 1, 5)[1]
    if objective.has_hessian_product:
        call(kind.hessian_product, objective, x, gradient)
    for solver in filter(partial(suits, name), SOLVERS):
        start(direct, objective, solver).advance(math.inf)
    return gradient


def descent(call, name, solver):
    """Runs a solver, hands its state to another, and runs that."""
    objective = OBJECTIVES[name](direct)
    first, second = start(call, objective, solver), start(direct, objective, solver)
    kind = type(first)
    call(kind.advance, first, math.inf)
    call(kind.restore, second, call(kind.state, first))
    second.advance(math.inf)
    return call(kind.x, second)


def twin_processes(rank, size, factor):
    """A process group whose other process holds the same data, if the factor is 2."""

    def reduce(numbers, operation):
        with np.errstate(all="ignore"):
            return numbers * float(factor) if operation == "sum" else numbers

    return SimpleNamespace(rank=rank, size=size, reduce=reduce, should_stop=bool)


def shared_objective(call, name):
    team = core.Team(2, 1).among(twin_processes(*call(list_of, 1, 2, 2.0)))

    def call_among(function, *arguments):
        return function(*(team if isinstance(it, core.Team) else it for it in arguments))

    return OBJECTIVES[name](call_among)


def shared(call, name):
    objective = shared_objective(call, name)
    solvers = ["hamsi"] if name == "factorization" else ["hamsi", "sgd"]
    runs = [start(direct, objective, solver) for solver in solvers]
    return [run.advance(math.inf).evaluation.value for run in runs]


SCRIPTS = {
    "ids": ids,
    "routes": routes,
    **{
        f"shared {name}": partial(shared, name=name)
        for name in ("factorization", "sparse linear", "dense network")
    },
    "serving": serving,
    "long lists": long_lists,
    "row hashes": row_hashes,
    "footprints": footprints,
    **{name: partial(evaluation, name=name) for name in OBJECTIVES},
    **{
        f"{solver} on {name}": partial(descent, name=name, solver=solver)
        for solver in SOLVERS
        for name in ("factorization", "sparse linear")
        if suits(name, solver)
    },
}
