"""Keywords as the text that the library parses, and the arrays that stand for a case's files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Rows, as_rows, as_vectors


@dataclass
class Options:
    text: str
    vectors: dict[str, NDArray[Any]]  # by their key in echelon_attach_vectors
    preconditioner_matrix: Rows | None
    is_single: bool


def read_options(keywords: Mapping[str, Any]) -> Options:
    keys = _without_none(keywords)
    vectors = {}
    matrix = None
    if not isinstance(keys.get("nullspace", ""), str):
        vectors["nullspace"] = as_vectors(keys.pop("nullspace"), "nullspace")
    solver = keys.get("solver")
    if isinstance(solver, dict) and isinstance(solver.get("preconditioner"), dict):
        preconditioner = solver["preconditioner"]
        if "near_nullspace" in preconditioner:
            if str(preconditioner.get("type", "amg")).lower() != "amg":
                raise ValueError("options: near_nullspace applies only to `type: amg`")
            modes = preconditioner.pop("near_nullspace")
            vectors["near_nullspace"] = as_vectors(modes, "near_nullspace")
        if "matrix" in preconditioner:
            matrix = as_rows(preconditioner.pop("matrix"), "the preconditioner's matrix")
        if not preconditioner:
            del solver["preconditioner"]
    text = json.dumps(_plain(keys, ""), sort_keys=True, ensure_ascii=False)
    return Options(text, vectors, matrix, str(keys.get("precision")).lower() == "single")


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
