"""Plots how fast gradient descent, a quasi-Newton method and Newton's method converge.

Usage: python examples/convergence.py [PICTURE]

On a log scale, linear convergence is a straight line, and anything faster bends down.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import hamsi

# f(x) = exp(x1 + 3 x2) + exp(x1 - 3 x2) + exp(-x1) is convex, and far from quadratic.
EXPONENTS = np.array([[1.0, 3.0], [1.0, -3.0], [-1.0, 0.0]])
MINIMUM = np.array([-np.log(2) / 2, 0.0])
START = np.array([-1.0, 1.0])
METHODS = {"gd": "Gradient descent", "lbfgs": "Quasi-Newton (L-BFGS)", "newton": "Newton"}


def terms(x: np.ndarray) -> np.ndarray:
    """The three exponentials, at one point or at each of many."""
    return np.asarray(np.exp(x @ EXPONENTS.T))


def path_of(method: str) -> np.ndarray:
    """The points that a method visits, one in a row."""
    points = [START]
    hamsi.minimize(
        lambda x: terms(x).sum(),
        START,
        method=method,
        jac=lambda x: terms(x) @ EXPONENTS,
        hess=lambda x: EXPONENTS.T * terms(x) @ EXPONENTS,
        tol=1e-7,
        callback=points.append,
    )
    return np.array(points)


def draw(paths: dict[str, np.ndarray]) -> Figure:
    """The paths over the function's contours, beside their distances from the minimum."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    valley, rates = figure.subplots(1, 2)
    grid = np.meshgrid(np.linspace(-1.6, 0.4, 200), np.linspace(-0.5, 1.1, 200))
    heights = terms(np.stack(grid, axis=-1)).sum(axis=-1)
    valley.contour(*grid, heights, 2.8 + np.geomspace(0.1, 25, 10), colors="0.85", zorder=0)
    for name, path in paths.items():
        valley.plot(*path.T, ".-", linewidth=1, markersize=4)
        distances = np.linalg.norm(path - MINIMUM, axis=1)
        rates.semilogy(distances, ".-", linewidth=1, markersize=4, label=name)
    valley.plot(*MINIMUM, "k*", markersize=10)
    valley.set(title="Paths over the contours of a convex function", xlabel="$x_1$", ylabel="$x_2$")
    rates.set(title="Distance from the minimum", xlabel="iteration")
    rates.grid(alpha=0.3)
    rates.legend(frameon=False, loc="upper right")
    return figure


def main(picture: str = "convergence.png") -> None:
    """Print where each method ends, and save the plot."""
    paths = {name: path_of(method) for method, name in METHODS.items()}
    for name, path in paths.items():
        distance = np.linalg.norm(path[-1] - MINIMUM)
        print(f"{name}: {distance:.1e} from the minimum after {len(path) - 1} iterations")
    draw(paths).savefig(picture, dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:2])
