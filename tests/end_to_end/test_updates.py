"""Steps whose matrices share a pattern, and a preconditioner from another matrix."""

import h5py
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from support import pattern, write_matrix, write_vectors

SIDE = 48


def diffusion(seed, side=SIDE):
    """Five points, with conductances that differ by up to a factor of two between seeds."""
    line = scipy.sparse.diags([1.0, -1.0], [0, -1], shape=(side + 1, side))
    one = scipy.sparse.identity(side)
    gradient = scipy.sparse.vstack([scipy.sparse.kron(line, one), scipy.sparse.kron(one, line)])
    conductances = np.random.default_rng(seed).uniform(1, 2, gradient.shape[0])
    return (gradient.T @ scipy.sparse.diags(conductances) @ gradient).tocsr()


def chain(folder, matrices, **shared):
    steps = [
        {"name": f"s{i}", "matrix": write_matrix(folder / f"a{i}.h5", matrix)}
        for i, matrix in enumerate(matrices)
    ]
    return {"operation": "solve", "rhs": "manufactured", **shared, "steps": steps}


def each(run, key):
    return [step.get(key) for step in run.report["steps"]]


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": {"preconditioner": "amg"}},
        {"solver": {"preconditioner": "amg"}, "reorder": "rcm"},
        {"solver": {"preconditioner": "ic0"}, "partition": "wavefront"},
    ],
)
def test_a_matrix_of_the_same_pattern_updates_the_set_up(echelon, tmp_path, settings):
    matrices = [diffusion(1), diffusion(2), diffusion(3, 40), diffusion(4, 40), diffusion(5, 40)]
    case = chain(tmp_path, matrices, **settings)
    alone = each(echelon.run(case).ok(), "result_hash")
    run = echelon.run(case, ranks=3).ok()
    assert each(run, "updated_setup") == [False, True, False, True, True]
    assert each(run, "result_hash") == alone
    with h5py.File(run.result_file) as file:
        for i, matrix in enumerate(matrices):
            assert_allclose(file[f"steps/s{i}/result"], pattern(matrix.shape[0]), atol=4e-6)


@pytest.mark.parametrize("operation", ["spmv", "trisolve"])
def test_products_and_triangles_are_updated_too(echelon, tmp_path, operation):
    matrices = [scipy.sparse.tril(diffusion(seed)).tocsr() for seed in (1, 2)]
    case = chain(tmp_path, matrices, operation=operation)
    expected = pattern(SIDE**2)
    if operation == "spmv":
        del case["rhs"]
        case["vector"] = "pattern"
        expected = matrices[1] @ expected
    run = echelon.run(case, ranks=2).ok()
    assert each(run, "updated_setup") == [False, True]
    assert_allclose(run.result, expected, atol=1e-12)


def test_a_set_up_that_is_needed_again_is_not_updated(echelon, tmp_path):
    case = chain(tmp_path, [diffusion(1), diffusion(2), diffusion(3)])
    case["steps"].insert(2, {"matrix": case["steps"][0]["matrix"]})
    run = echelon.run(case).ok()
    assert each(run, "reused_setup") == [False, False, True, False]
    assert each(run, "updated_setup") == [False, False, False, True]
    assert each(run, "result_hash")[2] == each(run, "result_hash")[0]


def test_a_chain_of_updates_resumes_with_the_same_bits(echelon, tmp_path):
    case = chain(tmp_path, map(diffusion, range(4)), solver={"preconditioner": "amg"})
    whole = echelon.run(case).ok()
    expected = each(whole, "result_hash")
    iterations = each(whole, "iterations")
    case["checkpoint"] = {"directory": "saved"}
    assert echelon.run({**case, "stop_after": sum(iterations[:2]) + 3}, ranks=2).code == 75
    resumed = echelon.run(case, ranks=3).ok()
    assert each(resumed, "skipped") == [True, True, None, None]
    assert each(resumed, "resumed_from")[2] == 3
    assert each(resumed, "result_hash") == expected


@pytest.mark.parametrize("settings", [{}, {"reorder": "rcm"}, {"partition": "wavefront"}])
def test_the_preconditioner_comes_from_another_matrix(echelon, tmp_path, settings):
    matrix = diffusion(1)
    diagonal = write_matrix(tmp_path / "d.h5", scipy.sparse.diags(matrix.diagonal()))
    case = {
        "operation": "solve",
        "matrix": write_matrix(tmp_path / "a.h5", matrix),
        "rhs": write_vectors(tmp_path / "b.h5", matrix @ pattern(SIDE**2)),
        **settings,
    }

    def iterations(preconditioner):
        solver = {"method": "cg", "rtol": 1e-10, "preconditioner": preconditioner}
        run = echelon.run({**case, "solver": solver}, ranks=2).ok()
        assert_allclose(run.result, pattern(SIDE**2), atol=1e-7)
        return run.step["iterations"]

    # IC(0) of the diagonal is Jacobi.
    assert abs(iterations({"type": "ic0", "matrix": diagonal}) - iterations("jacobi")) <= 1


def test_a_preconditioners_matrix_of_another_size_is_refused(echelon, tmp_path):
    case = {
        "operation": "solve",
        "matrix": [[2, 1], [1, 2]],
        "rhs": "ones",
        "solver": {"preconditioner": {"type": "jacobi", "matrix": [[1]]}},
    }
    echelon.run(case).fails(2, "the preconditioner's matrix is 1 x 1")
    echelon("check", "case.yaml").fails(2, "the preconditioner's matrix is 1 x 1")
