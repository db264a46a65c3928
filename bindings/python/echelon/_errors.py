"""What a call raises, besides ValueError for bad input."""

from typing import Any

from numpy.typing import NDArray


class Error(RuntimeError):
    """The base of Echelon's exceptions. Raised as it is, it means a bug in Echelon."""


class NumericalError(Error, ArithmeticError):
    """A zero pivot, or a result that is not finite."""


class NotConverged(NumericalError):
    """A solve fell short. `x` is its best iterate, and `report` says how it went."""

    def __init__(self, message: str, x: NDArray[Any], report: dict[str, Any]) -> None:
        super().__init__(message)
        self.x = x
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.report)


class ValidationError(Error):
    """The result failed its independent check."""


class MachineError(Error):
    """Out of memory, no GPU, or a failure of MPI or CUDA."""


class Cancelled(Error):
    """Another rank was interrupted, or its progress callback raised."""


class SolverWarning(RuntimeWarning):
    """A warning of the library."""
