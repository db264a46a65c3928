"""What a solve with no settings sees in a finite-element system, and what it then chooses."""

import numpy as np
import pytest
import scipy.sparse as sp
from jobs import outcome, stopped
from saddle_points import Flow, integral
from support import write_matrix, write_vectors


def stiffness(cells, degree=1):
    """The Laplacian of a square with natural boundaries, and its mass matrix."""
    k, m = (integral(cells, (degree, order), (degree, order)) for order in (1, 0))
    return sp.csr_matrix(sp.kron(k, m) + sp.kron(m, k)), sp.kron(m, m, "csr")


def with_boundary(k, how):
    """Fixes the unknowns of one side."""
    fixed = 1.0 * (np.arange(k.shape[0]) < np.sqrt(k.shape[0]))
    keep = sp.diags(1 - fixed)
    if how == "rows":
        return keep @ k + sp.diags(fixed)
    if how == "eliminated":
        return keep @ k @ keep + sp.diags(fixed)
    return k + sp.diags(how * fixed)


K, M = stiffness(72, degree=2)
PLAIN = with_boundary(K, "eliminated")
ROWS = with_boundary(K, "rows")
VOLUMES = 10 ** np.random.default_rng(1).uniform(-2, 2, K.shape[0])


def with_rounding(a):
    a = sp.csr_matrix(a, copy=True)
    a.data *= 1 + 1e-7 * np.random.default_rng(2).uniform(-1, 1, a.nnz)
    return a


def answer_for(a):
    return np.cos(np.arange(a.shape[0]) / 500) + 2


def case_for(echelon, a, **solver):
    return {
        "matrix": write_matrix(echelon.folder / "a.h5", a),
        "operation": "solve",
        "rhs": write_vectors(echelon.folder / "b.h5", a @ answer_for(a)),
        "solver": solver,
        "validate": {"direct": False},
    }


def solved(echelon, a, ranks=1, **solver):
    run = echelon.run(case_for(echelon, a, **solver), ranks=ranks).ok()
    assert np.abs(run.result - answer_for(a)).max() <= 3e-6
    return run


@pytest.mark.parametrize(
    "a, seen, settings",
    [
        (PLAIN, "looks like diffusion", "cg with amg"),
        (ROWS, "145 identity rows", "cg with amg"),
        (with_boundary(1e11 * K, "rows"), "145 identity rows", "cg with amg"),
        (with_boundary(-K, "eliminated"), "negative diagonal", "cg with amg"),
        (with_boundary(K, 1e30), "145 penalty rows", "cg with amg"),
        (with_boundary(K, 1e8), "145 penalty rows", "cg with amg"),
        (with_rounding(PLAIN), "is symmetric", "cg with amg"),
        (sp.diags(VOLUMES) @ ROWS, "scales the rows", "bicgstab with amg"),
    ],
    ids=[
        "plain",
        "rows",
        "stiff",
        "negative",
        "penalty",
        "mild_penalty",
        "rounded",
        "scaled",
    ],
)
def test_multigrid_is_found_however_the_system_is_written(echelon, a, seen, settings):
    run = solved(echelon, a)
    assert seen in run.stdout
    assert run.step["settings"] == settings
    assert run.step["iterations"] <= 25


def test_mild_convection_keeps_multigrid_for_quadratic_elements(echelon):
    k, m = stiffness(14, degree=2)
    line, line_mass, drift = (integral(14, (2, i), (2, j)) for i, j in [(1, 1), (0, 0), (0, 1)])
    a = with_boundary(sp.kron(k, line_mass) + sp.kron(m, line + 2 * drift), "rows")
    run = solved(echelon, a)
    assert "convection and diffusion" in run.stdout
    assert run.step["settings"] == "bicgstab with amg"
    assert run.step["iterations"] <= 25


def test_the_residual_is_that_of_the_users_system(echelon):
    run = solved(echelon, ROWS, rtol=1e-10)
    b = ROWS @ answer_for(ROWS)
    residual = np.linalg.norm(b - ROWS @ run.result) / np.linalg.norm(b)
    assert residual <= 1e-10
    assert run.step["relative_residual"] == pytest.approx(residual, rel=0.01)


@pytest.mark.parametrize("method", ["cg", "minres"])
@pytest.mark.parametrize("preconditioner", ["none", "ic0"])
def test_identity_rows_do_not_stop_a_symmetric_method(echelon, method, preconditioner):
    a = with_boundary(1e3 * stiffness(20)[0], "rows")
    solved(echelon, a, method=method, preconditioner=preconditioner)


def test_a_factor_is_symmetric_and_has_the_systems_inertia(echelon):
    a = with_boundary(-stiffness(20)[0], "rows")
    assert solved(echelon, a, method="direct").step["factor"]["inertia"] == [21, 420, 0]


def test_an_unknown_in_small_units_is_no_penalty(echelon):
    a = with_boundary(stiffness(20)[0], "eliminated")
    units = sp.diags(np.where(np.arange(441) % 50 == 30, 1e9, 1.0))
    for scaled in (units @ a @ units, a @ units):
        case = {**case_for(echelon, scaled), "rhs": "ones"}
        assert "penalty" not in echelon.run(case).ok().stdout


def test_a_weak_coupling_without_an_image_is_no_rounding(echelon):
    a = with_boundary(stiffness(20)[0], "eliminated") - 1e-5 * sp.eye(441, k=-50)
    assert "is not symmetric" in solved(echelon, a).stdout


def test_a_negated_constraint_is_symmetric(echelon):
    flow = Flow(cells=8)
    run = solved(echelon, flow.system(flow.laplacian(), sign=-1))
    assert "scales the rows" in run.stdout
    symmetric = solved(echelon, flow.system(flow.laplacian()))
    assert run.step["factor"]["nonzeros"] == symmetric.step["factor"]["nonzeros"]


def test_shuffling_changes_no_choice(echelon):
    order = np.random.default_rng(3).permutation(K.shape[0])
    assert solved(echelon, sp.csr_matrix(ROWS)[order][:, order]).step["settings"] == "cg with amg"


def test_a_large_mass_term_needs_no_multigrid(echelon):
    k, m = stiffness(150)
    assert solved(echelon, m + 1e-5 * k).step["settings"] == "cg with ic0"


def test_a_wave_problem_goes_to_a_factor(echelon):
    run = solved(echelon, with_boundary(K - 900 * M, "eliminated"))
    assert "a wave problem" in run.stdout
    assert run.step["method"] == "direct"


def test_many_right_hand_sides_pay_for_a_factor(echelon):
    case = {**case_for(echelon, PLAIN), "rhs": {"random": 1, "columns": 12}}
    assert echelon.run(case).ok().step["method"] == "direct"


def bending(points):
    """A clamped plate by finite differences, whose rows look like those of diffusion."""
    line = sp.diags([-1.0, 2, -1], [-1, 0, 1], (points, points))
    laplacian = sp.kronsum(line, line)
    return sp.csr_matrix(laplacian @ laplacian)


def test_a_poor_choice_is_dropped_within_a_few_iterations(echelon):
    run = solved(echelon, bending(145))
    assert "auto chose cg with amg" in run.stdout
    assert run.step["method"] == "direct"
    assert run.step["iterations"] <= 45


@pytest.mark.parametrize(
    "a",
    [ROWS, with_boundary(K, 1e30), sp.diags(VOLUMES) @ ROWS, bending(145)],
    ids=["rows", "penalty", "scaled", "dropped"],
)
def test_same_bits_on_any_ranks_on_the_gpu_and_across_a_restart(echelon, emulated, a):
    case = case_for(echelon, a)
    first = outcome(echelon.run(case))
    case["checkpoint"] = {"directory": "saved"}
    stopped(emulated.run({**case, "backend": "cuda", "stop_after": 2}, ranks=2))
    resumed = echelon.run(case, ranks=3)
    assert resumed.step["resumed_from"] == 2
    assert outcome(resumed) == first


def test_advice_fits_the_matrix(echelon):
    weak = {"method": "gmres", "preconditioner": "jacobi", "max_iterations": 5}
    echelon.run(case_for(echelon, ROWS, **weak)).fails(3, "diffusion", "`preconditioner: amg`")
    flow = Flow()
    run = echelon.run(case_for(echelon, flow.system(flow.laplacian()), **weak))
    run.fails(3, "Stokes flow", "`preconditioner: schur`")
    waves = with_boundary(K - 900 * M, "eliminated")
    run = echelon.run(case_for(echelon, waves, **weak)).fails(3, "wave", "`method: direct`")
    assert "amg" not in run.stderr
