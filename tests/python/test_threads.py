"""The threads inside a solver."""

import os

import numpy as np
import pytest
from systems import assert_same_bits, grid, run_python, uniform

import echelon

FORKING = """
import os, signal
import echelon
from systems import assert_same_bits, grid, uniform

A, b = grid(200), uniform(40_000)
options = {"solver": {"preconditioner": "amg"}}
with echelon.Solver(A, **options) as solver:
    x = solver.solve(b)
    print(solver.report["threads"], flush=True)
    if os.fork() == 0:
        signal.alarm(60)
        assert_same_bits(solver.solve(b), x)
        assert_same_bits(echelon.solve(A, b, **options), x)
        print(solver.report["threads"], flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
    assert_same_bits(solver.solve(b), x)
"""


def test_a_forked_child_solves_after_its_parent_did_on_threads():
    quiet = "-Wignore"  # of too many threads, on a machine with one core
    assert run_python(quiet, "-c", FORKING, env={"OMP_NUM_THREADS": "2"}) == "2\n1\n"


@pytest.mark.filterwarnings("ignore:`threads` gives")
@pytest.mark.parametrize("tidy", [True, False])
def test_threads_share_the_reading_of_arrays(tidy):
    matrix, x = grid(250), uniform(62_500)
    expected = echelon.multiply(matrix, x, threads=1)
    if not tidy:
        for array in (matrix.indices, matrix.data):
            array[-2:] = array[:-3:-1].copy()
    assert_same_bits(echelon.multiply(matrix, x, threads=3), expected)
    matrix.data[matrix.indptr[[30_000, 60_000]]] = np.nan
    with pytest.raises(ValueError, match="row 30000 "):
        echelon.multiply(matrix, x, threads=3)


def test_too_many_threads_are_warned_of():
    many = os.cpu_count() + 1
    with pytest.warns(echelon.SolverWarning, match=f"gives rank 0 {many} threads"):
        solver = echelon.Solver(grid(4), threads=many)
    assert solver.report["threads"] == many
