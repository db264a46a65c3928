#!/usr/bin/python3
"""Races the plug-in against BoomerAMG in one PETSc program, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay

BUILD = Path(__file__).resolve().parents[1] / "build"
MATRICES = {"diffusion7": 128, "diffusion27": 84, "mesh": 100}
RESIDUAL = 1e-8

Options = dict[str, str]

TO_RESIDUAL = {"ksp_norm_type": "unpreconditioned", "ksp_rtol": str(RESIDUAL)}
ECHELON = {"ksp_type": "echelon"}
ONE_WAY = {"relax_type_down": "SOR/Jacobi", "relax_type_up": "backward-SOR/Jacobi", "no_CF": "true"}


def boomeramg(**settings: object) -> Options:
    """The coarsening of amg_entrants.cpp."""
    tuned = {"coarsen_type": "HMIS", "interp_type": "ext+i", "P_max": 4, "strong_threshold": 0.25}
    own = {f"pc_hypre_boomeramg_{key}": str(value) for key, value in (tuned | settings).items()}
    return {"ksp_type": "cg", "pc_type": "hypre"} | TO_RESIDUAL | own


def peers(aggressive_levels: list[int], more: Options) -> dict[str, Options]:
    return {
        f"{name}{levels}": boomeramg(agg_nl=levels, **smoother) | more
        for levels in aggressive_levels
        for name, smoother in (("symmetric", {}), ("oneway", ONE_WAY))
    }


def write_petsc(file: Path, matrix: Any, *vectors: Any) -> None:
    """The matrix may be None."""
    matrix_class, vector_class = 1211216, 1211214
    with file.open("wb") as out:
        if matrix is not None:
            header = [matrix_class, *matrix.shape, matrix.nnz]
            for integers in (header, np.diff(matrix.indptr), matrix.indices):
                np.asarray(integers, ">i4").tofile(out)
            matrix.data.astype(">f8").tofile(out)
        for vector in vectors:
            np.array([vector_class, len(vector)], ">i4").tofile(out)
            vector.astype(">f8").tofile(out)


def write_model_problem(file: Path, kind: str) -> None:
    source = file.with_suffix(".h5")
    generate = [str(BUILD / "bin" / "echelon"), "generate", kind, "--size", str(MATRICES[kind])]
    subprocess.run([*generate, source], check=True, capture_output=True)
    with h5py.File(source) as stored:
        arrays = tuple(stored[name][:] for name in ("values", "indices_1", "pointers_to_1"))
    source.unlink()
    matrix = sp.csr_matrix(arrays)
    write_petsc(file, matrix, np.random.default_rng(1).uniform(-1, 1, matrix.shape[0]))


def write_reaction(file: Path, cells: int) -> None:
    """Linear triangles on the unit square, whose inner vertices are moved off their grid."""
    y, x = np.divmod(np.arange((cells + 1) ** 2), cells + 1)
    points = np.array([x, y]) / cells
    inner = (np.minimum(x, y) > 0) & (np.maximum(x, y) < cells)
    points[:, inner] += np.random.default_rng(1).uniform(-0.3, 0.3, (2, inner.sum())) / cells
    triangles = Delaunay(points.T).simplices
    corners = points.T[triangles]
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    area = abs(opposite[:, 0, 0] * opposite[:, 1, 1] - opposite[:, 0, 1] * opposite[:, 1, 0]) / 2
    elements = opposite @ opposite.transpose(0, 2, 1) / (4 * area[:, None, None])
    places = (np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel())
    stiffness = sp.csr_matrix((elements.ravel(), places))
    mass = np.bincount(triangles.ravel(), np.repeat(area / 3, 3))
    state = 0.5 * np.cos(3 * np.pi * points[0]) * np.cos(2 * np.pi * points[1]) + 0.1
    write_petsc(file, 1e-2 * stiffness, mass, state)


def race(
    file: Path, entrants: dict[str, Options], arguments: argparse.Namespace, *more: str
) -> dict[str, Any]:
    """Each entrant's fastest turn."""
    command = ["mpirun", "-n", str(arguments.ranks), "--bind-to", "core"]
    if arguments.processor_time:
        command, more = [], (*more, "-processor_time")
    command += [str(BUILD / "bin" / "petsc_benchmark"), "-file", str(file), *more]
    command += ["-dll_append", str(BUILD / "lib" / "libechelon_petsc.so")]
    command += ["-entrants", ",".join(entrants), "-rounds", str(arguments.rounds)]
    for name, options in entrants.items():
        for key, value in options.items():
            command += [f"-{name}_{key}", value]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(command, env=environment, text=True)
    turns = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    for turn in turns:
        if not turn["residual"] <= 1.01 * RESIDUAL:
            raise SystemExit(f"the residual is too large: {turn}")
        if not abs(turn["answer"] / turns[0]["answer"] - 1) < 1e-5:
            raise SystemExit(f"the answers differ: {turn} and {turns[0]}")
    slowest_first = sorted(turns, key=lambda turn: -turn["seconds"])
    return {turn["entrant"]: turn for turn in slowest_first}


def table_row(problem: str, fastest: dict[str, Any]) -> str:
    ours = [fastest.pop(name) for name in ("residual", "default")]
    peer = min(fastest.values(), key=lambda turn: turn["seconds"])
    cells = [problem, peer["entrant"], f"{peer['seconds']:.2f} s, {peer['iterations']}"]
    for turn in ours:
        ratio = peer["seconds"] / turn["seconds"]
        cells += [f"{turn['seconds']:.2f} s, {turn['iterations']}", f"{ratio:.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    problems = [*MATRICES, "reaction"]
    parser.add_argument("problems", nargs="*", default=problems, help=", ".join(problems))
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument(
        "--processor-time", action="store_true", help="of one rank, for a busy machine"
    )
    parser.add_argument("--rounds", type=int, default=3, help="the fastest counts")
    parser.add_argument("--cells", type=int, default=350, help="along a side, for reaction")
    arguments = parser.parse_args()
    if not set(arguments.problems) <= set(problems):
        parser.error(f"the problems are {', '.join(problems)}")

    ours = {"residual": ECHELON | TO_RESIDUAL, "default": ECHELON}
    print("| problem | fastest BoomerAMG | time, iterations", end=" ")
    print("| Echelon to 1e-8 | ratio | by default | ratio |\n|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "system.petsc"
        for problem in arguments.problems:
            if problem == "reaction":
                write_reaction(file, arguments.cells)
                reused = peers([0, 1], {"ksp_reuse_preconditioner": "true"})
                fastest = race(file, ours | reused, arguments, "-steps", "20")
            else:
                write_model_problem(file, problem)
                fastest = race(file, ours | peers([1], {}), arguments)
            print(table_row(problem, fastest), flush=True)


if __name__ == "__main__":
    main()
