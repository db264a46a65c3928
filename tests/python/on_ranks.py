"""What test_mpi.py runs on three ranks, in one launch. Prints each check that passed."""

import gc

import numpy as np
import pytest
import scipy.sparse
from mpi4py import MPI
from systems import AMG, SLOW, assert_close, assert_same_bits, grid, line, uniform

import echelon

WORLD = MPI.COMM_WORLD
RANK = WORLD.rank
A = grid(20)
B = uniform(400, 2)


def own(*cuts):
    return slice(cuts[RANK], cuts[RANK + 1])


ROWS = own(0, 151, 151, 400)


def on(rank, odd, usual):
    return odd if rank == RANK else usual


def check_any_split_has_the_bits_of_one_process():
    lower = scipy.sparse.tril(A, format="csr")
    for rows in (ROWS, own(0, 0, 0, 400), own(0, 1, 399, 400)):
        for function, matrix, options in [
            (echelon.solve, A, {"solver": AMG}),
            (echelon.solve_triangular, lower, {}),
            (echelon.multiply, A, {}),
        ]:
            found = function(matrix[rows], B[rows], comm=WORLD, **options)
            assert_same_bits(found, function(matrix, B, **options)[rows])


def check_oblong_products():
    wide, rows = A[:300], own(0, 100, 100, 300)
    assert_close(echelon.multiply(wide[rows], B[ROWS], comm=WORLD), (wide @ B)[rows], 1e-15)
    part = echelon.multiply(wide[rows], B[rows], comm=WORLD, transpose=True)
    assert len(part) == on(0, 134, 133)
    assert_close(np.concatenate(WORLD.allgather(part)), wide.T @ B[:300], 1e-15)


def check_ranks_may_differ_in_types():
    matrix, b = A.astype(complex), B.astype(complex)
    matrix[0, 0], b[399] = 4 + 1j, 1j
    found = echelon.solve(on(0, matrix, A)[ROWS], on(2, b, B)[ROWS], comm=WORLD)
    assert_same_bits(found, echelon.solve(matrix, b)[ROWS])
    with echelon.Solver(A[ROWS], WORLD) as solver:
        assert_same_bits(solver.solve(on(2, b, B)[ROWS]), echelon.Solver(A).solve(b)[ROWS])
    rows = own(0, 150, 150, 400)
    blocks = A[rows] if RANK == 1 else A[rows].tobsr((2, 2))
    expected = echelon.solve(A.tobsr((2, 2)), B, solver=AMG)
    assert_same_bits(echelon.solve(blocks, B[rows], comm=WORLD, solver=AMG), expected[rows])


def check_arrays_in_options_are_split_too():
    floating = (A - scipy.sparse.diags(A @ np.ones(400))).tocsr()

    def solved(rows, comm):
        keys = {"type": "amg", "near_nullspace": np.ones(400)[rows], "matrix": A[rows]}
        options = {"nullspace": np.ones(400)[rows], "solver": {"preconditioner": keys}}
        return echelon.solve(floating[rows], B[rows], comm=comm, **options)

    assert_same_bits(solved(ROWS, WORLD), solved(slice(None), None)[ROWS])


def check_a_split_communicator():
    half = WORLD.Split(RANK // 2)
    rows = slice(400 * half.rank // half.size, 400 * (half.rank + 1) // half.size)
    matrix = (1 + RANK // 2) * A
    with echelon.Solver(matrix[rows], half) as solver:
        half.Free()
        assert_close(solver.solve((matrix @ B)[rows]), B[rows])
        assert solver.report["ranks"] == on(2, 1, 2)


def check_one_ranks_mistake_raises_on_all():
    a, b = A[ROWS], B[ROWS]
    beyond = a.copy()
    beyond.indices[-1:] = 400
    for key, wrong in [
        ("A", None),
        ("A", a[:, :399]),
        ("A", a[1:]),
        ("A", beyond),
        ("b", "text"),
        ("b", b[1:]),
        ("b", b[:, 0]),
        ("b", b * np.nan),
        ("guess", b),
        ("nullspace", b),
        ("solver", AMG),
        ("solver", {"rtol": object()}),
        ("solver", {"preconditioner": {"matrix": a}}),
        ("operation", "spmv"),
        ("progress", 1),
    ]:
        with pytest.raises(ValueError):
            echelon.solve(**{"A": a, "b": b, **on(2, {key: wrong}, {})}, comm=WORLD)
    for columns in (0, 2):
        with pytest.raises(ValueError, match="columns"):
            echelon.Solver(a, WORLD, columns=on(1, columns, 1))
    with echelon.Solver(a, WORLD) as solver:
        for call in (
            lambda: solver.solve(on(0, None, b)),
            lambda: solver.update(on(0, "text", a)),
            lambda: solver.update(a, keep_preconditioner=RANK == 0),
            lambda: solver.update(a, preconditioner_matrix=on(0, a, None)),
        ):
            with pytest.raises(ValueError):
                call()
        assert_close(solver.solve((A @ B)[ROWS]), b)


def check_falling_short_raises_on_all():
    with pytest.raises(echelon.NotConverged) as caught:
        echelon.solve(A[ROWS], B[ROWS], comm=WORLD, solver={**SLOW, "max_iterations": 3})
    assert caught.value.x.shape == B[ROWS].shape
    assert caught.value.report["iterations"] == 3


def check_one_rank_cancels_all():
    def interrupt(progress):
        if (progress.iteration is None) == in_set_up:
            raise KeyboardInterrupt

    rows, progress = own(0, 100, 2000, 5000), on(1, interrupt, None)
    for in_set_up in (True, False):  # noqa: B007
        with pytest.raises(on(1, KeyboardInterrupt, echelon.Cancelled)):
            echelon.solve(
                line(5000)[rows], np.ones(5000)[rows], comm=WORLD, progress=progress, solver=SLOW
            )


def check_a_lost_solver_is_freed_once_all_ranks_have_lost_it():
    solver = echelon.Solver(A[ROWS], WORLD)
    handle = solver._handle
    for rank in range(3):
        assert handle._pointer
        if rank == RANK:
            del solver
            gc.collect()
        echelon.multiply(A[ROWS], B[ROWS], comm=WORLD)
    assert not handle._pointer


def check_wrong_communicators_are_refused():
    for comm in (MPI.COMM_NULL, MPI.DOUBLE):
        with pytest.raises(ValueError, match="intracommunicator"):
            echelon.Solver(A, comm)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MPI, "Get_library_version", lambda: "Another MPI 1.0")
        with pytest.raises(echelon.MachineError, match="mpi4py:  Another MPI 1.0"):
            echelon.Solver(A[ROWS], WORLD)


def check_solvers_may_outlive_mpi():
    closed_late, never_closed = (echelon.Solver(A[ROWS], WORLD) for _ in range(2))
    MPI.Finalize()
    with pytest.raises(ValueError, match="finalised"):
        never_closed.solve(B[ROWS])
    closed_late.close()


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        if RANK == 0:
            print(name, flush=True)
