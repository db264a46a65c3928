"""The direct solver as a method and as a preconditioner, and when `auto` takes it."""

import re
import subprocess

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from answers import bits, dirichlet, error, grid_edges, laplacian, neumann, refined_lu, system
from support import BINARY, pattern, write_case, write_matrix


def saddle_point(side):
    ties = sp.eye(side * side // 3, side * side) - sp.eye(side * side // 3, side * side, 2 * side)
    return sp.bmat([[dirichlet(side), ties.T], [ties, None]], "csr")


KINDS = {
    "definite": lambda: dirichlet(24),
    "indefinite": lambda: saddle_point(18),
    "general": lambda: dirichlet(24, 0.7)[np.random.default_rng(1).permutation(576)],
    "complex symmetric": lambda: dirichlet(24) - (1 - 0.1j) * sp.identity(576),
}


def free_beam(nodes):
    """Its null space is the straight lines, and rounding has moved its entries."""
    bending = sp.diags([1, -2, 1], [0, 1, 2], shape=(nodes - 2, nodes))
    a = bending.T @ sp.diags(pattern(nodes - 2) / 3) @ bending
    return sp.csr_matrix(a + a.T)


def grid(size, **solver):
    matrix = {"generate": "diffusion7", "size": size}
    return {"matrix": matrix, "operation": "solve", "rhs": "manufactured", "solver": solver}


@pytest.mark.parametrize("kind", KINDS)
def test_two_solves_give_the_answer_with_the_same_bits_everywhere(
    echelon, emulated, tmp_path, kind
):
    a = KINDS[kind]()
    answer = np.column_stack([pattern(a.shape[0]), np.cos(np.arange(a.shape[0]))])
    case = system(tmp_path, a, a @ answer, method="direct")
    run = echelon.run(case).ok()
    assert error(run.result, answer) <= 1e-13
    assert (run.step["method"], run.step["iterations"]) == ("direct", 2)
    expected = bits(run), run.step["factor"]
    for program, keys in [
        (echelon, {"ranks": 3}),
        (echelon, {"ranks": 8}),
        (echelon, {"env": {"ECHELON_SIMD": "scalar"}}),
        (emulated, {"ranks": 2}),
    ]:
        run = program.run({**case, "backend": "cuda"} if program is emulated else case, **keys).ok()
        assert (bits(run), run.step["factor"]) == expected
    case["checkpoint"] = {"directory": "saved"}
    assert echelon.run({**case, "stop_after": 1}, ranks=2).code == 75
    run = echelon.run(case).ok()
    assert (bits(run), run.step["resumed_from"]) == (expected[0], 1)


def test_a_tolerance_alone_takes_one_solve(echelon):
    run = echelon.run(grid(8, method="direct", rtol=1e-10)).ok()
    assert run.step["iterations"] == 1
    assert error(run.result, pattern(512)) <= 1e-12


def test_the_factor_is_foreseen_and_reported(echelon, tmp_path):
    random = np.random.default_rng(1)
    half = random.standard_normal((40, 40))
    a = half + half.T
    case = system(tmp_path, a, pattern(40), method="direct")
    run = echelon.run(case).ok()
    factor = run.step["factor"]
    eigenvalues = np.linalg.eigvalsh(a)
    assert factor["inertia"] == [sum(eigenvalues > 0), sum(eigenvalues < 0), 0]
    assert factor["nonzeros"] == 40 * 41 // 2
    assert factor["flops"] == pytest.approx(40**3 / 3, rel=0.1)
    words = f"820 nonzeros, {factor['flops']:.2g} flops"
    assert f"factor     {words}, {factor['ordering']} ordering" in run.stdout
    assert f"factor     {words}" in echelon("check", "case.yaml").ok().stdout
    echelon("report", "case.report.json", "-o", "page.html").ok()
    assert words in (tmp_path / "page.html").read_text()
    run = echelon.run(system(tmp_path, half, pattern(40), method="direct")).ok()
    assert run.step["factor"]["nonzeros"] == 40 * 40
    assert "inertia" not in run.step["factor"]


@pytest.mark.parametrize("method", ["auto", "cg", "minres", "gmres", "bicgstab", "direct"])
def test_a_single_precision_factor_preconditions_any_method(echelon, tmp_path, method):
    a = -dirichlet(20) / 3
    case = system(tmp_path, a, a @ pattern(400), method=method, preconditioner="direct")
    run = echelon.run(case, ranks=2).ok()
    assert error(run.result, pattern(400)) <= 1e-9
    assert "single precision" in run.step["settings"]
    assert run.step["iterations"] <= 5
    assert 1e-10 < run.step["residual_history"][1] < 1e-4 or method == "bicgstab"


def test_double_precision_takes_over_from_a_factor_that_is_too_coarse(echelon, tmp_path):
    q = np.linalg.qr(np.random.default_rng(1).standard_normal((150, 150)))[0]
    a = q @ np.diag(np.logspace(0, -13, 150)) @ q.T
    case = system(tmp_path, a, q[:, -1], method="direct", preconditioner="direct", accuracy=1e-5)
    run = echelon.run(case).ok()
    assert "moves to fgmres(30) with direct (single precision)" in run.stdout
    assert run.step["settings"] == "direct"
    assert error(run.result, refined_lu(a, q[:, -1])) <= 1e-5


def test_the_factor_of_another_matrix(echelon, tmp_path):
    a = dirichlet(20, 0.05)
    other = {"type": "direct", "matrix": write_matrix(tmp_path / "p.h5", dirichlet(20))}
    run = echelon.run(system(tmp_path, a, a @ pattern(400), preconditioner=other), ranks=2).ok()
    assert error(run.result, pattern(400)) <= 1e-7
    assert run.step["factor"]["inertia"] == [400, 0, 0]
    assert 2 < run.step["iterations"] < 25


def test_the_method_takes_no_other_preconditioner(echelon):
    case = grid(4, method="direct", preconditioner="ic0")
    echelon.run(case).fails(2, "`auto` or `direct`", "its own factor")


@pytest.mark.parametrize("method", ["auto", "direct"])
def test_an_update_has_the_bits_of_a_fresh_factor(echelon, tmp_path, method):
    matrices = [dirichlet(20), dirichlet(20) - sp.identity(400), dirichlet(20, 0.4)]
    step = {"operation": "solve", "rhs": "manufactured", "solver": {"method": method}}
    steps = [
        {**step, "matrix": write_matrix(tmp_path / f"{k}.h5", a)} for k, a in enumerate(matrices)
    ]
    chain = echelon.run({"steps": steps}, ranks=2).ok().report["steps"]
    for alone, updated in zip(steps[1:], chain[1:], strict=True):
        run = echelon.run(alone).ok()
        assert error(run.result, pattern(400)) <= 1e-12
        assert updated["updated_setup"]
        assert (updated["method"], updated["result_hash"]) == ("direct", run.step["result_hash"])


@pytest.mark.parametrize("row_scale", [1, -7j], ids=["symmetric", "general"])
def test_null_pivots_show_a_singular_matrix(echelon, tmp_path, row_scale):
    a = sp.diags(np.where(np.arange(30) % 2, 1, row_scale)) @ free_beam(30)
    b = a @ pattern(30)
    run = echelon.run(system(tmp_path, a, b), ranks=2).ok()
    assert run.step["singular"]
    assert run.step["factor"]["null_pivots"] == 2
    assert "the matrix is singular" in run.stdout
    assert np.linalg.norm(b - a @ run.result) <= 1e-12 * np.linalg.norm(b)

    # A torque, which sums to zero as a balanced load does.
    b[[0, -2]] += [1e-4, -1e-4]
    run = echelon.run(system(tmp_path, a, b), ranks=2).fails(3, "inconsistent", "nullspace")
    assert run.step["reason"] == "inconsistent"
    assert run.step["iterations"] <= 4


def test_none_looks_for_no_null_pivots(echelon, tmp_path):
    case = system(tmp_path, neumann(8), neumann(8) @ pattern(64), method="direct", rtol=1e-8)
    run = echelon.run({**case, "nullspace": "none"}).ok()
    assert not run.step["singular"]
    assert np.ptp(run.result - pattern(64)) <= 1e-9


def test_a_true_pivot_near_rounding_is_not_taken_for_null(echelon, tmp_path):
    """The last pivot of a stiff region that floats is 1e-13 of its diagonal."""
    edges = grid_edges(160)
    row, column = np.divmod(np.arange(160**2), 160)
    inside = (abs(row - 70) < 4) & (abs(column - 90) < 4)
    a = laplacian(160**2, edges, np.where(inside[edges].all(axis=1), 2.0**45, 1))
    a += sp.diags(1.0 * (column == 0))
    run = echelon.run(system(tmp_path, a, a @ np.ones(160**2), method="direct")).ok()
    assert not run.step["singular"]
    assert error(run.result, np.ones(160**2)) <= 1e-6


def limited(folder, kibibytes):
    command = ["sh", "-c", f'ulimit -v {kibibytes}; exec "$0" run case.yaml', BINARY]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)


def test_a_factor_that_cannot_fit_is_refused_before_the_work(tmp_path):
    write_case(tmp_path / "case.yaml", grid(66, method="direct"))
    run = limited(tmp_path, 1_000_000)
    assert run.returncode == 5, run.stderr
    assert "does not fit in memory" in run.stderr
    assert 2 <= int(re.search(r"run it on (\d+) ranks", run.stderr)[1]) <= 16


def test_auto_weighs_the_factor_against_iterating(echelon, tmp_path):
    def choice(case):
        write_case(tmp_path / "case.yaml", case)
        return re.search(r"solver +(\w+)", echelon("check", "case.yaml").ok().stdout)[1]

    assert choice(system(tmp_path, dirichlet(100), np.ones(10_000))) == "direct"
    assert choice(system(tmp_path, dirichlet(200), np.ones(40_000))) == "cg"
    assert choice(system(tmp_path, dirichlet(200), np.ones((40_000, 32)))) == "direct"
    assert choice(grid(32)) == "cg"
    assert choice({**grid(32), "rhs": {"random": 1, "columns": 256}}) == "direct"
    mass = dirichlet(200) + 4 * sp.identity(40_000)
    assert choice(system(tmp_path, mass, np.ones(40_000))) == "cg"


def test_auto_ends_on_the_factor_where_iterating_fails(echelon, tmp_path):
    a = dirichlet(30) - 2.1 * sp.identity(900)
    case = system(tmp_path, a, a @ pattern(900), method="gmres", restart=5)
    run = echelon.run(case).ok()
    assert run.step["settings"] == "gmres(5) with direct"
    assert error(run.result, pattern(900)) <= 1e-9


@pytest.mark.parametrize(
    "name", ["bloweya", "compflow6k", "cont201_kkt", "juba40k_1i", "microgrid1000", "sag3"]
)
def test_a_real_system_is_right_with_no_settings(echelon, data, name):
    file = data / "systems" / f"{name}.h5"
    case = {"matrix": file, "operation": "solve", "rhs": {"file": file, "path": "b"}}
    run = echelon.run(case, ranks=2).ok()
    with h5py.File(file) as stored:
        assert error(run.result, stored["reference"][...]) <= 1e-6
    assert not run.step["singular"]
