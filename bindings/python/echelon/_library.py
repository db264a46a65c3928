"""Loads libechelon, and declares what this package uses of <echelon/echelon.h>."""

import ctypes
import os
import sys
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path

ABI_VERSION = 1
NO_UPDATES = 1
KEEP_PRECONDITIONER = 1
WARNING = 1


class Status(IntEnum):
    OK = 0
    BUG = 1
    BAD_INPUT = 2
    NUMERICAL = 3
    MISMATCH = 4
    MACHINE = 5
    NOT_CONVERGED = 6
    CANCELLED = 75


class CMatrix(ctypes.Structure):
    _fields_ = (
        ("rows", c_int64),
        ("columns", c_int64),
        ("nonzeros", c_int64),
        ("pointers", c_void_p),
        ("indices", c_void_p),
        ("values", c_void_p),
        ("pointer_type", c_int32),
        ("index_type", c_int32),
        ("base", c_int32),
        ("scalar", c_int32),
        ("memory", c_int32),
        ("block_size", c_int32),
    )


class CVectors(ctypes.Structure):
    _fields_ = (
        ("rows", c_int64),
        ("columns", c_int64),
        ("values", c_void_p),
        ("row_stride", c_int64),
        ("column_stride", c_int64),
        ("scalar", c_int32),
        ("memory", c_int32),
    )


class CProgress(ctypes.Structure):
    _fields_ = (("iteration", c_int64), ("relative_residual", c_double))


def _load() -> ctypes.CDLL:
    # After `pip install -e`, the package has two folders.
    folders = sys.modules[__name__.rpartition(".")[0]].__path__
    files = [Path(folder, "lib", f"libechelon.so.{ABI_VERSION}") for folder in folders]
    file = os.environ.get("ECHELON_LIBRARY_PATH") or str(max(files, key=Path.exists))
    try:
        loaded = ctypes.CDLL(file)  # whose functions run without the GIL
        abi_version = loaded.echelon_abi_version()
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"cannot load Echelon's library: {error}\n"
            "  load the modules that it was built with, build it again with `pip install`, "
            "or name a libechelon.so in ECHELON_LIBRARY_PATH"
        ) from error
    if abi_version != ABI_VERSION:
        raise ImportError(f"{file} has interface {abi_version}, and this package {ABI_VERSION}")

    solver, matrix, vectors = c_void_p, POINTER(CMatrix), POINTER(CVectors)
    loaded.echelon_version.restype = c_char_p
    loaded.echelon_message.restype = c_char_p
    loaded.echelon_create_fortran.argtypes = (c_int, c_char_p, POINTER(solver))
    loaded.echelon_create_serial.argtypes = (c_char_p, POINTER(solver))
    loaded.echelon_destroy.argtypes = (solver,)
    loaded.echelon_destroy.restype = None
    loaded.echelon_attach_vectors.argtypes = (solver, c_char_p, vectors)
    loaded.echelon_attach_matrix.argtypes = (solver, c_char_p, matrix)
    loaded.echelon_set_up.argtypes = (solver, matrix, c_int64, c_int32)
    loaded.echelon_update.argtypes = (solver, matrix, c_int32)
    loaded.echelon_solve.argtypes = (solver, vectors, vectors, vectors)
    loaded.echelon_multiply.argtypes = (solver, vectors, vectors)
    loaded.echelon_get_report.argtypes = (solver, POINTER(c_char_p))
    loaded.echelon_set_progress.argtypes = (solver, c_void_p, c_void_p)
    loaded.echelon_set_log.argtypes = (solver, c_void_p, c_void_p)
    return loaded


library = _load()


def mpi_library_version() -> str:
    """That of the MPI to which libechelon is linked. It needs no MPI_Init."""
    text = ctypes.create_string_buffer(1 << 14)
    library.MPI_Get_library_version(text, ctypes.byref(c_int()))
    return text.value.decode(errors="replace")
