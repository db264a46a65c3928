"""A solve is judged by its error: boundary conditions, units, slow modes and rounding."""

import re
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
from answers import (
    assert_goes_on_from,
    bits,
    dirichlet,
    error,
    exact_residual,
    grid_edges,
    laplacian,
    refined_lu,
    system,
    unconverged,
)
from support import pattern

METHODS = ["cg", "minres", "gmres", "fgmres", "bicgstab"]


def assert_right(run, answer, accuracy=1e-6):
    """The estimate may understate the error tenfold, down to what the reference can tell."""
    found = error(run.ok().result, answer)
    assert found <= accuracy
    assert found <= max(10 * run.step["estimated_error"], 1e-3 * accuracy)


def penalty_system(penalty):
    a = laplacian(5, [(0, 1), (1, 2), (1, 3), (2, 4), (3, 4)]).toarray()
    a[0, 0] = penalty
    return a, np.array([penalty - 1, 0, 0, 0, 0])


@pytest.mark.parametrize("penalty", [1e9, 1e30, 1e200])
@pytest.mark.parametrize("solver", [{}, {"rtol": 1e-6}, {"atol": 1e-10}], ids=str)
def test_a_boundary_value_by_penalty(echelon, tmp_path, penalty, solver):
    run = echelon.run(system(tmp_path, *penalty_system(penalty), **solver), ranks=2).ok()
    assert error(run.result, np.ones(5)) <= 1e-5
    assert run.step["validation"]["weighted_residual"] <= 4e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("precision, rtol", [("double", 1e-8), ("single", 1e-5)])
def test_every_method_sees_past_a_penalty(echelon, tmp_path, method, precision, rtol):
    fixed = np.arange(144) % 12 == 0
    a = laplacian(144, grid_edges(12)) + sp.diags(1e30 * fixed)
    case = system(tmp_path, a, 1e30 * fixed, method=method, preconditioner="jacobi", rtol=rtol)
    run = echelon.run({**case, "precision": precision}).ok()
    assert error(run.result, np.ones(144)) <= 100 * rtol


def test_identity_rows_beside_tiny_coefficients(echelon, tmp_path):
    edges = [(0, 1), (1, 2), (1, 3), (2, 4), (2, 5), (3, 4), (4, 6), (5, 6)]
    a = 1e-12 * laplacian(7, edges).toarray()
    a[0] = np.eye(7)[0]
    assert_right(echelon.run(system(tmp_path, a, np.eye(7)[0])), np.ones(7))


def test_identity_rows_beside_huge_coefficients(echelon, tmp_path):
    run = echelon.run(system(tmp_path, [[1, 0], [-1e11, 3e11]], [0.7, 0])).ok()
    assert run.result == pytest.approx([0.7, 0.7 / 3], rel=1e-15)


def test_fields_in_different_units(echelon, tmp_path, problems):
    a, b, extras = problems.cavity(16, viscosity=1e13)
    pressure = extras["field"] == 1
    answer = refined_lu(a[:-1, :-1], b[:-1])
    answer = np.append(answer, 0)
    answer[pressure] -= answer[pressure].mean()
    ilut = {"type": "ilut", "drop": 1e-4, "fill": 20, "ordering": "amd"}
    for solver in [{}, {"preconditioner": ilut}]:
        run = echelon.run(system(tmp_path, a, b, **solver), ranks=2).ok()
        assert run.step["singular"]
        for field in (pressure, ~pressure):
            assert error(run.result[field], answer[field]) <= 1e-6


def test_a_slow_mode_of_transport(echelon, tmp_path, problems):
    a, b, _ = problems.transport(100)
    assert_right(echelon.run(system(tmp_path, a, b), ranks=2), refined_lu(a, b))


@pytest.mark.parametrize("name", ["s3rmt3m3", "ex15", "aug3dcqp", "bayer10"])
def test_a_slow_mode_of_a_real_matrix(echelon, tmp_path, data, name):
    a = scipy.io.mmread(data / "matrices" / f"{name}.mtx.gz").tocsr()
    b = a @ pattern(a.shape[0])
    # SuperLU takes long over this one, whose answer rounding b hardly moves.
    answer = refined_lu(a, b) if name != "aug3dcqp" else pattern(len(b))
    run = echelon.run(system(tmp_path, a, b)).ok()
    assert error(run.result, answer) <= 1e-6


@pytest.mark.parametrize("name", ["boyd1_kkt", "cryg10000"])
def test_a_slow_mode_of_a_real_system(echelon, data, name):
    file = data / "systems" / f"{name}.h5"
    run = echelon.run({"matrix": file, "operation": "solve", "rhs": {"file": file, "path": "b"}})
    with h5py.File(file) as stored:
        a = sp.csr_matrix((stored["data"], stored["indices"], stored["indptr"]))
        b, answer = stored["b"][...], stored["reference"][...]
    if name == "cryg10000":  # long double has left its reference 4e-8 off
        answer += refined_lu(a, exact_residual(a, answer, b))
    assert_right(run, answer)


@pytest.mark.parametrize("contrast", [1e6, 1e9, 1e12])
def test_a_stiff_region_that_floats(echelon, tmp_path, contrast):
    """Its constant is an isolated slow mode, which a residual of 1e-10 does not show."""
    side = 160
    edges = grid_edges(side)
    row, column = np.divmod(np.arange(side * side), side)
    inside = (abs(row - 70) < 9) & (abs(column - 90) < 9)
    a = laplacian(side * side, edges, np.where(inside[edges].all(axis=1), contrast, 1))
    a += sp.diags(1.0 * (column == 0))
    answer = np.ones(side * side)
    run = echelon.run(system(tmp_path, a, a @ answer, preconditioner="ic0"))
    assert run.step["validation"]["passed"]
    assert_right(run, answer)


@pytest.mark.parametrize(
    "spring, keys",
    [
        (2**-27, {"solver": {"preconditioner": "ic0"}}),
        (2**-33, {"solver": {"method": "cg", "preconditioner": "jacobi"}}),
        (2**-20, {"precision": "single"}),
    ],
)
def test_a_body_that_is_only_weakly_held(echelon, tmp_path, spring, keys):
    a = laplacian(46 * 46, grid_edges(46)) + sp.diags(spring * (np.arange(46 * 46) == 0))
    a = sp.block_diag([a, dirichlet(5)])
    b = a @ pattern(a.shape[0])  # with no rounding
    run = echelon.run({**system(tmp_path, a, b), **keys})
    if "precision" not in keys or run.code != 3:
        assert_right(run, pattern(len(b)), 1e-3 if "precision" in keys else 1e-6)


def test_a_residual_below_rounding_is_no_failure(echelon, tmp_path, problems):
    a, b, extras = problems.elasticity(1, order=2, nu=0.49999)
    with h5py.File(tmp_path / "modes.h5", "w") as file:
        file["modes"] = extras["modes"]
    amg = {"type": "amg", "block_size": 3, "near_nullspace": "modes.h5"}
    run = echelon.run(system(tmp_path, a, b, preconditioner=amg), ranks=2)
    assert_right(run, refined_lu(a, b))
    assert run.step["relative_residual"] > 1e-8


def test_ilut_equilibrates_rows_of_very_different_size(echelon, tmp_path, data):
    a = scipy.io.mmread(data / "matrices" / "sherman2.mtx.gz").tocsr()
    b = a @ pattern(a.shape[0])
    run = echelon.run(system(tmp_path, a, b, method="fgmres", preconditioner="ilut"))
    assert_right(run, refined_lu(a, b))
    assert "equilibrated" in run.step["settings"]
    as_it_is = {"type": "ilut", "equilibrate": False}
    run = echelon.run(system(tmp_path, a, b, preconditioner=as_it_is, max_iterations=1))
    assert "equilibrated" not in run.step["settings"]


@pytest.mark.parametrize("seed", range(24))
def test_no_scaling_makes_a_wrong_answer_pass(echelon, tmp_path, seed):
    random = np.random.default_rng(seed)
    side = int(random.integers(4, 60))
    n = side * side
    a = [dirichlet(side), dirichlet(side, 0.6), dirichlet(side) + 0.3j * sp.identity(n)][seed % 3]
    answer = random.uniform(0.5, 1.5, n)
    # Each row has a scale of its own, or shares one with a field or a region.
    groups = [np.arange(n), np.arange(n) % 3, np.arange(n) * 4 // n][seed // 3 % 3]
    rows, columns = (10 ** random.uniform(-15, 15, n)[groups] for _ in range(2))
    columns = [np.ones(n), rows, columns, columns][seed % 4]
    scaled = sp.diags(rows) @ a @ sp.diags(columns)
    case = system(tmp_path, scaled, rows * (a @ answer))
    run = echelon.run({**case, "validate": {"direct": False}}).ok()
    assert error(columns * run.result, answer) <= 1e-5
    assert error(run.result, answer / columns) <= 1e-5


def test_single_precision_answers_the_system_that_was_given(echelon, tmp_path):
    """Rounding this matrix moves the answer by several percent."""
    side = 40
    edges = grid_edges(side)
    a = laplacian(side * side, edges, np.full(len(edges), 1 / 3)) + 2e-6 * sp.identity(side * side)
    b = a @ pattern(side * side)
    assert error(refined_lu(a.astype(np.float32).astype(float), b), pattern(len(b))) > 1e-2
    for keys in [{}, {"reorder": "rcm"}]:
        run = echelon.run({**system(tmp_path, a, b), "precision": "single", **keys}, ranks=2)
        assert_right(run, pattern(len(b)), accuracy=1e-3)


@pytest.mark.parametrize("size", [13, 15, 20])
def test_an_ill_conditioned_system_names_the_key_that_accepts_it(echelon, tmp_path, size):
    a = scipy.linalg.hilbert(size)
    case = system(tmp_path, a, a @ np.ones(size))
    run = echelon.run(case).fails(3, "ill-conditioned")
    assert "auto gives up" in run.stdout
    assert run.step["reason"] == "ill_conditioned"
    assert run.step["estimated_error"] > 1e-6
    accepting = re.search(r"`solver.accuracy: (\S+)`", run.stderr)[1]
    echelon.run(case, "--set", f"solver.accuracy={accepting}").ok()


def test_eigens_answer_overrules_a_wrong_estimate(echelon, tmp_path):
    """No residual of this solve can show the one slow mode."""
    random = np.random.default_rng(1)
    q = np.linalg.qr(random.standard_normal((60, 60)))[0]
    a = q @ np.diag(np.append(1e-13, random.uniform(1, 2, 59))) @ q.T
    case = system(tmp_path, (a + a.T) / 2, a @ pattern(60), method="cg", preconditioner="none")
    echelon.run(case).fails(4, "Eigen's answer")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rtol", [1e-17, 0])
def test_a_tolerance_that_rounding_forbids_is_noticed_soon(echelon, tmp_path, method, rtol):
    case = system(tmp_path, dirichlet(60), pattern(3600), method=method, preconditioner="ic0")
    needed = echelon.run(case, "--set", "solver.rtol=1e-12").ok().step["iterations"]
    run = echelon.run(case, "--set", f"solver.rtol={rtol}").fails(3, "rounding forbids")
    assert run.step["iterations"] <= 1.5 * needed
    assert error(unconverged(run), refined_lu(dirichlet(60), pattern(3600))) <= 1e-12
    advised = re.search(r"`solver.rtol: (\S+)`", run.stderr)[1]
    echelon.run(case, "--set", f"solver.rtol={advised}").ok()


def test_the_best_iterate_may_be_the_start(echelon, tmp_path):
    case = system(tmp_path, dirichlet(30), np.ones(900), method="cg", preconditioner="none")
    run = echelon.run(case, "--set", "solver.max_iterations=2").fails(3)
    assert min(run.step["residual_history"][1:]) > 1
    assert not unconverged(run).any()


def test_the_verdict_says_what_was_checked(echelon, tmp_path):
    case = system(tmp_path, dirichlet(9), pattern(81))
    run = echelon.run(case).ok()
    estimate = f"{run.step['estimated_error']:.1e}"
    assert f"estimated error {estimate}" in run.stdout
    assert "only the residual" not in run.stdout
    echelon("report", "case.report.json", "-o", "page.html").ok()
    assert estimate in (tmp_path / "page.html").read_text()
    for setting in ["rtol=1e-8", "atol=0", "accuracy=off"]:
        run = echelon.run(case, "--set", f"solver.{setting}").ok()
        assert "only the residual was checked" in run.stdout
        assert "estimated_error" not in run.step
    run = echelon.run(case, "--set", "solver.rtol=0.1", "--set", "solver.accuracy=1e-12")
    assert_right(run, refined_lu(dirichlet(9), pattern(81)), accuracy=1e-12)


@pytest.mark.parametrize(
    "method, precision, shift",
    [("cg", "double", 0), ("gmres", "single", 0.1j), ("bicgstab", "double", 0.1j)],
)
def test_corrections_have_the_same_bits_everywhere(
    echelon, emulated, tmp_path, method, precision, shift
):
    scale = sp.diags(10 ** np.random.default_rng(2).uniform(-3, 3, 100))
    a = scale @ (dirichlet(10) + shift * sp.identity(100)) @ scale
    b = scale @ np.column_stack([pattern(100), np.eye(100)[0]])
    case = system(tmp_path, a, b, method=method, preconditioner="sgs")
    case["precision"] = precision
    expected = bits(echelon.run(case).ok())
    assert bits(echelon.run(case, ranks=5).ok()) == expected
    assert bits(emulated.run({**case, "backend": "cuda"}, ranks=2).ok()) == expected
    case["checkpoint"] = {"directory": "saved"}
    for ranks, iterations in [(2, expected[1] - 5), (1, 4)]:
        assert echelon.run({**case, "stop_after": iterations}, ranks=ranks).code == 75
    assert bits(echelon.run(case, ranks=3).ok()) == expected


@pytest.mark.parametrize(
    "name", ["auto_general", "auto_spd", "cg_amg", "cg_ic0", "gmres_ilu0", "steps"]
)
def test_a_checkpoint_of_version_1_goes_on_to_a_right_answer(echelon, tmp_path, data, name):
    released = data.parent / "released" / "03d244d"
    for file in [released / f"{name}.yaml", *released.glob("*.h5")]:
        shutil.copyfile(file, tmp_path / file.name)
    (tmp_path / f"{name}.checkpoints").mkdir()
    for file in (released / f"{name}.checkpoints").iterdir():
        shutil.copyfile(file, tmp_path / f"{name}.checkpoints" / file.name)
    text = (tmp_path / f"{name}.yaml").read_text()
    run = echelon.run(text, ranks=2).ok()
    echelon("convert", "general.h5" if "general.h5" in text else "spd.h5", "a.mtx").ok()
    a = scipy.io.mmread(tmp_path / "a.mtx")
    assert error(run.result, refined_lu(a, np.ones(a.shape[0]))) <= 1e-7
    assert_goes_on_from(next((released / f"{name}.checkpoints").iterdir()), run)


def test_validation_accepts_the_exact_answer_of_an_ill_conditioned_system(echelon):
    matrix = [
        [0.0, -1.3045473893308935e-14, 7.415506931413618e-31],
        [6.947600918997715e-21, 0.0, 6.34775175294101e-25],
        [0.0, 1429.6734299727445, 0.0],
    ]
    b = [1.9798749502662045e-15, 2.265563557727304e-21, -216.97752294886052]
    exact = [0.3259756390709783, -0.15176719270287972, 1.2837744427073237]  # in rational arithmetic
    run = echelon.run({"matrix": matrix, "operation": "solve", "rhs": b}).ok()
    assert error(run.result, np.array(exact)) <= 1e-12
