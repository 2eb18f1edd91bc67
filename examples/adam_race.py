"""Races Adam, written in NumPy, against HAMSI on the same compiled objective from the same start.

Usage: python examples/adam_race.py [RATINGS_FILE]
"""

import sys
from dataclasses import dataclass

import numpy as np

import hamsi
from hamsi.datasets import synthetic_ratings
from hamsi.experiments import Contender, RatingsData, Results
from hamsi.solvers import Epoch, Objective, Plan


@dataclass(frozen=True)
class Adam:
    """The settings. A grid reaches them as `solver__step` and so on."""

    step: float = 0.01
    subsets: int = 8

    def start(self, objective: Objective, x: np.ndarray, plan: Plan) -> "AdamRun":
        """Begin a run from x."""
        return AdamRun(objective, x, self.step)


class AdamRun:
    """Kingma and Ba's Adam, with a step for each subset."""

    def __init__(self, objective: Objective, x: np.ndarray, step: float) -> None:
        self.objective, self.x, self.step, self.steps = objective, x, step, 0
        self.mean, self.square = np.zeros_like(x), np.zeros_like(x)

    def advance(self, seconds_left: float) -> Epoch:
        """Visit each subset once."""
        total = 0.0
        for subset in range(self.objective.subsets):
            value, gradient = self.objective.value_and_gradient(self.x, subset)
            total, self.steps = total + value, self.steps + 1
            self.mean += 0.1 * (gradient - self.mean)
            self.square += 0.001 * (gradient * gradient - self.square)
            step = self.step * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
            self.x -= step * self.mean / (np.sqrt(self.square) + 1e-12)
        return Epoch(total)


def race(data: RatingsData) -> Results:
    """Tune Adam's step on validation data, and time both solvers to the worse final RMSE."""
    adam = hamsi.MatrixFactorization(solver=Adam())
    contenders = {
        "HAMSI": hamsi.MatrixFactorization(),
        "Adam": Contender(adam, grid={"solver__step": [0.003, 0.01, 0.03]}),
    }
    return hamsi.Experiment(data, contenders, epochs=40, target="worst").run()


if __name__ == "__main__":
    if sys.argv[1:]:
        results = race(RatingsData(sys.argv[1], sys.argv[1]))
    else:
        results = race(RatingsData(synthetic_ratings(), "Built-in ratings", synthetic=True))
    print(results)
    results.plot("adam-race.png", y="objective", gap=True)
