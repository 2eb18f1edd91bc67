"""PyTorch's and scikit-learn's networks, an epoch at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.neural_network import MLPClassifier


class _SparseLinear(torch.nn.Module):
    """A linear layer on the rows of a CSR matrix, which touches only the weights that they name."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.weights = torch.nn.Parameter(torch.empty(inputs, units))
        self.biases = torch.nn.Parameter(torch.zeros(units))
        torch.nn.init.xavier_uniform_(self.weights)

    def forward(self, rows: Any) -> torch.Tensor:
        """The rows' product with the weights, plus the biases."""
        columns, starts, values = map(torch.from_numpy, (rows.indices, rows.indptr[:-1], rows.data))
        return self.biases + torch.nn.functional.embedding_bag(
            columns, self.weights, starts, mode="sum", sparse=True, per_sample_weights=values
        )


class Torch:
    """ReLU layers with dropout, trained by the fused Adam on tensors that are already in memory."""

    def __init__(self, X: Any, y: Any, hidden: Sequence[int], batch: int, seed: int = 0) -> None:
        torch.manual_seed(seed)
        self._X = X if sparse.issparse(X) else torch.from_numpy(np.require(X, np.float32, "CW"))
        self._y, self._batch = torch.from_numpy(y), batch
        layers: list[torch.nn.Module] = []
        for inputs, units in pairwise([X.shape[1], *hidden]):
            layers += [torch.nn.Linear(inputs, units), torch.nn.ReLU(True), torch.nn.Dropout(0.2)]
        if sparse.issparse(X):
            layers[0] = _SparseLinear(X.shape[1], hidden[0])
        self._network = torch.nn.Sequential(*layers, torch.nn.Linear(hidden[-1], int(y.max()) + 1))
        parameters = list(self._network.parameters())
        self._adams = [torch.optim.SparseAdam([parameters.pop(0)])] if sparse.issparse(X) else []
        self._adams.append(torch.optim.Adam(parameters, fused=True))

    def epoch(self) -> None:
        """Visit every row once, in a fresh order."""
        self._network.train()
        for rows in torch.randperm(len(self._y)).split(self._batch):
            for adam in self._adams:
                adam.zero_grad()
            dense = isinstance(self._X, torch.Tensor)
            scores = self._network(
                self._X.index_select(0, rows) if dense else self._X[rows.numpy()]
            )
            torch.nn.functional.cross_entropy(scores, self._y[rows]).backward()
            for adam in self._adams:
                adam.step()
        self._network.eval()

    def predict(self, X: Any) -> Any:
        """Each row's class."""
        with torch.inference_mode():
            return self._network(torch.from_numpy(X)).argmax(1).numpy()


class ScikitLearn:
    """The same layers without dropout, which scikit-learn does not have."""

    def __init__(self, X: Any, y: Any, hidden: Sequence[int], batch: int) -> None:
        self._X, self._y = X, y
        self._network = MLPClassifier(hidden, batch_size=batch, random_state=0)
        self.predict = self._network.predict

    def epoch(self) -> None:
        """Visit every row once, in a fresh order."""
        self._network.partial_fit(self._X, self._y, classes=range(int(self._y.max()) + 1))
