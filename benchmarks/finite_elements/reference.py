"""The true answers: a peer's, refined with residuals in extended precision."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
from candidates import PEERS, Mumps
from no_tuning import without
from peer_turns import program, run_petsc
from petsc_plugin import write_petsc
from race import write_rows
from stored_system import StoredSystem

# Refinement ends with a correction smaller than this, in every field.
MOST_UNCERTAINTY = 1e-8
# A factor would take minutes on these.
ITERATED = {"poisson_p2": "BoomerAMG 0.5", "stokes_3d": "split upper 0.5"}

Solve = Callable[[Any], Any]


@contextmanager
def mumps_solver(system: StoredSystem) -> Iterator[Solve]:
    a, rows = system.a, system.folder / "reference.system"
    if system.null_vector is not None:
        pinned = np.argmax(abs(system.null_vector))
        a = sp.csr_matrix(a + sp.coo_matrix(([1.0], ([pinned], [pinned])), a.shape))
    write_rows(rows, system.problem.symmetry(), a, system.b)
    command = [*program("direct_benchmark"), str(rows), str(system.folder / "answer"), "MUMPS"]
    command += ["amf" if system.problem.dimensions == 2 else "metis", "serve"]
    command += ["matching"] * (system.problem.kind == "mixed")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mumps:

        def solve(b: Any) -> Any:
            assert mumps.stdin and mumps.stdout
            mumps.stdin.write(b.tobytes())
            mumps.stdin.flush()
            return np.frombuffer(mumps.stdout.read(b.nbytes), b.dtype, len(b))

        yield solve
        mumps.communicate()
    rows.unlink()


@contextmanager
def petsc_solver(system: StoredSystem) -> Iterator[Solve]:
    peer, rhs = PEERS[ITERATED[system.name]], system.folder / "residual.petsc"
    assert not isinstance(peer, Mumps)
    options = peer | {"rhs": str(rhs), "ksp_rtol": "1e-13", "ksp_max_it": "300"}

    def solve(b: Any) -> Any:
        write_petsc(rhs, None, b)
        x = run_petsc(system, options, ranks=1)[1]
        options["ksp_rtol"] = "1e-4"  # enough for a correction
        return x

    yield solve
    rhs.unlink()


def refined_answer(system: StoredSystem) -> Any:
    b, null_vector = system.b, system.null_vector
    precise = system.a.astype(np.result_type(b.dtype, np.longdouble))
    x = np.zeros_like(b)
    with (petsc_solver if system.name in ITERATED else mumps_solver)(system) as solve:
        for _ in range(10):
            residual = without(null_vector, b - precise @ x).astype(b.dtype)
            previous, x = x, x + without(null_vector, solve(residual))
            if system.error(previous, x) < MOST_UNCERTAINTY:
                return x
    raise SystemExit(f"refinement finds no reference for {system.name}")


def true_answer(system: StoredSystem) -> Any:
    if system.problem.same_answer_as:
        system = StoredSystem(system.cache, system.problem.same_answer_as, system.size)
    return np.load(system.derived("answer.npy", lambda file: np.save(file, refined_answer(system))))
