"""Algebraic multigrid: few iterations, the same bits, and reasons where it does not suit."""

import numpy as np
import pytest
import scipy.sparse as sp
from jobs import outcome, stopped
from matrix_files import load
from scipy.spatial import Delaunay
from support import pattern, write_matrix, write_vectors


def case_for(matrix, method="cg", rhs="pattern", **settings):
    solver = {"method": method, "preconditioner": {"type": "amg", **settings}, "rtol": 1e-8}
    return {
        "matrix": matrix,
        "operation": "solve",
        "rhs": rhs,
        "solver": solver,
        "validate": {"direct": False},
    }


def model(kind, size):
    return {"generate": kind, "size": size}


def line(size, below=-1, on=2, above=-1):
    return sp.diags([below, on, above], [-1, 0, 1], shape=(size, size))


def square(size):
    return sp.kronsum(line(size), line(size)).tocsr()


def laplacian_of(edges):
    edges = edges + edges.T
    return (sp.diags(np.ravel(edges.sum(axis=1))) - edges).tocsr()


def slivers(size):
    """Linear elements on the Delaunay mesh of a shaken grid, held at one face."""
    grid = np.indices((size,) * 3).reshape(3, -1).T
    shifts = np.random.default_rng(1).uniform(-0.49, 0.49, grid.shape)
    points = grid + shifts * ((grid > 0) & (grid < size - 1))
    cells = Delaunay(points).simplices
    corners = np.concatenate([points[cells], np.ones((len(cells), 4, 1))], axis=2)
    volumes = np.abs(np.linalg.det(corners)) / 6
    cells, corners, volumes = (part[volumes > 1e-6] for part in (cells, corners, volumes))
    gradients = np.linalg.inv(corners)[:, :3]
    entries = np.einsum("c,cxi,cxj->cij", volumes, gradients, gradients)
    places = np.repeat(cells, 4, axis=1).ravel(), np.tile(cells, 4).ravel()
    return sp.csr_matrix((entries.ravel(), places))[size**2 :, size**2 :]


def solved(echelon, a, b=None, method="cg", ranks=1, **settings):
    """The step's report, once SciPy has confirmed the residual."""
    b = pattern(a.shape[0]) if b is None else b
    matrix = write_matrix(echelon.folder / "a.h5", a)
    case = case_for(matrix, method, write_vectors(echelon.folder / "b.h5", b), **settings)
    run = echelon.run(case, ranks=ranks).ok()
    assert np.linalg.norm(b - a @ run.result) <= 1.01e-8 * np.linalg.norm(b)
    return run.step


def iterations_to_the_answer(echelon, a, method="cg"):
    """Also holds three ranks to the bits of one."""
    answer = np.cos(np.arange(a.shape[0]) / 1000)
    matrix = write_matrix(echelon.folder / "a.h5", sp.csr_matrix(a))
    case = case_for(matrix, method, write_vectors(echelon.folder / "b.h5", a @ answer))
    run = echelon.run(case).ok()
    assert run.result == pytest.approx(answer, abs=1e-5)
    expected = outcome(run)
    assert outcome(echelon.run(case, ranks=3)) == expected
    return run.step["iterations"]


@pytest.mark.parametrize(
    "matrix, ranks", [(model("mesh", 28), (2, 5, 8)), (model("elasticity", 10), (3, 7))]
)
def test_same_bits_on_any_rank_count(echelon, matrix, ranks):
    expected = outcome(echelon.run(case_for(matrix)))
    for count in ranks:
        run = echelon.run(case_for(matrix), ranks=count)
        assert outcome(run) == expected
        owners = [level["ranks"] for level in run.step["multigrid"]["levels"]]
        assert (owners[0], owners[-1]) == (count, 1)
        assert owners == sorted(owners, reverse=True)


def test_same_bits_on_the_gpu_and_across_a_restart(echelon, emulated):
    case = case_for(model("diffusion7", 13), rhs={"random": 1, "columns": 2})
    first = echelon.run(case)
    assert len(first.step["multigrid"]["levels"]) == 3
    case["checkpoint"] = {"directory": "saved"}
    stopped(emulated.run({**case, "backend": "cuda", "stop_after": 3}, ranks=2))
    resumed = echelon.run(case, ranks=3)
    assert resumed.step["resumed_from"] == 3
    assert outcome(resumed) == outcome(first)


# Over a million rows, so that aggregation does not take them in their natural order.
def test_auto_takes_it_for_a_large_elliptic_matrix(echelon):
    case = {**case_for(model("poisson2d", 1100)), "solver": {"rtol": 0.1}, "validate": False}
    run = echelon.run(case).ok()
    assert "auto chose cg with amg" in run.stdout
    expected = outcome(run)
    assert outcome(echelon.run(case, ranks=3)) == expected


def test_auto_falls_back_in_set_up(echelon, tmp_path):
    ladder = sp.kronsum(line(51200), line(2, on=1)) - 0.005 * sp.identity(102400)
    case = {**case_for(write_matrix(tmp_path / "a.h5", ladder)), "solver": {"max_iterations": 1}}
    run = echelon.run(case).fails(3, "iteration limit")
    assert "auto gives up cg with amg (amg does not suit" in run.stdout
    assert run.step["preconditioner"] == "ic0"
    assert "multigrid" not in run.step

    # Another method would meet the same hierarchy, so it is not built again.
    run = echelon.run({**case, "solver": {"preconditioner": "amg"}}).fails(3, "amg does not suit")
    assert "auto gives up" not in run.stdout


def test_auto_falls_back_in_the_solve(echelon, tmp_path):
    helmholtz = square(320) - 0.002 * sp.identity(320**2)
    case = case_for(write_matrix(tmp_path / "a.h5", helmholtz), rhs={"random": 1})
    run = echelon.run({**case, "solver": {"max_iterations": 18}}).fails(3, "iteration limit")
    assert "auto gives up cg with amg (indefinite matrix" in run.stdout
    assert (run.step["method"], run.step["preconditioner"]) == ("fgmres", "amg")
    assert run.stdout.count("amg has") == 1


def test_a_level_below_which_it_fails_is_factored(echelon, tmp_path):
    helmholtz = write_matrix(tmp_path / "a.h5", square(130) - 0.16 * sp.identity(130**2))
    echelon.run(case_for(helmholtz)).fails(3, "it is indefinite")
    case = case_for(helmholtz, "fgmres", "manufactured")
    case["solver"].update(restart=150, max_iterations=150, rtol=1e-10)
    run = echelon.run(case).ok()
    assert run.result == pytest.approx(pattern(130**2), abs=1e-6)
    assert run.step["multigrid"]["levels"][-1]["rows"] > 200
    hashed = run.step["result_hash"]
    assert echelon.run(case, ranks=3).ok().step["result_hash"] == hashed


def test_auto_leaves_a_tridiagonal_matrix_to_its_exact_factor(echelon, tmp_path):
    matrix = write_matrix(tmp_path / "a.h5", line(100_000, on=2.001))
    assert echelon.run({**case_for(matrix), "solver": {}}).ok().step["preconditioner"] == "ic0"


def test_iterations_and_complexity_stay_level_and_are_reported(echelon):
    counts = []
    for size in (16, 56):
        run = echelon.run(case_for(model("diffusion7", size))).ok()
        levels = run.step["multigrid"]["levels"]
        assert (levels[0]["rows"], levels[0]["nonzeros"]) == (size**3, run.step["nonzeros"])
        complexity = sum(level["nonzeros"] for level in levels) / run.step["nonzeros"]
        assert run.step["multigrid"]["operator_complexity"] == pytest.approx(complexity)
        assert f"operator complexity {complexity:.2f}" in run.stdout
        assert complexity < 1.7
        counts.append(run.step["iterations"])
    assert counts[1] <= 1.5 * counts[0] <= 15


@pytest.mark.parametrize("kind", ["anisotropic", "jumps"])
def test_hard_coefficients(echelon, kind):
    assert echelon.run(case_for(model(kind, 24))).ok().step["iterations"] <= 18


@pytest.mark.parametrize("method", ["gmres", "bicgstab"])
@pytest.mark.parametrize("viscosity", [10, 1e-3])
def test_convection(echelon, method, viscosity):
    a = viscosity * square(60) + sp.kronsum(line(60, -1, 1, 0), line(60, 0, 0.6, -0.6))
    assert solved(echelon, a.tocsr(), method=method)["iterations"] <= 30


def test_convection_round_a_vortex(echelon):
    x = np.linspace(-1, 1, 120)
    winds = np.outer(x, 1 - x**2).ravel(), -np.outer(1 - x**2, x).ravel()
    a, same = 0.05 * square(120), sp.identity(120)
    places = (lambda d: sp.kron(same, d), lambda d: sp.kron(d, same))
    for wind, place in zip(winds, places, strict=True):
        a += sp.diags(np.maximum(wind, 0)) @ place(line(120, -1, 1, 0))
        a += sp.diags(np.maximum(-wind, 0)) @ place(line(120, 0, 1, -1))
    assert iterations_to_the_answer(echelon, a, "fgmres") <= 28


def test_stretched_cells(echelon):
    stiffness, mass = line(90), line(90, 1, 4, 1) / 6
    a = 20 * sp.kron(mass, stiffness) + sp.kron(stiffness, mass) / 20
    assert iterations_to_the_answer(echelon, a) <= 15


def test_slivers(echelon):
    assert iterations_to_the_answer(echelon, slivers(22)) <= 14


def test_slivers_of_either_sign_are_updated(echelon, tmp_path):
    a = -slivers(16)
    steps = [
        {"matrix": write_matrix(tmp_path / f"{k}.h5", factor * a), "rhs": "manufactured"}
        for k, factor in enumerate((1, 5))
    ]
    case = case_for(None)
    shared = {key: case[key] for key in ("operation", "solver", "validate")}
    run = echelon.run({**shared, "steps": steps}, ranks=2).ok()
    first, second = run.report["steps"]
    assert second["updated_setup"]
    assert second["iterations"] == first["iterations"]
    assert run.result == pytest.approx(pattern(a.shape[0]), abs=1e-4)


def test_slivers_on_the_gpu(echelon, emulated, tmp_path):
    matrix = write_matrix(tmp_path / "a.h5", slivers(16))
    case = case_for(matrix, rhs={"random": 1, "columns": 2})
    expected = outcome(echelon.run(case))
    assert outcome(emulated.run({**case, "backend": "cuda"})) == expected


def test_stiff_inclusions(echelon, tmp_path):
    n = 120
    steps, same = sp.diags([-1, 1], [0, 1], shape=(n - 1, n)), sp.identity(n)
    edges = sp.vstack([sp.kron(same, steps), sp.kron(steps, same)]).tocsr()
    stripes = np.arange(n) // 20 % 2
    inside = abs(edges) @ np.outer(stripes, stripes).ravel() == 2
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(inside)) * np.where(inside, 1e7, 1)
    a = (edges.T @ sp.diags(weights) @ edges + sp.diags(1.0 * (np.arange(n * n) < n))).tocsr()
    case = case_for(write_matrix(tmp_path / "a.h5", a), rhs="manufactured")
    del case["solver"]["rtol"]
    assert echelon.run(case).ok().result == pytest.approx(pattern(n * n), abs=1e-4)


def test_hub_rows_spoil_no_aggregates(echelon):
    n = 90**2
    rng = np.random.default_rng(1)
    spokes = sp.random(n, 3, 0.1, random_state=rng, data_rvs=np.ones)
    ties = laplacian_of(sp.bmat([[sp.csr_matrix((3, 3)), None], [spokes, sp.csr_matrix((n, n))]]))
    a = ties + sp.block_diag([sp.csr_matrix((3, 3)), square(90)])
    assert iterations_to_the_answer(echelon, a) <= 10


def test_rigid_body_modes_from_a_file(echelon, tmp_path):
    expected = outcome(echelon.run(case_for(model("elasticity", 10))))
    echelon("generate", "elasticity", "--size", 10, "a.h5").ok()
    echelon("generate", "elasticity_modes", "--size", 10, "modes.h5", ranks=2).ok()
    case = case_for("a.h5", block_size=3, near_nullspace="modes.h5")
    assert outcome(echelon.run(case)) == expected
    shifts = write_vectors(tmp_path / "shifts.h5", np.tile(np.eye(3), (1000, 1)))
    translations_only = solved(echelon, load(tmp_path / "a.h5"), near_nullspace=shifts)
    assert expected[0]["iterations"] < translations_only["iterations"]

    case["checkpoint"] = {"directory": "saved"}
    stopped(echelon.run({**case, "stop_after": 2}))
    write_vectors(tmp_path / "modes.h5", np.tile(np.eye(3), (1000, 1)))
    echelon.run(case).fails(2, "near_nullspace")


def test_the_modes_are_not_replaced(echelon, tmp_path):
    write_vectors(tmp_path / "modes.h5", np.ones(16))
    case = case_for(model("poisson2d", 4), near_nullspace="modes.h5")
    echelon.run({**case, "output": "modes.h5"}).fails(2, "would replace")


def test_check_foresees_multigrid_for_elasticity(echelon, tmp_path):
    case = "{matrix: {generate: elasticity, size: 33}, operation: solve, rhs: ones}"
    (tmp_path / "case.yaml").write_text(case)
    assert "solver     cg with amg" in echelon("check", "case.yaml").ok().stdout


def test_a_checkpoint_knows_that_nodes_were_renumbered(echelon):
    case = {
        **case_for(model("elasticity", 5)),
        "solver": {"method": "cg", "preconditioner": "ic0"},
        "reorder": "rcm",
        "checkpoint": {"directory": "saved"},
    }
    stopped(echelon.run({**case, "stop_after": 2}))
    echelon("generate", "elasticity", "--size", 5, "a.h5").ok()
    echelon.run({**case, "matrix": "a.h5"}).fails(2, "block_size")


def test_a_scaled_matrix_with_its_mode_given_twice(echelon, tmp_path):
    scale = 10 ** np.random.default_rng(1).uniform(-0.5, 0.5, 1600)
    a = (sp.diags(scale) @ square(40) @ sp.diags(scale)).tocsr()
    modes = write_vectors(tmp_path / "modes.h5", np.column_stack([1e200 / scale, 1 / scale]))
    with_modes = solved(echelon, a, ranks=2, near_nullspace=modes)["iterations"]
    assert with_modes < 0.6 * solved(echelon, a)["iterations"]


@pytest.mark.parametrize("factor", [-1, 2.0**-400, 2.0**400])
def test_the_matrixs_scale_and_sign_do_not_matter(echelon, factor):
    histories = [solved(echelon, f * square(30))["residual_history"] for f in (1, factor)]
    assert histories[0] == pytest.approx(histories[1], rel=1e-3)


def test_floating_bodies_and_penalised_rows(echelon):
    free = laplacian_of(-sp.triu(square(30), 1))
    pairs = sp.block_diag([[[0.3, -0.3], [-0.3, 0.3]]] * 250)
    penalised = square(20) + sp.diags(1e30 * (np.arange(400) % 20 == 0))
    for a in (sp.block_diag([free, pairs]).tocsr(), free):
        assert solved(echelon, a, a @ pattern(a.shape[0]), ranks=2)["iterations"] <= 15
    assert solved(echelon, penalised)["iterations"] <= 15


@pytest.mark.parametrize("stiffness, single", [(1e10, True), (1e-10, True), (1e30, False)])
def test_identity_rows_leave_the_cycle_in_single_precision(echelon, tmp_path, stiffness, single):
    a = sp.block_diag([stiffness * square(30), sp.identity(50)]).tocsr()
    case = case_for(write_matrix(tmp_path / "a.h5", a), rhs="manufactured")
    run = echelon.run(case).ok()
    assert ("cycle is in single precision" in run.stdout) == single
    assert run.result == pytest.approx(pattern(950), abs=1e-5)


@pytest.mark.parametrize("a", [square(5), sp.diags(pattern(500)).tocsr()], ids=["tiny", "diagonal"])
def test_one_level_is_enough(echelon, a):
    step = solved(echelon, a, ranks=3)
    assert (len(step["multigrid"]["levels"]), step["iterations"] <= 2) == (1, True)


def test_a_graph_with_no_geometry_does_not_fill_in(echelon):
    rng = np.random.default_rng(1)
    n = 20000
    ends = (np.repeat(np.arange(n), 2), (n * rng.random(2 * n) ** 2).astype(int))
    a = laplacian_of(sp.coo_matrix((np.ones(2 * n), ends), (n, n))) + 0.01 * sp.identity(n)
    assert solved(echelon, a, ranks=2)["multigrid"]["operator_complexity"] < 3.5


@pytest.mark.parametrize(
    "a, settings, code, phrase",
    [
        (sp.block_diag([square(20), [[0.0]]]), {}, 3, "diagonal entry of row 400 "),
        (line(500, 1, 4, 1), {}, 3, "coarsening stalls"),
        (square(60) - 1.5 * sp.identity(3600), {}, 3, "it is indefinite"),
        (square(4) * (1 + 1j), {}, 2, "complex"),
        (square(4), {"block_size": 3}, 2, "does not divide"),
        (square(4), {"near_nullspace": [1, 1]}, 2, "is 2 x 1"),
        (square(4), {"near_nullspace": "ones"}, 2, "a file, or a list of rows"),
    ],
)
def test_what_does_not_suit_gets_a_reason(echelon, tmp_path, a, settings, code, phrase):
    case = case_for(write_matrix(tmp_path / "a.h5", a), **settings)
    echelon.run(case, ranks=2 if code == 3 else 1).fails(code, phrase)
    if code == 2:
        echelon("check", "case.yaml").fails(code, phrase)
