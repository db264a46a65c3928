"""Real matrices from the SuiteSparse collection."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from support import manifest, pattern

MATRICES = manifest("matrices")
REAL_SPD = [row for row in MATRICES if row["spd"] == "yes" and row["field"] != "complex"]


def name(row):
    return row["file"].split("/")[1].split(".")[0]


def same_everywhere(echelon, case):
    """The result, once it has validated with one hash on each rank count and with plain loops."""
    hashes = set()
    for ranks, simd in [(1, "auto"), (2, "auto"), (3, "auto"), (5, "auto"), (1, "scalar")]:
        run = echelon.run(case, ranks=ranks, env={"ECHELON_SIMD": simd}).ok()
        assert run.step["validation"]["passed"]
        hashes.add((run.step["result_hash"], run.step.get("iterations")))
    assert len(hashes) == 1
    return run.result


@pytest.mark.parametrize("row", MATRICES, ids=name)
def test_norm_of_the_product(echelon, data, row):
    echelon("convert", data / row["file"], "a.h5").ok()
    run = echelon.run({"matrix": "a.h5", "operation": "spmv", "vector": "pattern"}, ranks=2).ok()
    for key in ("rows", "columns", "nonzeros"):
        assert run.step[key] == int(row[key])
    expected = pytest.approx(float(row["norm_Ax"]), rel=0, abs=1e-12 * float(row["norm_absA_x"]))
    assert run.step["result_norm"] == expected
    assert np.linalg.norm(run.result) == expected


@pytest.mark.parametrize("row", REAL_SPD, ids=name)
def test_solves_have_the_same_bits_everywhere(echelon, data, row):
    echelon("convert", data / row["file"], "a.h5").ok()
    matrix = scipy.io.mmread(data / row["file"]).tocsr()
    known = pattern(matrix.shape[0])
    case = {"matrix": "a.h5", "rhs": "manufactured"}

    solver = {"method": "cg", "preconditioner": "ic0", "rtol": 1e-8}
    if name(row) == "ex15":
        solver["rtol"] = 1e-5  # with its rows weighted, 1e-8 is beyond IC(0)
    x = same_everywhere(echelon, {**case, "operation": "solve", "solver": solver})
    assert np.linalg.norm(matrix @ (known - x)) <= solver["rtol"] * np.linalg.norm(matrix @ known)

    for side, part in [("lower", scipy.sparse.tril(matrix)), ("upper", scipy.sparse.triu(matrix))]:
        keys = {"operation": "trisolve", "triangle": side, "extract": True}
        x = same_everywhere(echelon, {**case, **keys})
        assert np.all(abs(part @ (known - x)) <= 1e-13 * (abs(part) @ abs(x)))


def solved_residual(echelon, data, name, ranks=1, **solver):
    """The run, and the residual that SciPy finds for its result."""
    file = data / "matrices" / f"{name}.mtx.gz"
    case = {"matrix": file, "operation": "solve", "rhs": "manufactured", "solver": solver}
    run = echelon.run(case, ranks=ranks).ok()
    matrix = scipy.io.mmread(file).tocsr()
    b = matrix @ pattern(matrix.shape[0])
    return run, np.linalg.norm(b - matrix @ run.result) / np.linalg.norm(b)


# One of each kind. benchmarks/no_tuning.py runs them all.
@pytest.mark.parametrize(
    "name", ["west0479", "bayer10", "GT01R", "plsk1919", "mhd1280b", "young1c", "qc324"]
)
def test_solved_with_no_settings(echelon, data, name):
    assert solved_residual(echelon, data, name, ranks=2)[1] <= 1e-8


# From PETSc 3.18 with -pc_type ilu -ksp_pc_side right -ksp_rtol 1e-8.
@pytest.mark.parametrize(
    "name, counts", [("orsirr_1", (39, 23)), ("add32", (40, 25)), ("sherman2", (13, 8))]
)
def test_ilu0_takes_as_many_iterations_as_in_petsc(echelon, data, name, counts):
    for method, count in zip(["gmres", "bicgstab"], counts, strict=True):
        solver = {"method": method, "preconditioner": "ilu0", "rtol": 1e-8}
        run, residual = solved_residual(echelon, data, name, **solver)
        assert residual <= 1e-8
        # PETSc does not go on until the weighted residual is as small.
        reached = np.argmax(np.array(run.step["residual_history"]) <= 1e-8)
        assert reached == pytest.approx(count, rel=0.1)
