"""client.cpp through the plug-in. Its right-hand sides are PETSc's products with a known answer."""

import json
import re
from types import SimpleNamespace

import pytest

KSP = ("-ksp_type", "echelon")
PC = ("-pc_type", "echelon")
AMG = ("-echelon_options", "solver: {preconditioner: amg}")
CG = ("-echelon_options", "solver: {method: cg}")


@pytest.fixture
def client(petsc):
    def run(*options, do="solve", **how):
        text = petsc("petsc_client", *options, "-do", do + ",view", **how)
        solves = [
            SimpleNamespace(**{k: v if k == "reason" else float(v) for k, v in line.items()})
            for line in map(json.loads, re.findall(r'(?m)^\{"reason.*$', text))
        ]
        counts = re.findall(
            r"set-ups (\d+), updates (\d+), updates of the matrix alone (\d+)", text
        )
        return SimpleNamespace(
            text=text, solves=solves, counts=[tuple(map(int, found)) for found in counts]
        )

    return run


def assert_right(run, count=1, within=1e-6):
    """As in PETSc, a residual of exactly zero meets the absolute tolerance first."""
    reasons = [
        "CONVERGED_RTOL" if solve.told_residual else "CONVERGED_ATOL" for solve in run.solves
    ]
    assert ([solve.reason for solve in run.solves], len(reasons)) == (reasons, count), run.text
    assert all(solve.error < within for solve in run.solves), run.text


def test_the_answer_has_the_same_bits_on_any_ranks(client):
    runs = [client(*KSP, "-wind", 2, ranks=ranks) for ranks in (1, 2, 3)]
    for run in runs:
        assert_right(run)
        (solve,) = run.solves
        assert solve.iterations > 0
        assert solve.told_residual == pytest.approx(solve.residual, rel=0.05)
    assert len({re.search(r"result_hash: (.*)", run.text)[1] for run in runs}) == 1


def test_default_tolerances_give_a_right_answer_where_a_small_residual_does_not(client):
    weak = ("-anchor", 2**-20)
    assert client(*weak, "-ksp_type", "cg", "-pc_type", "jacobi").solves[0].error > 0.1
    assert_right(client(*weak, *KSP))


def test_rtol_bounds_the_error_and_changes_with_no_new_set_up(client):
    run = client(*KSP, *CG, "-ksp_rtol", 1e-2, do="solve,tighten,solve")
    rough, fine = run.solves
    assert_right(run, 2, within=1e-2)
    assert fine.error < 1e-12 < rough.error
    assert rough.iterations < fine.iterations
    assert run.counts == [(1, 0, 0)]


def test_a_tolerance_beyond_rounding_converges_as_it_does_in_petsc(client):
    assert_right(client(*KSP, "-ksp_rtol", 1e-18), within=1e-12)


@pytest.mark.parametrize(
    "tolerances, reason",
    [
        (("-ksp_rtol", 1e-3), "CONVERGED_RTOL"),
        (("-ksp_rtol", 0, "-ksp_atol", 0.1), "CONVERGED_ATOL"),
    ],
)
def test_the_unpreconditioned_norm_bounds_the_residual_alone(client, tolerances, reason):
    (solve,) = client(*KSP, *CG, "-ksp_norm_type", "unpreconditioned", *tolerances).solves
    target = 0.1 if reason == "CONVERGED_ATOL" else 1e-3 * solve.rhs
    assert solve.reason == reason
    assert target / 100 < solve.residual <= target


@pytest.mark.parametrize("norm, reason", [("preconditioned", "DIVERGED"), ("none", "CONVERGED")])
def test_the_iteration_limit(client, norm, reason):
    (solve,) = client(*KSP, *CG, "-ksp_max_it", 3, "-ksp_norm_type", norm).solves
    assert (solve.reason, solve.iterations) == (f"{reason}_ITS", 3)
    assert solve.residual < solve.rhs


def test_options_under_a_prefix_and_from_the_environment_override_petscs(client):
    yaml = "solver: {method: gmres, preconditioner: jacobi, max_iterations: 7}"
    options = f'-my_ksp_type echelon -my_ksp_max_it 3 -my_echelon_options "{yaml}"'
    run = client("-prefix", "my_", petsc_options=options)
    assert run.solves[0].iterations == 7
    assert re.search(r"gmres\S* with jacobi", run.text)


def test_an_initial_guess_is_used(client):
    run = client(*KSP, "-ksp_norm_type", "unpreconditioned", "-ksp_rtol", 1e-6, do="solve,guess")
    assert run.solves[0].iterations > 0 == run.solves[1].iterations
    assert run.solves[1].error == pytest.approx(1e-7, rel=0.01)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("role", [KSP, (*PC, "-ksp_rtol", 1e-10)], ids=["ksp", "pc"])
def test_new_values_update_and_a_new_pattern_or_matrix_sets_up(client, role, ranks):
    do = "solve,solve,assemble,solve,shift,solve,link,solve,shift,solve,copy,solve,reset,solve"
    run = client(*role, *AMG, do=do, ranks=ranks)
    assert_right(run, 8)
    assert run.counts == [(4, 2, 0)]


def test_values_that_change_behind_petscs_back_are_seen(client):
    assert_right(client(*KSP, do="solve,sneak,solve"), 2)


def test_a_reused_preconditioner_serves_the_new_matrix_until_it_is_renewed(client):
    run = client(*KSP, do="solve,reuse,shift,solve,copy,shift,solve,renew,solve", ranks=2)
    assert_right(run, 4)
    assert run.counts == [(2, 0, 2)]


def test_a_separate_matrix_makes_the_preconditioner(client):
    do = "solve,shift,solve,shift_other,solve"
    poor, good = (client(*KSP, *AMG, "-other_matrix", s, do=do, ranks=2) for s in (3, 0))
    for run in (poor, good):
        assert_right(run, 3)
        assert run.counts == [(1, 1, 1)]
    assert poor.solves[0].iterations > 3 * good.solves[0].iterations


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("storage", ["baij", "sbaij", "nest", "dense"])
def test_other_storage_is_converted_and_followed(client, storage, ranks):
    run = client(*KSP, "-truss", "-n", 12, "-storage", storage, do="solve,shift,solve", ranks=ranks)
    assert_right(run, 2)
    assert run.counts == [(1, 1, 0)]


def test_a_shell_is_refused_as_the_system_and_works_under_the_pc(client):
    shell = ("-storage", "shell", "-other_matrix", 0)
    text = client(*KSP, *shell, fails=True).text
    assert "type shell has none to read" in text and "use -pc_type echelon" in text
    assert_right(client(*PC, *shell, "-ksp_rtol", 1e-10))


def test_block_size_and_near_null_space_reach_multigrid(client):
    by_rows = ("-echelon_options", "solver: {preconditioner: {type: amg, block_size: 1}}")
    runs = [client(*KSP, "-truss", *more, ranks=2) for more in (by_rows, AMG, (*AMG, "-modes"))]
    for run in runs:
        assert_right(run)
    scalar, blocks, modes = (run.solves[0].iterations for run in runs)
    assert scalar > blocks >= modes
    # Multigrid finds rotations of its own, so the given ones show in the bits alone.
    found, given = (re.search(r"result_hash: (.*)", run.text)[1] for run in runs[1:])
    assert found != given


@pytest.mark.parametrize("problem", [(), ("-truss",)], ids=["constant", "rigid"])
def test_a_null_space_gives_the_least_squares_answer_and_may_be_made_anew(client, problem):
    run = client(*KSP, "-floating", *problem, do="solve,inconsistent,scale,modes,solve", ranks=3)
    assert_right(run, 3)
    assert run.counts == [(1, 1, 0)]


def test_the_pc_serves_a_singular_system(client):
    assert_right(client(*PC, *AMG, "-floating", "-ksp_type", "cg", "-ksp_rtol", 1e-10, ranks=2))


@pytest.mark.parametrize("role", [KSP, (*PC, "-ksp_rtol", 1e-10)], ids=["ksp", "pc"])
def test_transposed_solves(client, role):
    run = client(*role, "-wind", 2, do="solve,transpose,shift,transpose,solve", ranks=2)
    assert_right(run, 4)
    assert run.counts == [(1, 1, 0), (1, 1, 0)]


@pytest.mark.parametrize("method", ["gmres", "cg", "bcgs"])
def test_the_multigrid_pc_is_linear_to_the_last_digits(client, method):
    run = client(*PC, *AMG, "-ksp_type", method, "-ksp_rtol", 1e-12)
    assert_right(run, within=1e-10)
    assert run.solves[0].iterations < 25


def test_petscs_own_preconditioner_is_not_set_up(client):
    text = client(*KSP, "-pc_type", "lu", "-log_view").text.partition("Event Stage")[2]
    assert "KSPSolve" in text and "MatLUFactor" not in text


def test_monitors_follow_the_solve(client):
    run = client(*KSP, *CG, "-ksp_monitor", "-n", 100, ranks=2)
    lines = [(int(i), float(r)) for i, r in re.findall(r"(\d+) KSP Residual norm (\S+)", run.text)]
    (solve,) = run.solves
    steps = [i for i, _ in lines]
    assert len(steps) > 2 and steps == sorted(set(steps))
    assert lines[0] == (0, pytest.approx(solve.rhs, rel=1e-5))
    assert lines[-1] == (solve.iterations, pytest.approx(solve.told_residual, rel=1e-5))


def test_the_true_residual_is_monitored_where_it_is_known(client):
    run = client(*KSP, *CG, "-ksp_monitor_true_residual")
    norms = [float(norm) for norm in re.findall(r"true resid norm +(\S+)", run.text)]
    (solve,) = run.solves
    assert [norms[0], norms[-1]] == pytest.approx([solve.rhs, solve.residual], rel=1e-5)


@pytest.mark.parametrize("role", [(*KSP, *CG), (*PC, "-ksp_rtol", 1e-10)], ids=["ksp", "pc"])
def test_numbers_that_are_not_finite_diverge_and_the_solver_recovers(client, role):
    run = client(*role, do="solve,nan_rhs,spoil,solve,mend,solve", ranks=2)
    reasons = ["CONVERGED_RTOL", "DIVERGED_NANORINF", "DIVERGED_PC_FAILED", "CONVERGED_RTOL"]
    assert [solve.reason for solve in run.solves] == reasons
    assert run.solves[-1].error < 1e-6


def test_a_breakdown_is_a_reason_or_on_request_an_error_with_its_cause(client):
    indefinite = ("-anchor", -3, "-echelon_options", "solver: {method: cg, preconditioner: none}")
    assert client(*KSP, *indefinite).solves[0].reason == "DIVERGED_INDEFINITE_MAT"
    text = client(*KSP, *indefinite, "-ksp_error_if_not_converged", fails=True).text
    assert re.search(r"DIVERGED_INDEFINITE_MAT\. Echelon: .*definite", text)


def test_a_bad_option_is_an_error_that_names_it(client):
    text = client(*KSP, "-echelon_options", "solver: {methd: cg}", fails=True).text
    assert re.search(r"PETSC ERROR: Echelon: .*methd", text)


def test_it_nests_in_petscs_own_preconditioners(client):
    blocks = ("-pc_type", "bjacobi", "-sub_ksp_type", "echelon")
    run = client("-ksp_type", "fgmres", "-ksp_rtol", 1e-11, *blocks, "-n", 20, ranks=2)
    assert_right(run)
