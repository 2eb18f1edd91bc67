"""Why a minimization ended."""

from enum import Enum


class Ending(Enum):
    """A result's `status` and `message`. Only the status 0 is a success."""

    CONVERGED = 0, "Converged: the gradient is within gtol."
    AT_PRECISION = 0, "Converged: what is left to gain is lost in rounding."
    ITERATION_LIMIT = 1, "Not converged: reached maxiter. Raise it, or try another method."
    STALLED = (
        2,
        "Not converged: no step lowers the function, but its gradient is not small. Check that jac "
        "matches fun, and that fun is smooth and finite around x.",
    )
    DIVERGED = (
        3,
        "Not converged: the function fell without bound or stopped being finite. Check that it "
        "has a minimum, or give the solver a smaller step.",
    )
    INFEASIBLE = (
        4,
        "Not converged: the constraints are not met. They may contradict each other, or need "
        "another x0.",
    )
    TIME_LIMIT = 5, "Not converged: reached time_limit."
    CALLBACK = 99, "Not converged: the callback raised StopIteration."

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    @property
    def converged(self) -> bool:
        """Whether this is a success."""
        return self.status == 0
