"""Keywords as the text that the library parses, and the arrays that stand for a case's files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Rows, as_rows, as_vectors

# The preconditioner's keys that take arrays, with the types that they apply to.
_VECTOR_KEYS = {
    "near_nullspace": ("auto", "amg"),
    "coordinates": ("auto", "amg"),
    "fields": ("schur",),
}


@dataclass
class Options:
    text: str
    vectors: dict[str, NDArray[Any]]  # by their key in echelon_attach_vectors
    matrices: dict[str, Rows]  # by theirs in echelon_attach_matrix
    is_single: bool


def read_options(keywords: Mapping[str, Any]) -> Options:
    keys = _without_none(keywords)
    options = Options("", {}, {}, str(keys.get("precision")).lower() == "single")
    if not isinstance(keys.get("nullspace", ""), str):
        options.vectors["nullspace"] = as_vectors(keys.pop("nullspace"), "nullspace")
    solver = keys.get("solver")
    if isinstance(solver, dict) and isinstance(solver.get("preconditioner"), dict):
        _take_arrays(solver["preconditioner"], options)
    options.text = json.dumps(_plain(keys, ""), sort_keys=True, ensure_ascii=False)
    return options


def _take_arrays(preconditioner: dict[str, Any], options: Options) -> None:
    _take_vectors(preconditioner, "", options)
    if "matrix" in preconditioner:
        matrix = preconditioner.pop("matrix")
        options.matrices["preconditioner"] = as_rows(matrix, "the preconditioner's matrix")
    first, second = preconditioner.get("first"), preconditioner.get("second")
    if isinstance(first, dict):
        _take_vectors(first, "first.", options)
    if isinstance(second, dict) and "matrix" in second:
        options.matrices["second.matrix"] = as_rows(second.pop("matrix"), "second.matrix")


def _take_vectors(keys: dict[str, Any], prefix: str, options: Options) -> None:
    for key, types in _VECTOR_KEYS.items():
        if key not in keys:
            continue
        if str(keys.get("type", "auto")).lower() not in types:
            raise ValueError(f"options: {prefix}{key} applies only to `type: {types[-1]}`")
        options.vectors[prefix + key] = as_vectors(keys.pop(key), prefix + key)


def _without_none(keys: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy in which None leaves its key to the default."""
    return {
        str(key): _without_none(value) if _is_keys(value) else value
        for key, value in keys.items()
        if value is not None
    }


def _is_keys(value: Any) -> bool:
    return isinstance(value, Mapping) and not hasattr(value, "shape")  # a DOK matrix is a dict


def _plain(value: Any, path: str) -> Any:
    if _is_keys(value):
        return {key: _plain(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = float(value) if value.dtype.kind == "f" else value.item()
    if not isinstance(value, str | int | float):
        raise ValueError(f"options: {path} cannot be of type {type(value).__name__}")
    return value
