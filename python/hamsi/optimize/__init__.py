"""The compiled solvers on a function written in Python, behind SciPy's interface."""

from hamsi.optimize.interface import minimize

__all__ = ["minimize"]
