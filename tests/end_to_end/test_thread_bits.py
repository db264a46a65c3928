"""No number of threads changes a bit, at sizes where the threads have work.

scripts/thread-check.sh runs this file under ThreadSanitizer. ECHELON_LARGE_TESTS=1 tries all of 1
to 8 threads on 1 to 4 ranks.
"""

import itertools
import os

import numpy as np
import pytest
import scipy.sparse
from jobs import outcome
from support import Echelon, write_matrix

# More threads than cores must sleep when idle, or they take turns at spinning.
ASLEEP = {"OMP_WAIT_POLICY": "passive"}
GRID = {"generate": "diffusion7", "size": 42}
FLOW = {"generate": "convection_diffusion", "size": 42}
MESH = {"generate": "mesh", "size": 42}


def solve(matrix, method, preconditioner, **keys):
    solver = {"method": method, "preconditioner": preconditioner, "rtol": 1e-2}
    return {"operation": "solve", "matrix": matrix, "rhs": "manufactured", "solver": solver, **keys}


def blocks(kind):
    return {"type": kind, "ordering": "blocks"}


STEPS = [
    {"operation": "spmv", "matrix": "scattered.h5", "vector": "pattern"},
    {"operation": "spmv", "matrix": MESH, "vector": {"random": 1, "columns": 5}, "transpose": True},
    solve(MESH, "cg", blocks("ic0")),
    solve(GRID, "cg", {"type": "sgs", "ordering": "multicolor"}),
    solve(FLOW, "gmres", blocks("ilu0")),
    solve(FLOW, "bicgstab", "amg"),
    solve({"generate": "elasticity", "size": 14}, "cg", "amg"),
    solve({"generate": "stokes", "size": 10}, "fgmres", "schur"),
    {
        "operation": "solve",
        "matrix": {"generate": "poisson2d", "size": 120},
        "rhs": "manufactured",
        "solver": {"method": "direct"},
    },
    # The second of each pair is an update.
    *(solve(file, "cg", kind) for kind in ("amg", blocks("ic0")) for file in ("a.h5", "b.h5")),
]
CASE = {"steps": STEPS, "backend": "cpu", "validate": {"direct": False}}
RANKS_AND_THREADS = [(1, 3), (1, 8), (2, 2), (3, 5), (4, 2)]
if "ECHELON_LARGE_TESTS" in os.environ:
    RANKS_AND_THREADS = list(itertools.product(range(1, 5), range(1, 9)))


@pytest.fixture(scope="module")
def on_one_thread(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    rng = np.random.default_rng(1)
    count = 120_000
    columns = rng.integers(count, size=2 * count)
    entries = (rng.normal(size=2 * count), (np.arange(2 * count) // 2, columns))
    write_matrix(folder / "scattered.h5", scipy.sparse.csr_matrix(entries, (count, count)))
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (300, 300))
    plate = scipy.sparse.kronsum(line, line)
    write_matrix(folder / "a.h5", plate)
    write_matrix(folder / "b.h5", plate + scipy.sparse.diags(rng.uniform(0, 1e-3, 90_000)))
    run = Echelon(folder).run({**CASE, "threads": 1}, timeout=900)
    assert [step["updated_setup"] for step in run.ok().report["steps"][-4:]] == [False, True] * 2
    return folder, outcome(run)


@pytest.mark.parametrize("ranks, threads", RANKS_AND_THREADS)
def test_threads_change_no_bit(on_one_thread, ranks, threads):
    folder, expected = on_one_thread
    run = Echelon(folder, ASLEEP).run({**CASE, "threads": threads}, ranks=ranks, timeout=900)
    assert run.ok().report["threads"] == threads
    assert outcome(run) == expected
