"""The Solver, and the functions that use one once."""

import dataclasses
import functools
import inspect
import operator
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Rows, as_rows, as_vectors, count_columns, describe_vectors
from ._errors import SolverWarning
from ._handle import Handle, ProgressCallback
from ._library import KEEP_PRECONDITIONER, NO_UPDATES, library
from ._options import read_options
from ._ranks import Ranks

if TYPE_CHECKING:
    from mpi4py.MPI import Comm
    from scipy.sparse import sparray, spmatrix

Matrix: TypeAlias = "sparray | spmatrix | ArrayLike"

MOST_COLUMNS = 2**31 - 1


class Solver:
    """A matrix that is set up once, for many right-hand sides and for new values.

    `options` are a case's keys. With an mpi4py `comm`, A is this rank's rows, and every method is
    collective. The set-up is tuned for `columns` right-hand sides at a time, and serves any number.
    `progress` is called every few iterations, and cancels the call by raising.
    """

    _handle: Handle
    _ranks: Ranks
    _finalizer: "weakref.finalize[..., Solver]"
    _is_complex: bool
    _last_report: dict[str, Any] | None  # once it is closed

    def __init__(
        self,
        A: Matrix,
        comm: "Comm | None" = None,
        *,
        columns: int = 1,
        progress: ProgressCallback | None = None,
        **options: Any,
    ) -> None:
        self._open(comm, progress)
        try:
            with self._turn():
                with self._ranks.together():
                    columns = _as_column_count(columns)
                self._set_up(A, options, columns)
        except BaseException:
            self._close()
            raise

    def solve(self, b: ArrayLike, guess: ArrayLike | None = None) -> NDArray[Any]:
        """Returns x with A x = b, in the shape of b: (n,) or (n, k)."""
        with self._turn():
            return self._solve(*self._agreed_vectors(b, "b", guess))

    def multiply(self, x: ArrayLike) -> NDArray[Any]:
        """Returns A x, for operation="spmv"."""
        with self._turn():
            return self._multiply(self._agreed_vectors(x, "x")[0])

    def update(
        self,
        A: Matrix,
        keep_preconditioner: bool = False,
        *,
        preconditioner_matrix: "Matrix | None" = None,
        second_matrix: "Matrix | None" = None,
    ) -> None:
        """Takes new values in the pattern of the set-up, and reuses its analysis."""
        with self._turn():
            with self._ranks.together():
                flags = KEEP_PRECONDITIONER if keep_preconditioner else 0
                rows, others = as_rows(A, "A"), {}
                if preconditioner_matrix is not None:
                    others["preconditioner"] = as_rows(
                        preconditioner_matrix, "preconditioner_matrix"
                    )
                if second_matrix is not None:
                    others["second.matrix"] = as_rows(second_matrix, "second_matrix")
            self._ranks.require_same(
                {"giving preconditioner_matrix or second_matrix": list(others)}
            )
            rows = self._agreed_rows(rows)
            if np.iscomplexobj(rows.values) and not self._is_complex:
                raise ValueError("A is complex, but was real at the set-up: make a new Solver")
            self._attach_matrices(others)
            self._call(library.echelon_update, rows.described(), flags)
            self._local_rows = rows.shape[0]

    @property
    def report(self) -> dict[str, Any]:
        """The last operation and the last set-up or update, as a step of the JSON report."""
        with self._lock:
            return self._handle.report() if self._last_report is None else self._last_report

    def close(self) -> None:
        """Frees the solver. Only `report` works afterwards."""
        with self._lock:
            self._require_idle()
            if self._finalizer.alive:
                with suppress(ValueError):
                    self._last_report = self._handle.report()
                self._close()

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Solver cannot be copied or pickled: make another from the matrix")

    def _open(self, comm: "Comm | None", progress: ProgressCallback | None) -> None:
        self._lock = threading.RLock()
        self._busy = False
        self._progress = progress
        self._last_report = None
        self._handle = Handle()
        self._ranks = Ranks(comm)
        self._free = functools.partial(_free, self._handle, self._ranks)
        self._finalizer = weakref.finalize(self, self._ranks.abandon, self._free)
        self._finalizer.atexit = False  # another thread may still be solving

    def _close(self) -> None:
        if self._finalizer.detach():
            self._free()

    def _require_idle(self) -> None:
        if self._busy:
            raise ValueError("this Solver is in another call: do not use it from its callback")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Warnings come last, because one may be an error on only some ranks.
        with self._lock:
            self._require_idle()
            if not self._finalizer.alive:
                raise ValueError("this Solver is closed")
            self._ranks.require_mpi()
            try:
                self._busy = True
                yield
            finally:
                self._busy = False
                for text in self._handle.take_warnings():
                    _warn_caller(text)

    def _call(self, function: Any, *arguments: Any, iterate: NDArray[Any] | None = None) -> None:
        self._handle.call(function, *arguments, progress=self._progress, iterate=iterate)

    def _set_up(
        self,
        matrix: Matrix,
        keywords: dict[str, Any],
        columns: int,
        flags: int = 0,
        for_complex_vectors: bool = False,
    ) -> None:
        with self._ranks.together():
            if self._progress is not None and not callable(self._progress):
                raise ValueError(f"progress must be callable, not {type(self._progress).__name__}")
            options = read_options(keywords)
            rows = as_rows(matrix, "A")
        self._ranks.require_same(
            {
                "their options": options.text,
                "the vectors in their options": list(options.vectors),
                "giving a preconditioner's matrix": list(options.matrices),
            }
        )
        self._handle.create(self._ranks.comm, options.text)
        for key, given in options.vectors.items():
            vectors = self._in_one_field(given)
            for_complex_vectors |= key == "nullspace" and np.iscomplexobj(vectors)
            self._call(library.echelon_attach_vectors, key.encode(), describe_vectors(vectors))
        self._attach_matrices(options.matrices)

        rows = self._agreed_rows(rows, for_complex_vectors)
        self._is_single = options.is_single
        self._is_complex = bool(np.iscomplexobj(rows.values))
        self._local_rows = rows.shape[0]
        self._shape = sum(self._ranks.gather(rows.shape[0])), rows.shape[1]
        self._call(library.echelon_set_up, rows.described(), columns, flags)

    def _attach_matrices(self, matrices: dict[str, Rows]) -> None:
        for key, given in matrices.items():
            rows = self._agreed_rows(given)
            self._call(library.echelon_attach_matrix, key.encode(), rows.described())

    def _agreed_rows(self, rows: Rows, make_complex: bool = False) -> Rows:
        self._ranks.require_same({"the matrix's number of columns": rows.shape[1]})
        hints = set(self._ranks.gather(rows.block_size if rows.shape[0] else None)) - {None}
        return dataclasses.replace(
            rows,
            values=self._in_one_field(rows.values, make_complex),
            block_size=hints.pop() if len(hints) == 1 else 0,
        )

    def _agreed_vectors(
        self, given: ArrayLike, name: str, guess: ArrayLike | None = None
    ) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Both are complex on all ranks, if either is on any."""
        with self._ranks.together():
            vectors = as_vectors(given, name)
            start = None if guess is None else as_vectors(guess, "guess")
            if start is not None and start.shape != vectors.shape:
                raise ValueError(f"guess has shape {start.shape}, but {name} has {vectors.shape}")
        self._ranks.require_same(
            {f"the columns of {name}": count_columns(vectors), "giving a guess": start is not None}
        )
        vectors = self._in_one_field(vectors, start is not None and np.iscomplexobj(start))
        if start is not None:
            start = self._in_one_field(start, np.iscomplexobj(vectors))
        return vectors, start

    def _in_one_field(self, values: NDArray[Any], make_complex: bool = False) -> NDArray[Any]:
        is_complex = np.iscomplexobj(values)
        if any(self._ranks.gather(is_complex or make_complex)) and not is_complex:
            return values.astype(np.complex128)
        return values

    def _solve(self, b: NDArray[Any], guess: NDArray[Any] | None) -> NDArray[Any]:
        x = self._result_for(b, len(b))
        b, guess, room = (self._in_own_field(vectors) for vectors in (b, guess, x))
        start = None if guess is None else describe_vectors(guess)
        arguments = describe_vectors(b), start, describe_vectors(room)
        self._call(library.echelon_solve, *arguments, iterate=x)
        return x

    def _multiply(self, x: NDArray[Any]) -> NDArray[Any]:
        rows, columns = self._shape
        length = self._local_rows
        # Only a transposed product takes such an x. The library refuses it for any other.
        if rows != columns and sum(self._ranks.gather(len(x))) == rows:
            length = len(range(self._ranks.rank, columns, self._ranks.size))
        y = self._result_for(x, length)
        x, room = self._in_own_field(x), self._in_own_field(y)
        self._call(library.echelon_multiply, describe_vectors(x), describe_vectors(room))
        return y

    def _result_for(self, vectors: NDArray[Any], length: int) -> NDArray[Any]:
        real = np.float32 if self._is_single else np.float64
        is_complex = self._is_complex or np.iscomplexobj(vectors)
        dtype = np.promote_types(real, np.complex64) if is_complex else real
        return np.empty((length, *vectors.shape[1:]), dtype)

    def _in_own_field(self, vectors: Any) -> Any:
        """A real matrix takes a complex vector as two real ones. A result's is a view."""
        if self._is_complex or not np.iscomplexobj(vectors):
            return vectors
        table = np.ascontiguousarray(vectors).reshape(len(vectors), count_columns(vectors))
        return table.view(vectors.real.dtype)


def solve(
    A: Matrix,
    b: ArrayLike,
    guess: ArrayLike | None = None,
    *,
    comm: "Comm | None" = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> NDArray[Any]:
    """Returns x with A x = b, in the shape of b: (n,) or (n, k). `options` are a case's keys."""
    return _once("solve", A, b, guess, comm, progress, options)


def solve_triangular(
    A: Matrix, b: ArrayLike, *, comm: "Comm | None" = None, **options: Any
) -> NDArray[Any]:
    """Returns x with A x = b, by substitution. It finds out whether A is lower or upper."""
    return _once("trisolve", A, b, None, comm, None, options)


def multiply(
    A: Matrix, x: ArrayLike, *, comm: "Comm | None" = None, **options: Any
) -> NDArray[Any]:
    """Returns A x, for an x of shape (n,) or (n, k)."""
    return _once("spmv", A, x, None, comm, None, options)


def _once(
    operation: str,
    matrix: Matrix,
    given: ArrayLike,
    guess: ArrayLike | None,
    comm: "Comm | None",
    progress: ProgressCallback | None,
    options: dict[str, Any],
) -> NDArray[Any]:
    # The vectors come first, because they decide the set-up's columns and field, as in a case.
    solver = Solver.__new__(Solver)
    solver._open(comm, progress)
    try:
        with solver._turn():
            with solver._ranks.together():
                if options.setdefault("operation", operation) != operation:
                    raise ValueError(f"options: operation is `{operation}` for this function")
                if guess is None:
                    guess = options.pop("initial_guess", None)
            vectors, start = solver._agreed_vectors(
                given, "x" if operation == "spmv" else "b", guess
            )
            columns = count_columns(vectors)
            solver._set_up(matrix, options, columns, NO_UPDATES, np.iscomplexobj(vectors))
            return (
                solver._multiply(vectors) if operation == "spmv" else solver._solve(vectors, start)
            )
    finally:
        solver._close()


def _free(handle: Handle, ranks: Ranks) -> None:
    handle.destroy()
    ranks.free()


def _as_column_count(given: Any) -> int:
    with suppress(TypeError):
        if 1 <= (count := operator.index(given)) <= MOST_COLUMNS:
            return count
    raise ValueError(f"columns must be a positive integer, not {given!r}")


def _warn_caller(text: str) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, SolverWarning, stacklevel=level)
