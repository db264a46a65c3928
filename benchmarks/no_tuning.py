#!/usr/bin/env python3
"""Solves each system with no solver settings, and prints a Markdown table of its true error.

A Matrix Market file gets the right-hand side A x for x[i] = 1 + (i mod 7)/8. An HDF5 file has
`indptr`, `indices`, `data` and `b`, and perhaps `nullspace` and `reference`. Without a reference,
the true answer is SuperLU's, refined with residuals in twice the precision of a double.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg

ECHELON = Path(__file__).resolve().parents[1] / "build" / "bin" / "echelon"
# A reference that refinement leaves less certain than this is none.
MOST_UNCERTAINTY = 1e-5


class System(NamedTuple):
    a: Any
    b: Any
    null_vector: Any = None
    reference: Any = None


def read_system(file: Path) -> System:
    if file.suffix != ".h5":
        a = sp.csr_matrix(scipy.io.mmread(file))
        return System(a, a @ (1 + np.arange(a.shape[1]) % 7 / 8))
    with h5py.File(file) as stored:
        a = sp.csr_matrix((stored["data"], stored["indices"], stored["indptr"]))
        extras = (stored[key][...] if key in stored else None for key in ("nullspace", "reference"))
        return System(a, stored["b"][...], *extras)


def without(null_vector: Any, x: Any) -> Any:
    if null_vector is None:
        return x
    return x - null_vector * (null_vector @ x) / (null_vector @ null_vector)


def halves(v: Any) -> tuple[Any, Any]:
    """Two numbers of 26 bits for each, whose products are exact (Veltkamp)."""
    spread = (2.0**27 + 1) * v
    high = spread - (spread - v)
    return high, v - high


def precise_residual(a: Any, x: Any, b: Any) -> Any:
    if np.iscomplexobj(x):
        real = sp.bmat([[a.real, -a.imag], [a.imag, a.real]], "csr")
        r = precise_residual(real, np.r_[x.real, x.imag], np.r_[b.real, b.imag])
        return r[: len(b)] + 1j * r[len(b) :]
    rows = np.repeat(np.arange(len(b)), np.diff(a.indptr))
    terms = [-u * v for u in halves(a.data) for v in halves(x[a.indices])]
    # Rounded to a grid that suits their row, the terms add exactly (Rump, Ogita and Oishi).
    grid = 2.0 ** np.ceil(np.log2(4 * (abs(a) @ abs(x) + abs(b)) + 1e-300))
    coarse = (grid + b) - grid
    fine = b - coarse
    for term in terms:
        part = (grid[rows] + term) - grid[rows]
        coarse += np.bincount(rows, part, len(b))
        fine += np.bincount(rows, term - part, len(b))
    return coarse + fine


def superlu(a: Any) -> Callable[[Any], Any]:
    solve: Callable[[Any], Any] = scipy.sparse.linalg.splu(a.tocsc()).solve
    return solve


def true_answer(system: System, factor: Callable[[Any], Callable[[Any], Any]] = superlu) -> Any:
    """None for a matrix that is singular, or nearly so, beyond its null vector."""
    if system.reference is not None:
        return system.reference
    a, b, null_vector, _ = system
    weights = 2.0 ** -np.round(np.log2(np.maximum(abs(a).max(axis=1).toarray().ravel(), 1e-300)))
    scaled = sp.diags(weights) @ a
    if null_vector is not None:
        pinned = np.argmax(abs(null_vector))
        scaled = scaled + sp.coo_matrix(([1.0], ([pinned], [pinned])), a.shape)
    try:
        solve = factor(sp.csr_matrix(scaled, dtype=np.result_type(a.dtype, b.dtype)))
    except RuntimeError:
        return None
    b = b.astype(np.result_type(a.dtype, b.dtype))
    x, change = np.zeros_like(b), np.inf
    for _ in range(20):
        d = without(null_vector, solve(weights * without(null_vector, precise_residual(a, x, b))))
        x += d
        change, before = abs(d).max() / abs(x).max(), change
        if not change < before / 2 or change < 1e-14:
            break
    return x if change < MOST_UNCERTAINTY else None


def true_error(system: System, x: Any) -> str:
    answer = true_answer(system)
    if answer is None:
        return "singular"
    return f"{float(abs(without(system.null_vector, x) - answer).max() / abs(answer).max()):.0e}"


def run_echelon(system: System, folder: Path, ranks: int, limit: float) -> float:
    with h5py.File(folder / "a.h5", "w") as out:
        a = system.a
        out["indptr"], out["indices"], out["data"], out["b"] = a.indptr, a.indices, a.data, system.b
        out.attrs["shape"], out.attrs["format"] = a.shape, "csr"
    case = {"matrix": "a.h5", "operation": "solve", "rhs": {"file": "a.h5", "path": "b"}}
    (folder / "case.yaml").write_text(json.dumps(case))
    command = ["mpirun", "-n", str(ranks), str(ECHELON), "run", "case.yaml"]
    start = time.monotonic()
    subprocess.run(["timeout", str(limit), *command], cwd=folder, capture_output=True, check=False)
    return time.monotonic() - start


def table_row(file: Path, ranks: int, limit: float) -> str:
    system = read_system(file)
    row = f"| {file.name.split('.')[0]} | {system.a.shape[0]:,} |"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = run_echelon(system, folder, ranks, limit)
        if seconds >= limit:
            return f"{row} not finished | | | | over {limit:.0f} |"
        report = json.loads((folder / "case.report.json").read_text())
        step = report["steps"][-1]
        if report["status"] != "ok":
            why = step.get("reason", "set-up fails")
            return f"{row} exit {report['exit_code']}: {why} | | | | {seconds:.1f} |"
        with h5py.File(folder / "case.result.h5") as result:
            error = true_error(system, result["result"][...])
    settings = step["settings"].replace(", matching, amd ordering", "")
    return (
        f"{row} {settings} | {step['iterations']:,} | {error} | {step['estimated_error']:.0e} "
        f"| {seconds:.1f} |"
    )


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a rank is one core
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", type=Path)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--limit", type=float, default=300, help="seconds for each system")
    arguments = parser.parse_args()
    print("| system | rows | last stage | iterations | true error | estimate | seconds |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for file in arguments.systems:
        print(table_row(file, arguments.ranks, arguments.limit), flush=True)


if __name__ == "__main__":
    main()
