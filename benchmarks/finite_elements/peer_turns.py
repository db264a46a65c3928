"""Runs MUMPS or PETSc on a system, with all that an expert could tell them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from candidates import Mumps, Peer
from catalogue import MOST_ERROR
from petsc_plugin import Options, write_petsc
from race import BUILD, Turn, TurnFailed, figures_of, launcher, with_libraries, write_rows
from stored_system import StoredSystem


def program(name: str) -> list[str]:
    return [*with_libraries("OpenBLAS", huge_pages=True), str(BUILD / "bin" / name)]


def petsc_file(system: StoredSystem, name: str, matrix: Any, *vectors: Any) -> str:
    return str(system.derived(f"{name}.petsc", lambda file: write_petsc(file, matrix, *vectors)))


def hints(system: StoredSystem) -> Options:
    """petsc_peer.cpp describes them."""
    problem, null_vector = system.problem, system.null_vector
    options = {"matrix": str(system.derived("petsc", lambda file: write_petsc(file, system.a)))}
    if problem.symmetry() == "definite":
        options["definite"] = "true"
    if problem.kind == "elasticity":
        options["matload_block_size"] = "3"
        options["modes"] = petsc_file(
            system, "modes", None, *np.linalg.qr(system.array("modes"))[0].T
        )
    if null_vector is not None:
        unit_vector = null_vector / np.linalg.norm(null_vector)
        options["nullspace"] = petsc_file(system, "nullspace", None, unit_vector)
    if problem.boundary:

        def write_fixed(file: Path) -> None:
            diagonal = abs(system.a.diagonal())
            write_petsc(file, None, abs(system.a) @ np.ones(len(diagonal)) <= diagonal)

        options["fixed"] = str(system.derived("fixed.petsc", write_fixed))
    if system.fields is not None:
        options["fields"] = petsc_file(system, "fields", None, system.fields)
    mass = system.file.with_suffix(".mass.npz")
    if mass.exists():
        options["schur"] = petsc_file(system, "schur", -sp.load_npz(mass).sorted_indices())
    return options


def run_petsc(
    system: StoredSystem, options: Options, ranks: int, limit: float = math.inf
) -> tuple[Turn, Any]:
    answer = system.folder / "answer.petsc"
    command = [*launcher(ranks, limit), *program("petsc_peer"), "-answer", str(answer)]
    for key, value in (hints(system) | options).items():
        command += [f"-{key}", value]
    return figures_of(command), np.fromfile(answer, ">f8", offset=8)


def run_mumps(system: StoredSystem, peer: Mumps, ranks: int, limit: float) -> tuple[Turn, Any]:
    symmetry, answer = system.problem.symmetry(), system.folder / "answer"
    rows = system.derived("system", lambda file: write_rows(file, symmetry, system.a, system.b))
    command = [*launcher(ranks, limit), *program("direct_benchmark"), str(rows), str(answer)]
    command += ["MUMPS", peer.ordering, *["matching"] * peer.matching]
    turn = figures_of(command + ["eliminate"] * (system.problem.boundary == "rows"))
    phases = ("elimination", "analysis", "factorisation", "solve")
    seconds = sum(turn.get(phase, 0) for phase in phases)
    return {"seconds": seconds}, np.fromfile(answer, system.b.dtype)


def peer_turn(system: StoredSystem, answer: Any, peer: Peer, ranks: int, limit: float) -> Turn:
    if isinstance(peer, Mumps):
        turn, x = run_mumps(system, peer, ranks, limit)
    else:
        goal = {
            "rhs": petsc_file(system, "rhs", None, system.b),
            "reference": petsc_file(system, "reference", None, answer, system.weights(answer)),
            "most_error": str(MOST_ERROR),
        }
        turn, x = run_petsc(system, peer | goal, ranks, limit)
    turn["error"] = system.error(x, answer)
    if not turn["error"] <= MOST_ERROR:
        raise TurnFailed(f"the error is {turn['error']:.0e}")
    return turn
