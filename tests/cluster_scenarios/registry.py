"""The scenarios by name, and a process's place in the job that runs them."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SCENARIOS = {}


@dataclass(frozen=True)
class Place:
    """One process's place in a job. Of three processes, the middle one gets no data."""

    comm: object = None
    folder: Path | None = None

    @property
    def rank(self):
        return self.comm.rank if self.comm else 0

    @property
    def size(self):
        return self.comm.size if self.comm else 1

    @property
    def is_last(self):
        return self.rank == self.size - 1

    def rows(self, count):
        cuts = {1: [0, 1], 2: [0, 0.3, 1], 3: [0, 0.6, 0.6, 1]}[self.size]
        return np.arange(int(cuts[self.rank] * count), int(cuts[self.rank + 1] * count))

    def of(self, *columns):
        return tuple(column[self.rows(column.shape[0])] for column in columns)

    def fit(self, model, *columns, **options):
        return model.fit(*self.of(*columns), comm=self.comm, **options)


def scenario(function, name=None):
    SCENARIOS[name or function.__name__] = function
    return function


def run(name, place):
    with warnings.catch_warnings(action="ignore"):
        return SCENARIOS[name](place)
