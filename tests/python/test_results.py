"""Answers, their bits, reports, and what is raised in their place."""

import copy
import gc
import os
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from saddle_points import Flow
from support import BINARY, Echelon, write_matrix, write_vectors
from systems import AMG, assert_close, assert_same_bits, grid, line, run_python, uniform

import echelon

A = grid(30)
N = 900
B = uniform(N)
LOWER = scipy.sparse.tril(A, format="csr")
FLOATING = A - scipy.sparse.diags(A @ np.ones(N))
MODES = np.column_stack([np.ones(N), np.arange(N) % 30])
FLOW = Flow(cells=10)
STOKES = FLOW.system(FLOW.strain())
BLOCKS = {
    "fields": FLOW.fields(),
    "first": {"coordinates": FLOW.points},
    "second": {"matrix": FLOW.pressure_mass()},
}
FUNCTIONS = {"solve": echelon.solve, "trisolve": echelon.solve_triangular, "spmv": echelon.multiply}


def preconditioned(name, **keys):
    return {"solver": {"preconditioner": {"type": name, **keys}}}


CASES = {
    "defaults": ("solve", A, B, {}),
    "columns": ("solve", A + 0.3 * LOWER, uniform(N, 5), {}),
    "single": ("solve", A, B, {"precision": "single"}),
    "complex b": ("solve", A, B + 1j * B[::-1], {}),
    "complex A": ("solve", A + 1j * LOWER, B, {"transpose": "conjugate"}),
    "guess": ("solve", A, B, {"initial_guess": B[::-1], "solver": AMG}),
    "null space": ("solve", FLOATING, B, {"nullspace": np.ones(N)}),
    "modes": ("solve", A, B, preconditioned("amg", near_nullspace=MODES)),
    "other matrix": ("solve", A, B, preconditioned("ic0", matrix=line(N))),
    "blocks": ("solve", STOKES, uniform(STOKES.shape[0]), preconditioned("schur", **BLOCKS)),
    "triangle": ("trisolve", LOWER / 8, uniform(N, 2), {"unit_diagonal": True}),
    "product": ("spmv", A[:700], uniform(N, 2), {}),
    "transposed product": ("spmv", A[:700], B[:700], {"transpose": True}),
}


def as_files(value, file):
    if isinstance(value, dict):
        return {key: as_files(item, file.with_stem(key)) for key, item in value.items()}
    if scipy.sparse.issparse(value):
        return write_matrix(file, value)
    return write_vectors(file, value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("name", CASES)
def test_a_result_has_the_bits_of_the_program(name, tmp_path, capfd):
    operation, matrix, b, options = CASES[name]
    case = {"operation": operation, "vector" if operation == "spmv" else "rhs": b, **options}
    case = as_files(case, tmp_path / "input.h5")
    case["matrix"] = write_matrix(tmp_path / "A.h5", matrix)
    expected = Echelon(tmp_path).run(case).ok().result
    assert_same_bits(FUNCTIONS[operation](matrix, b, **options), expected)
    assert capfd.readouterr() == ("", "")


def test_only_a_solver_prepares_for_updates(monkeypatch):
    library, asked = echelon._library.library, []
    set_up = library.echelon_set_up
    monkeypatch.setattr(library, "echelon_set_up", lambda *a: asked.append(a[2:]) or set_up(*a))
    echelon.solve(A, MODES)
    echelon.Solver(A, columns=3)
    assert asked == [(2, 1), (3, 0)]  # the columns, and ECHELON_NO_UPDATES


def test_a_triangular_solve_agrees_with_lapack():
    dense = (A / 8).toarray()
    expected = scipy.linalg.solve_triangular(dense, B, unit_diagonal=True, trans="T")
    options = {"triangle": "upper", "extract": True, "unit_diagonal": True, "transpose": True}
    assert_close(echelon.solve_triangular(dense, B, **options), expected, 1e-14)
    with echelon.Solver(dense, operation="trisolve", **options) as solver:
        assert_close(solver.solve(B), expected, 1e-14)


def test_near_null_vectors_need_no_type():
    options = {"preconditioner": {"near_nullspace": MODES}}
    assert_close(echelon.solve(A, A @ B, solver=options), B)


def test_an_update_takes_a_new_schur_complement():
    x, mass = uniform(STOKES.shape[0]), FLOW.pressure_mass()
    rough = scipy.sparse.diags(10 ** uniform(FLOW.pressures))
    with echelon.Solver(STOKES, **preconditioned("schur", second={"matrix": rough})) as solver:
        solver.solve(STOKES @ x)
        before = solver.report["iterations"]
        solver.update(STOKES, second_matrix=mass)
        assert_close(solver.solve(STOKES @ x), x)
        assert solver.report["updated_setup"] and solver.report["iterations"] < before


def test_updates_take_the_new_values():
    heavier = A + scipy.sparse.diags(B**2)
    with echelon.Solver(A, solver=AMG) as solver:
        assert solver.report["rows"] == N
        assert_close(solver.solve(A @ B), B)
        solver.update(heavier, keep_preconditioner=True)
        assert_close(solver.solve(heavier @ B), B)
        with_the_old_preconditioner = solver.report["iterations"]
        solver.update(heavier.tocoo())
        assert_close(solver.solve(heavier @ B), B)
        assert solver.report["iterations"] < with_the_old_preconditioner
        assert solver.report["seconds"]["setup"] > 0
        for wrong, phrase in [(LOWER, "pattern"), (grid(5), "25|pattern"), (1j * A, "complex")]:
            with pytest.raises(ValueError, match=phrase):
                solver.update(wrong)
        assert_close(solver.solve(heavier @ B), B)


def test_an_update_may_bring_the_preconditioners_matrix():
    matrix = line(N) + scipy.sparse.diags(B**2)
    with echelon.Solver(
        line(N), solver={"preconditioner": {"type": "ic0", "matrix": line(N)}}
    ) as s:
        s.update(matrix)
        s.solve(B)
        assert s.report["iterations"] > 20
        s.update(matrix, preconditioner_matrix=matrix)  # whose IC(0) is exact
        assert_close(s.solve(matrix @ B), B)
        assert s.report["iterations"] <= 3


def test_a_solve_that_falls_short_carries_its_iterate():
    options = {"method": "cg", "preconditioner": "none", "max_iterations": 20}
    with pytest.raises(echelon.NotConverged, match="20") as caught:
        echelon.solve(A, B, solver=options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == str(caught.value)
    assert (error.report["reason"], error.report["iterations"]) == ("limit", 20)
    residual = np.linalg.norm(B - A @ error.x) / np.linalg.norm(B)
    assert error.report["relative_residual"] == pytest.approx(residual)
    assert residual < 0.5


def test_each_failure_has_its_exception(monkeypatch):
    with pytest.raises(echelon.NumericalError):
        echelon.multiply([[1e300]], [1e300])
    with pytest.raises(echelon.ValidationError):
        echelon.solve_triangular(LOWER / 3, B, validate={"tolerance": 1e-30})
    monkeypatch.setenv("ECHELON_CUDA_PLUGIN", "/absent/plugin.so")
    with pytest.raises(echelon.MachineError, match="plugin"):
        echelon.solve(A, B, backend="cuda")


def test_a_warning_of_the_library_points_at_the_caller(capfd):
    islands = scipy.sparse.kron(scipy.sparse.eye(70_000), [[1, -1], [-1, 1]], format="csr")
    with pytest.warns(echelon.SolverWarning, match="such sets") as caught:
        echelon.solve(islands, islands @ uniform(140_000))
    assert [warning.filename for warning in caught] == [__file__]
    assert capfd.readouterr() == ("", "")


def test_a_closed_solver_keeps_only_its_report():
    with echelon.Solver(A) as solver:
        solver.solve(B)
        with pytest.raises(TypeError, match="copied"):
            copy.copy(solver)
    solver.close()
    assert solver.report["reason"] == "converged"
    with pytest.raises(ValueError, match="closed"):
        solver.solve(B)


def test_a_lost_solver_is_freed_at_once(monkeypatch):
    library, freed = echelon._library.library, []
    destroy = library.echelon_destroy
    monkeypatch.setattr(library, "echelon_destroy", lambda s: (freed.append(s.value), destroy(s)))
    gc.collect()
    freed.clear()
    solver = echelon.Solver(A)
    solver.solve(B)
    lost = weakref.ref(solver)
    del solver
    assert lost() is None
    assert len(freed) == 1 and freed[0]


def test_without_a_communicator_mpi_is_never_started():
    program = """
import ctypes, sys, echelon
assert echelon.solve([[2.0]], [6.0]).tolist() == [3]
started = ctypes.c_int(1)
echelon._library.library.MPI_Initialized(ctypes.byref(started))
print(started.value, "mpi4py" in sys.modules)
"""
    assert run_python("-c", program) == "0 False\n"


def test_the_emulated_gpu_gives_the_same_bits():
    file = Path(BINARY).parents[1] / "tests" / "emulated_gpu" / "environment"
    if not file.is_file():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the emulated GPU was not built")
    program = """
import echelon, systems
for backend in ("cpu", "cuda"):
    with echelon.Solver(systems.grid(8), backend=backend) as solver:
        print(solver.solve(systems.uniform(64)).tobytes().hex(), solver.report["backend"])
"""
    env = dict(line.split("=", 1) for line in file.read_text().splitlines())
    bits, first, other_bits, second = run_python("-c", program, env=env).split()
    assert (first, second, other_bits) == ("cpu", "cuda", bits)
