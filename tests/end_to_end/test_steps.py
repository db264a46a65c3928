"""Several operations in one run."""

import h5py
import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import pattern, write_matrix, write_vectors

T = [[4, -1, 0], [-1, 4, -1], [0, -1, 4]]
PRODUCT = {"matrix": T, "operation": "spmv", "vector": [1, 2, 3]}


def datasets(run):
    found = {}
    with h5py.File(run.result_file) as file:
        file.visititems(
            lambda path, item: (
                found.update({path: item[...]}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return found


def each(run, key):
    return [step.get(key) for step in run.report["steps"]]


def permutation(order):
    return scipy.sparse.identity(len(order), format="csr")[order]


@pytest.mark.parametrize("field", [1, 1 + 0.5j])
def test_a_users_own_factors_in_turn(echelon, tmp_path, field):
    n = 400
    matrix = scipy.sparse.random(n, n, 0.01, random_state=1) * field + permutation(np.arange(n) - 7)
    lu = scipy.sparse.linalg.splu(matrix.tocsc())
    b = np.random.default_rng(2).uniform(-1, 1, (n, 2))
    case = {
        "operation": "trisolve",
        "rhs": "previous",
        "vector": "previous",
        "steps": [
            {
                "operation": "spmv",
                "matrix": write_matrix(tmp_path / "rows.h5", permutation(lu.perm_r).T),
                "vector": write_vectors(tmp_path / "b.h5", b),
            },
            {"name": "forward", "matrix": write_matrix(tmp_path / "l.h5", lu.L)},
            {"matrix": write_matrix(tmp_path / "u.h5", lu.U)},
            {
                "operation": "spmv",
                "matrix": write_matrix(tmp_path / "columns.h5", permutation(lu.perm_c)),
            },
        ],
    }
    run = echelon.run(case, ranks=3).ok()
    found = datasets(run)
    assert set(found) == {"result", "steps/forward/result"}
    expected = lu.solve(b * field / field)
    assert_allclose(found["result"], expected, atol=1e-10 * abs(expected).max())
    assert_allclose(lu.L @ found["steps/forward/result"], b[np.argsort(lu.perm_r)], atol=1e-11)
    assert each(run, "name") == [None, "forward", None, None]
    assert each(run, "triangle") == [None, "lower", "upper", None]
    assert each(run, "complex") == [False] + [field != 1] * 3
    assert all(validation["passed"] for validation in each(run, "validation"))
    hashes = each(run, "result_hash")
    assert each(echelon.run(case).ok(), "result_hash") == hashes


@pytest.mark.parametrize("precision", ["double", "single"])
def test_reuse_changes_no_bit(echelon, tmp_path, precision):
    echelon("generate", "diffusion7", "--size", 7, "a.h5").ok()
    (tmp_path / "link.h5").symlink_to("a.h5")
    z = write_vectors(tmp_path / "z.h5", pattern(343) * (1 - 2j))
    solve = {"operation": "solve", "solver": {"method": "cg", "preconditioner": "ic0"}}
    lower = {"operation": "trisolve", "triangle": "lower", "extract": True}
    steps_and_reuse = [
        ({**solve, "rhs": "ones"}, False),
        ({**lower, "rhs": "ones"}, False),
        ({**solve, "rhs": "manufactured", "matrix": "link.h5", "repeat": 2}, True),
        ({**lower, "rhs": "pattern", "transpose": True}, False),
        ({**lower, "rhs": "pattern", "unit_diagonal": True}, False),
        ({**lower, "rhs": z}, False),
        ({**lower, "rhs": {"random": 1, "columns": 2}}, False),
        ({**lower, "rhs": "manufactured"}, True),
        ({**lower, "rhs": "pattern"}, True),
        ({**solve, "rhs": "ones", "solver": {"method": "cg", "preconditioner": "jacobi"}}, False),
    ]
    top = {"matrix": "a.h5", "precision": precision}
    steps = [step for step, _ in steps_and_reuse]
    run = echelon.run({**top, "steps": steps}, ranks=2).ok()
    assert each(run, "reused_matrix") == [False] + [True] * (len(steps) - 1)
    assert each(run, "reused_setup") == [reused for _, reused in steps_and_reuse]
    hashes = each(run, "result_hash")
    for i in (2, 3, 5, 7, 8):
        assert echelon.run({**top, **steps[i]}).ok().step["result_hash"] == hashes[i]


def test_what_no_later_step_needs_is_freed(echelon):
    def peak(count):
        steps = [{"matrix": {"generate": "diffusion27", "size": 44 - i}} for i in range(count)]
        case = {"operation": "spmv", "vector": "ones", "validate": False, "steps": steps}
        run = echelon.run(case).ok()
        return run.report["peak_memory_bytes"][0], run.step["nonzeros"]

    alone, nonzeros = peak(1)
    assert peak(4)[0] < alone + 8 * nonzeros


def test_rectangular_steps_and_a_previous_guess(echelon, tmp_path):
    wide = np.random.default_rng(3).uniform(-1, 1, (3, 700))
    case = {
        "matrix": write_matrix(tmp_path / "wide.h5", wide),
        "operation": "spmv",
        "steps": [
            {"vector": "pattern"},
            {"name": "x", "operation": "solve", "matrix": T, "rhs": "previous"},
            {"vector": "previous", "transpose": True},
            {"operation": "solve", "matrix": T, "rhs": [2, 4, 10]},
            {"operation": "solve", "matrix": T, "rhs": [2, 4, 10], "initial_guess": "previous"},
        ],
    }
    run = echelon.run(case, ranks=4).ok()
    x = np.linalg.solve(T, wide @ pattern(700))
    assert_allclose(datasets(run)["steps/x/result"], x, rtol=1e-7)
    assert each(run, "result_norm")[2] == pytest.approx(np.linalg.norm(wide.T @ x), rel=1e-7)
    assert run.step["iterations"] == 0


def test_solver_keys_are_inherited_one_by_one_and_the_resolved_case_runs(echelon):
    case = {
        "matrix": {"generate": "poisson2d", "size": 12},
        "operation": "solve",
        "rhs": "ones",
        "solver": {"method": "cg", "preconditioner": "none", "rtol": 1e-3},
        "steps": [
            {"name": "null", "solver": {"preconditioner": "jacobi"}},
            {"name": "fine: é #1", "solver": {"rtol": 1e-12}},
            {"name": "third", "operation": "spmv", "vector": "previous"},
        ],
    }
    run = echelon.run(case, "--set", "steps.third.repeat=2", "--set", "steps.0.repeat=3").ok()
    assert each(run, "preconditioner") == ["jacobi", "none", None]
    assert each(run, "repeat") == [3, 1, 2]
    assert 1e-6 < each(run, "relative_residual")[0] <= 1e-3
    assert_allclose(run.result, 1, rtol=1e-10)
    first = datasets(run)
    assert_array_equal(first["steps/third/result"], first["result"])
    with h5py.File(run.result_file) as file:
        resolved = file.attrs["case"]
    again = datasets(echelon.run(resolved).ok())
    assert set(again) == {"result", *(f"steps/{step['name']}/result" for step in case["steps"])}
    for path, values in first.items():
        assert_array_equal(again[path], values)


def test_restart_is_inherited_only_by_methods_that_have_one(echelon):
    case = {
        "matrix": T,
        "operation": "solve",
        "rhs": "ones",
        "solver": {"method": "gmres", "restart": 7},
        "steps": [{"solver": {"method": method}} for method in ("cg", "fgmres")],
    }
    run = echelon.run(case).ok()
    assert each(run, "method") == ["cg", "fgmres"]
    with h5py.File(run.result_file) as file:
        assert file.attrs["case"].count("restart: 7") == 1
    echelon.run(case, "--set", "steps.0.solver.restart=7").fails(2, "does not apply")


@pytest.mark.parametrize(
    ("failing", "code", "phrase", "left"),
    [
        ({"matrix": [[1, 2]], "vector": "previous"}, 2, "`vector: previous` has 3 rows", []),
        ({"operation": "trisolve", "rhs": "ones"}, 2, "not lower triangular", []),
        (
            {"operation": "solve", "rhs": "ones", "solver": {"max_iterations": 0}},
            3,
            "/unconverged",
            ["unconverged"],
        ),
    ],
)
def test_a_failing_step_keeps_the_named_results_before_it(echelon, failing, code, phrase, left):
    steps = [{"name": "first"}, {}, {"name": "bad", **failing}, {"name": "never"}]
    run = echelon.run({**PRODUCT, "steps": steps}, ranks=2).fails(code, "steps[2] (bad)", phrase)
    found = datasets(run)
    assert sorted(found) == ["steps/first/result", *left]
    assert_array_equal(found["steps/first/result"], [2, 4, 10])
    assert each(run, "name") == ["first", None, "bad"]


def test_a_failure_with_nothing_to_keep_writes_no_result(echelon):
    run = echelon.run({**PRODUCT, "steps": [{}, {"vector": [1]}]}).fails(2, "steps[1]")
    assert not run.result_file.exists()


def test_a_later_steps_input_is_not_replaced(echelon, tmp_path):
    write_vectors(tmp_path / "x.h5", [1, 2, 3])
    case = {**PRODUCT, "steps": [{}, {"vector": "x.h5"}], "output": "x.h5"}
    echelon.run(case).fails(2, "would replace")
