"""Every method and preconditioner: right answers, the same bits, and honest failures."""

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from support import pattern, write_matrix, write_vectors

SIDE = 7
N = SIDE * SIDE


def grid(drift=0.0, shift=0.0):
    line = sp.diags([-1 - drift, 2, -1 + drift], [-1, 0, 1], shape=(SIDE, SIDE))
    scale = sp.diags(np.sqrt(pattern(N)))
    return (scale @ (sp.kronsum(line, line) - shift * sp.identity(N)) @ scale).tocsr()


def saddle_point():
    constraints = sp.random(12, N, density=0.1, random_state=1) + sp.eye(12, N)
    return sp.bmat([[grid(), constraints.T], [constraints, None]]).tocsr()


MATRICES = {
    "definite": grid,
    "indefinite": lambda: grid(shift=1.3),
    "nonsymmetric": lambda: grid(drift=0.4),
    "complex": lambda: grid(drift=0.4) + 0.5j * sp.identity(N),
    "shuffled": lambda: grid(drift=0.4)[np.random.default_rng(1).permutation(N)],
}

# With a matrix for the preconditioner, `auto` does not start with a direct factor.
ITERATING = {"preconditioner": {"type": "auto", "matrix": "a.h5"}}

SETTINGS = [
    ("definite", "cg", "none"),
    ("definite", "cg", "chebyshev"),
    ("definite", "cg", {"type": "ic0", "ordering": "multicolor"}),
    ("definite", "minres", "sgs"),
    ("indefinite", "minres", "jacobi"),
    ("nonsymmetric", "gmres", "ilu0"),
    ("nonsymmetric", "fgmres", {"type": "iluk", "ordering": "rcm"}),
    ("complex", "bicgstab", {"type": "ilu0", "ordering": "multicolor", "equilibrate": True}),
    ("shuffled", "gmres", {"type": "ilut", "drop": 0.1, "matching": True, "ordering": "amd"}),
    ("indefinite", "auto", ITERATING["preconditioner"]),
]


def case_for(folder, a, solver, rhs="manufactured"):
    return {
        "matrix": write_matrix(folder / "a.h5", a),
        "operation": "solve",
        "rhs": rhs,
        "solver": solver,
    }


def residual(a, x, b):
    return np.linalg.norm(b - a @ x) / np.linalg.norm(b)


def bits(run):
    return [run.step[key] for key in ("result_hash", "iterations", "residual_history")]


@pytest.mark.parametrize("matrix, method, preconditioner", SETTINGS)
def test_same_bits_on_more_ranks_on_the_gpu_and_across_a_restart(
    echelon, emulated, tmp_path, matrix, method, preconditioner
):
    a = MATRICES[matrix]()
    solver = {"method": method, "preconditioner": preconditioner}
    if "gmres" in method:
        solver["restart"] = 4
    case = case_for(tmp_path, a, solver)
    first = echelon.run(case).ok()
    assert residual(a, first.result, a @ pattern(N)) <= 1e-8
    expected = bits(first)
    assert bits(echelon.run(case, ranks=5).ok()) == expected
    on_gpu = emulated.run({**case, "backend": "cuda"}, ranks=2).ok()
    assert bits(on_gpu) == expected

    case["checkpoint"] = {"directory": "saved"}
    stop_at = expected[1] - 1 if method == "auto" else expected[1] // 2
    assert echelon.run({**case, "stop_after": stop_at}, ranks=2).code == 75
    resumed = echelon.run(case, ranks=3).ok()
    assert resumed.step["resumed_from"] == stop_at
    assert bits(resumed) == expected


@pytest.mark.parametrize("method", ["minres", "gmres", "fgmres", "bicgstab", "auto"])
def test_each_column_gets_the_bits_of_its_own_solve(echelon, tmp_path, method):
    b = np.column_stack([pattern(N), np.zeros(N), 1e-200 * np.eye(N)[0], 1e200 * np.sin(range(N))])
    preconditioner = "auto" if method == "auto" else "jacobi"
    case = case_for(tmp_path, grid(shift=0.5), {"method": method, "preconditioner": preconditioner})
    together = echelon.run({**case, "rhs": write_vectors(tmp_path / "b.h5", b)}).ok().result
    for c in (0, 2, 3):
        alone = echelon.run({**case, "rhs": write_vectors(tmp_path / "b.h5", b[:, c])}).ok().result
        assert np.array_equal(together[:, c], alone)
    assert not together[:, 1].any()


# In exact arithmetic these two have the least residual over the Krylov space.
@pytest.mark.parametrize("matrix, method", [("indefinite", "minres"), ("complex", "gmres")])
def test_residuals_are_the_least_possible(echelon, tmp_path, matrix, method):
    a, b = MATRICES[matrix](), pattern(N)
    solver = {"method": method, "preconditioner": "none"}
    history = echelon.run(case_for(tmp_path, a, solver, "pattern")).ok().step["residual_history"]
    basis = b[:, None]
    for k in range(1, 9):
        basis = np.linalg.qr(basis)[0]
        x = basis @ np.linalg.lstsq(a @ basis, b, rcond=None)[0]
        assert history[k] == pytest.approx(residual(a, x, b), rel=1e-8)
        basis = np.column_stack([basis, a @ basis[:, -1]])


@pytest.mark.parametrize("method", ["cg", "minres", "gmres", "fgmres", "bicgstab"])
def test_exact_convergence_in_the_first_iteration(echelon, tmp_path, method):
    solver = {"method": method, "preconditioner": "none", "rtol": 0}
    run = echelon.run(case_for(tmp_path, 2 * np.eye(4), solver, [4, 0, 0, 0])).ok()
    assert run.step["iterations"] == 1
    assert run.result.tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize("ranks", [1, 3])
def test_zero_pivot(echelon, tmp_path, ranks):
    def run(**solver):
        return echelon.run(case_for(tmp_path, [[0, 2], [3, 1]], solver, [4, 5]), ranks=ranks)

    assert run(method="gmres", preconditioner="none").ok().result == pytest.approx([1, 2])
    assert run().ok().result == pytest.approx([1, 2])
    for preconditioner in ["jacobi", "ilu0", "iluk"]:
        run(method="gmres", preconditioner=preconditioner).fails(3, "zero pivot", "row 0 ")


def test_a_zero_pivot_is_named_in_the_users_numbering(echelon, tmp_path):
    a = sp.block_diag([grid(), [[0.0]], grid()])
    solver = {"preconditioner": {"type": "sgs", "ordering": "multicolor"}}
    echelon.run(case_for(tmp_path, a, solver), ranks=2).fails(3, "zero pivot", f"row {N} ")


@pytest.mark.parametrize("ranks", [1, 3])
def test_no_success_is_claimed_at_the_limit(echelon, tmp_path, ranks):
    solver = {"method": "gmres", "preconditioner": "none", "restart": 2, "max_iterations": 3}
    case = case_for(tmp_path, np.roll(np.eye(4), 1, axis=0), solver, [1, 0, 0, 0])
    run = echelon.run(case, ranks=ranks).fails(3, "iteration limit")
    assert (run.step["iterations"], run.step["relative_residual"]) == (3, 1)


def test_an_inconsistent_system_fails_and_keeps_its_best_iterate(echelon, tmp_path):
    a = sp.block_diag([grid(drift=0.4), [[1, 1], [1, 1]]]).tocsr()
    b = np.append(np.ones(N), [1, -1])
    run = echelon.run(case_for(tmp_path, a, {}, b)).fails(3, "inconsistent")
    with h5py.File(run.result_file) as file:
        assert "result" not in file
        found = residual(a, file["unconverged"][...], b)
    assert found == pytest.approx(run.step["relative_residual"], rel=1e-3)
    assert np.sqrt(2) / np.linalg.norm(b) * 0.999 <= found <= 1


@pytest.mark.parametrize(
    "make, reason, method",
    [
        (grid, "symmetric with a positive diagonal", "cg"),
        (lambda: -grid(), "symmetric with a negative diagonal", "cg"),
        (MATRICES["nonsymmetric"], "not symmetric, and its diagonal is strong", "bicgstab"),
        (MATRICES["shuffled"], "zero or weak", "fgmres"),
        (saddle_point, "symmetric but indefinite", "fgmres"),
        (MATRICES["indefinite"], "auto gives up cg with ic0", "fgmres"),
    ],
)
def test_auto_says_what_it_chose_and_why(echelon, tmp_path, make, reason, method):
    a = make()
    for solver, chosen in [({}, "direct"), (ITERATING, method)]:
        run = echelon.run(case_for(tmp_path, a, solver)).ok()
        assert run.step["method"] == chosen
        assert residual(a, run.result, a @ pattern(a.shape[0])) <= 1e-8
    assert reason in run.stdout


def test_a_repeat_starts_from_the_first_stage_again(echelon, tmp_path):
    case = case_for(tmp_path, MATRICES["indefinite"](), ITERATING)
    once = bits(echelon.run(case).ok())
    assert bits(echelon.run({**case, "repeat": 2}).ok()) == once


@pytest.mark.parametrize("kind", ["ic0", "ilut"])
def test_scope_rank_gives_up_the_same_bits_and_says_so(echelon, tmp_path, kind):
    case = case_for(tmp_path, grid(), {"preconditioner": {"type": kind, "scope": "rank"}})
    on_one = echelon.run(case).ok().step["iterations"]
    run = echelon.run(case, ranks=4).ok()
    assert run.step["iterations"] > on_one
    assert run.report["reproducible"] is False


@pytest.mark.parametrize(
    "solver, phrase",
    [
        ({"method": "cg", "restart": 5}, "does not apply to `method: cg`"),
        ({"preconditioner": {"type": "ic0", "drop": 0.1}}, "it takes scope, ordering or matrix"),
        ({"preconditioner": {"type": "iluk", "fill": 1.5}}, "fill"),
        ({"preconditioner": {"type": "ilut", "dorp": 0.1}}, "did you mean `drop`"),
    ],
)
def test_options_that_do_not_fit_are_refused(echelon, tmp_path, solver, phrase):
    echelon.run(case_for(tmp_path, grid(), solver)).fails(2, phrase)


def test_auto_returns_to_a_method_that_was_slow_but_sure(echelon, tmp_path):
    a = sp.diags([-1, 2, -1], [-1, 0, 1], shape=(2000, 2000))
    run = echelon.run(case_for(tmp_path, a, {"preconditioner": "jacobi"}, "ones")).ok()
    assert run.step["method"] == "cg"
    assert residual(a, run.result, np.ones(2000)) <= 1e-8


@pytest.mark.parametrize("precision, size", [("double", 1e200), ("single", 1e21)])
def test_an_answer_that_underflows_is_no_success(echelon, tmp_path, precision, size):
    case = case_for(tmp_path, [[3 * size, size], [size, 2 * size]], {}, [0.1 / size] * 2)
    echelon.run({**case, "precision": precision, "validate": False}, ranks=2).fails(3, "underflows")


def test_the_matchings_scaling_stays_in_range(echelon, tmp_path):
    a = sp.block_diag([sp.diags([1, -2], [0, 1], shape=(400, 400))])
    solver = {"method": "fgmres", "preconditioner": {"type": "ilu0", "matching": True}}
    case = {**case_for(tmp_path, a, solver, np.eye(400)[0]), "precision": "single"}
    assert echelon.run(case).ok().result == pytest.approx(np.eye(400)[0])
