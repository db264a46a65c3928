"""NumPy's and SciPy's objects as the library reads them, copied only where they must be."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ._library import CMatrix, CVectors

# In the order of echelon_scalar and echelon_index.
SCALARS = [np.dtype(name) for name in ("float64", "float32", "complex128", "complex64")]
INDICES = [np.dtype(name) for name in ("int32", "int64")]
LARGEST_BLOCK = 32


@dataclass
class Rows:
    """This rank's rows of a matrix, as CSR."""

    shape: tuple[int, int]
    pointers: NDArray[Any]
    indices: NDArray[Any]
    values: NDArray[Any]
    block_size: int

    def described(self) -> CMatrix:
        """Points into this object's arrays."""
        return CMatrix(
            rows=self.shape[0],
            columns=self.shape[1],
            nonzeros=len(self.values),
            pointers=self.pointers.ctypes.data,
            indices=self.indices.ctypes.data,
            values=self.values.ctypes.data,
            pointer_type=INDICES.index(self.pointers.dtype),
            index_type=INDICES.index(self.indices.dtype),
            scalar=SCALARS.index(self.values.dtype),
            block_size=self.block_size,
        )


def as_rows(given: Any, name: str) -> Rows:
    _refuse_device_array(getattr(given, "indptr", None), name)
    matrix = given if scipy.sparse.issparse(given) else _as_numbers(given, name)
    if len(matrix.shape) != 2:
        raise ValueError(f"{name} must have two dimensions, but has shape {matrix.shape}")
    if matrix.shape[0] > 0 and matrix.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    try:
        csr = _as_csr(matrix)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error

    pointers, indices = _as_indices(csr.indptr), _as_indices(csr.indices)
    values = np.require(csr.data, _scalar_for(csr.data.dtype, name), ["C", "A"])
    if pointers.shape != (csr.shape[0] + 1,) or indices.ndim != 1 or values.shape != indices.shape:
        raise ValueError(
            f"{name} has {csr.shape[0]} rows, but indptr, indices and data of shapes "
            f"{pointers.shape}, {indices.shape} and {values.shape}"
        )
    used = slice(int(pointers[-1]))  # SciPy may keep spare room
    height, width = getattr(matrix, "blocksize", (0, 0))
    block_size = height if height == width and height <= LARGEST_BLOCK else 0
    return Rows(csr.shape, pointers, indices[used], values[used], block_size)


def as_vectors(given: Any, name: str) -> NDArray[Any]:
    array = _as_numbers(given.toarray() if scipy.sparse.issparse(given) else given, name)
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(f"{name} must have shape (n,) or (n, k) with k > 0, not {array.shape}")
    # The library's strides count entries, and it takes 0 for "the usual".
    readable = array.flags.aligned and all(
        length <= 1 or (stride > 0 and stride % array.itemsize == 0)
        for length, stride in zip(array.shape, array.strides, strict=True)
    )
    return array if readable else array.copy()


def count_columns(vectors: NDArray[Any]) -> int:
    return int(vectors.shape[1]) if vectors.ndim == 2 else 1


def describe_vectors(vectors: NDArray[Any]) -> CVectors:
    """Points into the array, which as_vectors has passed."""
    strides = [
        stride // vectors.itemsize if length > 1 and vectors.size else 0
        for length, stride in zip(vectors.shape, vectors.strides, strict=True)
    ]
    return CVectors(
        rows=len(vectors),
        columns=count_columns(vectors),
        values=vectors.ctypes.data,
        row_stride=strides[0],
        column_stride=strides[1] if vectors.ndim == 2 else 0,
        scalar=SCALARS.index(vectors.dtype),
    )


def _as_csr(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return scipy.sparse.csr_matrix(matrix)
    if matrix.format == "csr" and matrix.dtype != bool:
        return matrix
    if hasattr(matrix, "check_format"):
        # SciPy's conversions trust the indices, and its check replaces the object's arrays.
        matrix = copy.copy(matrix)
        matrix.check_format(full_check=True)
    csr = matrix.tocsr(copy=True)
    if csr.dtype == bool:
        csr.sum_duplicates()  # True and True make True, where the library would add them
    return csr


def _as_numbers(given: Any, name: str) -> NDArray[Any]:
    _refuse_device_array(given, name)
    if np.ma.is_masked(given):
        raise ValueError(f"{name} has masked entries: give them values with filled()")
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from error
    if array.dtype == object and array.ndim == 0:
        raise ValueError(f"{name} must be an array or a sparse matrix, not {type(given).__name__}")
    return array.astype(_scalar_for(array.dtype, name), copy=False)


def _as_indices(given: NDArray[Any]) -> NDArray[Any]:
    return np.require(given, given.dtype if given.dtype in INDICES else np.int64, ["C", "A"])


def _scalar_for(dtype: Any, name: str) -> Any:
    if dtype in SCALARS:
        return dtype
    if dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers, not {dtype}")
    return np.complex128 if dtype.kind == "c" else np.float64


def _refuse_device_array(given: Any, name: str) -> None:
    if hasattr(given, "__cuda_array_interface__"):
        raise ValueError(
            f"{name} is in a GPU's memory, and this package takes only the host's\n"
            f'  copy it first, as with CuPy\'s {name}.get(); backend="cuda" still solves on the GPU'
        )
