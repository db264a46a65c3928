"""Sparse linear solves, triangular solves and products, in one process or over MPI."""

from ._errors import (
    Cancelled,
    Error,
    MachineError,
    NotConverged,
    NumericalError,
    SolverWarning,
    ValidationError,
)
from ._handle import Progress
from ._library import library as _loaded
from ._solver import Solver, multiply, solve, solve_triangular

__version__: str = _loaded.echelon_version().decode()

__all__ = [
    "Cancelled",
    "Error",
    "MachineError",
    "NotConverged",
    "NumericalError",
    "Progress",
    "Solver",
    "SolverWarning",
    "ValidationError",
    "multiply",
    "solve",
    "solve_triangular",
]
