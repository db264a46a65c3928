"""PETSc's own tutorials, unchanged, against their answers with PETSc's own solvers."""

import re

import pytest

KSP = ("-ksp_type", "echelon")
LU = ("-ksp_type", "preonly", "-pc_type", "lu")


def number(pattern, text):
    return float(re.search(pattern + r" *([-+.\de]+)", text)[1])


@pytest.mark.parametrize("role", [KSP, ("-pc_type", "echelon", "-ksp_rtol", 1e-10)])
def test_laplacian_with_a_known_answer(petsc, role):
    text = petsc("ksp_ex2", "-m", 60, "-n", 60, *role, ranks=2)
    assert number("Norm of error", text) < 1e-6


def test_neumann_problem_has_the_error_of_its_discretisation(petsc):
    own = petsc("ksp_ex34", "-ksp_rtol", 1e-12)
    text = petsc("ksp_ex34", *KSP, ranks=2)
    assert number("Error norm", text) == pytest.approx(number("Error norm", own), rel=1e-5)


def test_elasticity_with_rigid_body_modes_and_three_sets_of_values(petsc):
    options = ("-ne", 9, "-use_mat_nearnullspace", "-two_solves", "-ksp_converged_reason")
    text = petsc("ksp_ex56", *options, *KSP, "-echelon_options", "solver: {preconditioner: amg}")
    iterations = [int(n) for n in re.findall(r"CONVERGED_RTOL iterations (\d+)", text)]
    assert len(iterations) == 3 and max(iterations) < 30
    assert number(r"\|b-Ax\|/\|b\|=", text) < 1e-8


def test_newton_for_the_driven_cavity_follows_the_path_of_exact_solves(petsc):
    options = ("-da_refine", 3, "-lidvelocity", 50, "-grashof", 1000, "-snes_monitor")
    exact, ours = (
        [float(norm) for norm in re.findall(r"Function norm (\S+)", text)]
        for text in (petsc("snes_ex19", *options, *LU), petsc("snes_ex19", *options, *KSP, ranks=3))
    )
    assert len(exact) > 3
    assert ours == pytest.approx(exact, rel=1e-4, abs=1e-9 * exact[0])
