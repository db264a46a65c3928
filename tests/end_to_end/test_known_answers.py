"""Small problems that other solvers have got wrong, on one rank and on more ranks than rows."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import write_csr

T = [[4, -1, 0], [-1, 4, -1], [0, -1, 4]]
L = [[2, 0, 0], [1, 4, 0], [3, -2, 5]]

pytestmark = pytest.mark.parametrize("ranks", [1, 5])


def solve(matrix, rhs, **solver):
    return {"matrix": matrix, "operation": "solve", "rhs": rhs, "solver": solver}


def trisolve(matrix, rhs, **keys):
    return {"matrix": matrix, "operation": "trisolve", "rhs": rhs, **keys}


@pytest.mark.parametrize("case", [solve(T, [2, 4, 10]), trisolve(L, [2, 9, 14])])
def test_three_rows(echelon, ranks, case):
    assert_allclose(echelon.run(case, ranks=ranks).ok().result, [1, 2, 3], rtol=1e-14)


def test_three_rows_with_checkpoints(echelon, ranks):
    steps = [trisolve(L, [2, 9, 14], name="lower"), solve(T, [2, 4, 10], preconditioner="none")]
    case = {"steps": steps, "checkpoint": {"directory": "saved", "every": 1}}
    assert echelon.run({**case, "stop_after": 1}, ranks=ranks).code == 75
    run = echelon.run(case, ranks=ranks).ok()
    assert run.step["resumed_from"] == 1
    with h5py.File(run.result_file) as file:
        for dataset in ("steps/lower/result", "result"):
            assert_allclose(file[dataset][...], [1, 2, 3], rtol=1e-14)


def test_upper_triangle_in_single_precision(echelon, ranks):
    upper = [[0.431663, 0.955176, 0.925239], [0, 0.0283651, 0.569277], [0, 0, 0.48015]]
    case = trisolve(upper, [0.48200423, 0.39379725, 0.75963706], precision="single")
    result = echelon.run(case, ranks=ranks).ok().result
    assert result.dtype == np.float32
    assert_allclose(result, [37.26496, -17.86865, 1.582083], rtol=2e-6)


def test_full_matrix_is_refused_by_trisolve_and_multiplied_by_spmv(echelon, ranks):
    full = [[0, 0, 3, 1], [1, 0, 0, 1], [0, 2, 1, 0], [4, 1, 0, 0]]
    refused = echelon.run(trisolve(full, [1, 2, 1, 2]), ranks=ranks)
    refused.fails(2, "triangular", "operation: spmv", "operation: solve")
    assert not refused.result_file.exists()
    product = {"matrix": full, "operation": "spmv", "vector": [1, 2, 1, 2]}
    assert_array_equal(echelon.run(product, ranks=ranks).ok().result, [5, 3, 5, 6])


def test_unit_diagonal_that_is_not_stored(echelon, tmp_path, ranks):
    file = write_csr(tmp_path / "L.h5", [0, 0, 1, 3], [0, 0, 1], [2.0, -1, 3])
    echelon.run(trisolve(file, [1, 4, 8]), ranks=ranks).fails(2, "L.h5", "row 0", "unit_diagonal")
    run = echelon.run(trisolve(file, [1, 4, 8], unit_diagonal=True), ranks=ranks)
    assert_array_equal(run.ok().result, [1, 2, 3])


def test_zero_on_the_diagonal(echelon, tmp_path, ranks):
    file = write_csr(tmp_path / "L.h5", [0, 1, 3, 6], [0, 0, 1, 0, 1, 2], [2.0, 1, 0, 3, -2, 5])
    echelon.run(trisolve(file, [2, 9, 14]), ranks=ranks).fails(2, "L.h5", "row 1")


def test_zero_pivot_for_jacobi(echelon, ranks):
    run = echelon.run(solve([[0, 2], [2, 1]], [4, 4], preconditioner="jacobi"), ranks=ranks)
    assert run.fails(3, "row 0").report["status"] == "breakdown"
    assert not run.result_file.exists()


def test_zero_pivot_for_jacobi_without_symmetry(echelon, ranks):
    run = echelon.run(solve([[0, 2], [3, 1]], [4, 5], preconditioner="jacobi"), ranks=ranks)
    run.fails(3, "row 0")


def test_unsorted_columns(echelon, tmp_path, ranks):
    file = write_csr(tmp_path / "L.h5", [0, 1, 3, 6], [0, 1, 0, 2, 0, 1], [2.0, 4, 1, 5, 3, -2])
    result = echelon.run(trisolve(file, [2, 9, 14]), ranks=ranks).ok().result
    assert_allclose(result, [1, 2, 3], rtol=1e-15)


def test_duplicates_are_summed(echelon, tmp_path, ranks):
    file = write_csr(tmp_path / "A.h5", [0, 3, 6], [0, 0, 1, 0, 1, 1], [1.0, 3, 1, 1, 3, 0])
    assert_allclose(echelon.run(solve(file, [6, 7]), ranks=ranks).ok().result, [1, 2], rtol=1e-14)


def test_ic0_shifts_and_says_so(echelon, ranks):
    matrix = [[5, 3, 0, -3], [3, 5, 3, 0], [0, 3, 5, 3], [-3, 0, 3, 5]]
    run = echelon.run(solve(matrix, [-1, 22, 33, 26], preconditioner="ic0"), ranks=ranks).ok()
    assert_allclose(run.result, [1, 2, 3, 4], rtol=1e-7)
    assert run.stdout.count("shift") == 1
    assert any("shift" in notice for notice in run.report["notices"])


@pytest.mark.parametrize(
    ("case", "answer"),
    [
        (solve(T, "zeros"), [0, 0, 0]),
        ({**solve(T, [2, 4, 10]), "initial_guess": [1, 2, 3]}, [1, 2, 3]),
    ],
)
def test_nothing_to_do(echelon, ranks, case, answer):
    run = echelon.run(case, ranks=ranks).ok()
    assert run.step["iterations"] == 0
    assert_array_equal(run.result, answer)


def test_drifting_residual_is_not_taken_for_convergence(echelon, ranks):
    matrix = np.array([[1, 1], [1, 1 + 2.0**-40]])
    b = np.array([0.1, 0.7])
    case = solve(matrix, b, method="cg", preconditioner="none", rtol=1e-10)
    run = echelon.run(case, ranks=ranks).fails(3)
    with h5py.File(run.result_file) as file:
        assert "result" not in file
        x = file["unconverged"][...].astype(np.longdouble)
    true_residual = np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)
    assert true_residual > 1e-10
    assert run.step["relative_residual"] == pytest.approx(float(true_residual), rel=0.9)


def test_the_iteration_limit_is_not_success(echelon, ranks):
    case = solve({"generate": "poisson2d", "size": 9}, "ones", method="cg", max_iterations=3)
    run = echelon.run(case, ranks=ranks).fails(3, "max_iterations", "/unconverged")
    assert run.report["status"] == "not_converged"
    assert (run.step["reason"], run.step["iterations"]) == ("limit", 3)


def test_nan_and_infinity_in_the_input(echelon, tmp_path, ranks):
    values = [4, -1, -1, 4, np.nan, -1, 4]
    file = write_csr(tmp_path / "T.h5", [0, 2, 5, 7], [0, 1, 0, 1, 2, 1, 2], values)
    echelon.run(solve(file, "ones"), ranks=ranks).fails(2, "T.h5", "row 1")
    echelon.run(solve(T, [2, ".inf", 10]), ranks=ranks).fails(2, "rhs[1]")
