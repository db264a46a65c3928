"""Singular systems: null spaces that are found or given, and right-hand sides that do not fit."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from answers import bits, dirichlet, error, grid_edges, laplacian, neumann, system, unconverged
from support import pattern, write_vectors


def dipole(n, sink=1.0):
    return np.eye(n)[0] - sink * np.eye(n)[-1]


def least_squares(a, b):
    return np.linalg.pinv(a.toarray(), rcond=1e-12) @ b


def saddle_point():
    """A pressure on a graph of 20 nodes, which only its differences tie to 36 velocities."""
    random = np.random.default_rng(1)
    ends = np.column_stack([np.arange(36) % 20, (np.arange(36) * 7 // 5 + 1) % 20])
    signs = np.outer(random.uniform(1, 2, 36), [1, -1])
    gradient = sp.coo_matrix((signs.ravel(), (np.repeat(np.arange(36), 2), ends.ravel())))
    return sp.bmat([[dirichlet(6), gradient], [gradient.T, None]], "csr")


def markov():
    """Its rows sum to zero, and its columns do not."""
    links = abs(neumann(7) - sp.diags(neumann(7).diagonal()))
    links.data = np.random.default_rng(1).uniform(0.5, 2, links.nnz)
    return sp.csr_matrix(sp.diags(np.ravel(links.sum(axis=1))) - links)


def shuffled(a):
    order = np.random.default_rng(1).permutation(a.shape[0])
    return sp.csr_matrix(a)[order][:, order]


SINGULAR = {
    "neumann": lambda: neumann(14),
    "one component": lambda: sp.block_diag([dirichlet(5), neumann(6)], "csr"),
    "many components": lambda: shuffled(sp.block_diag([neumann(2)] * 70 + [[[0.0]], neumann(9)])),
    "pressure": saddle_point,
    "not symmetric": markov,
    "complex": lambda: (1 + 2j) * neumann(6),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_a_consistent_system_gives_the_answer_with_no_null_part(echelon, tmp_path, name):
    a = SINGULAR[name]()
    b = a @ pattern(a.shape[0])
    run = echelon.run(system(tmp_path, a, b)).ok()
    assert error(run.result, least_squares(a, b)) <= 1e-7
    assert run.step["singular"]
    assert "the matrix is singular" in run.stdout
    expected = bits(run)
    assert bits(echelon.run(system(tmp_path, a, b), ranks=5).ok()) == expected


@pytest.mark.parametrize("name", SINGULAR)
def test_an_inconsistent_system_is_named(echelon, tmp_path, name):
    a = SINGULAR[name]()
    b = a @ pattern(a.shape[0]) + 1e-5
    run = echelon.run(system(tmp_path, a, b), ranks=2).fails(3, "inconsistent", "nullspace")
    assert run.step["reason"] == "inconsistent"
    assert run.step["iterations"] == 0 or name == "not symmetric"


def test_no_solution_keeps_the_start(echelon, tmp_path):
    case = system(tmp_path, neumann(14), dipole(196, 0.99))
    run = echelon.run(case).fails(3, "inconsistent")
    assert not unconverged(run).any()
    assert run.step["relative_residual"] == 1
    guess = pattern(196) - pattern(196).mean()
    run = echelon.run({**case, "initial_guess": guess}).fails(3, "inconsistent")
    assert error(unconverged(run), guess) <= 1e-15


@pytest.mark.parametrize("precision, accuracy", [("double", 1e-7), ("single", 1e-3)])
@pytest.mark.parametrize(
    "solver",
    [{}, {"rtol": 1e-5}, {"preconditioner": "amg"}, {"method": "minres", "preconditioner": "none"}],
    ids=str,
)
def test_many_solutions(echelon, tmp_path, solver, precision, accuracy):
    case = {**system(tmp_path, neumann(24), dipole(576), **solver), "initial_guess": "ones"}
    run = echelon.run({**case, "precision": precision}, ranks=2).ok()
    answer = least_squares(neumann(24), dipole(576))
    assert error(run.result, answer) <= (1e-3 if "rtol" in solver else accuracy)
    assert abs(run.result.mean()) <= 1e-6


@pytest.mark.parametrize("nullspace", ["constant", "ones", [[2, 0]] * 196])
def test_a_named_null_space_leaves_the_inconsistent_part_out(echelon, tmp_path, nullspace):
    b = dipole(196, 0.5)
    run = echelon.run({**system(tmp_path, neumann(14), b), "nullspace": nullspace}, ranks=2).ok()
    assert error(run.result, least_squares(neumann(14), b)) <= 1e-7
    assert run.step["inconsistency"] == pytest.approx(0.5 / 14 / np.linalg.norm(b))
    assert "left out" in run.stdout


@pytest.mark.parametrize("factor", [1, 1 + 1j])
def test_given_vectors_have_the_same_bits_everywhere(echelon, emulated, tmp_path, factor):
    """A free beam, whose null space is the straight lines."""
    bending = sp.diags([1, -2, 1], [0, 1, 2], shape=(28, 30))
    a = sp.csr_matrix(bending.T @ bending)
    lines = np.column_stack([np.ones(30), factor * np.arange(30.0), 3 - np.arange(30.0)])
    b = np.column_stack([pattern(30), np.eye(30)[3]])
    case = system(tmp_path, a, b, preconditioner="jacobi")
    case["nullspace"] = write_vectors(tmp_path / "lines.h5", lines)
    run = echelon.run(case).ok()
    assert error(run.result, least_squares(a, b)) <= 1e-6
    expected = bits(run)
    assert bits(emulated.run({**case, "backend": "cuda"}, ranks=3).ok()) == expected
    renumbered = echelon.run({**case, "reorder": "rcm"}, ranks=2).ok()
    assert error(renumbered.result, least_squares(a, b)) <= 1e-6
    case["checkpoint"] = {"directory": "saved"}
    assert echelon.run({**case, "stop_after": expected[1] - 2}, ranks=2).code == 75
    assert bits(echelon.run(case, ranks=4).ok()) == expected


@pytest.mark.parametrize("nullspace", ["auto", "constant", "ones"])
@pytest.mark.parametrize("factors", [[1, -1], [1e12] * 6 + [1] * 30], ids=["signs", "sizes"])
def test_scaled_rows_change_no_answer(echelon, tmp_path, factors, nullspace):
    a = sp.diags(np.resize(factors, 36) * 1.0) @ neumann(6)
    run = echelon.run({**system(tmp_path, a, a @ pattern(36)), "nullspace": nullspace}).ok()
    assert error(run.result, pattern(36) - pattern(36).mean()) <= 1e-7


def test_a_null_vector_that_lies_in_the_range_is_not_left_out(echelon, tmp_path):
    case = {**system(tmp_path, [[0.0, 1], [0, 0]], [1, 0]), "nullspace": [1, 0]}
    assert echelon.run(case).ok().result == pytest.approx([0, 1])


def test_a_load_that_is_wholly_left_out(echelon, tmp_path):
    case = {**system(tmp_path, neumann(5), np.ones(25)), "nullspace": "constant"}
    run = echelon.run({**case, "initial_guess": "pattern"}, ranks=2).ok()
    assert not run.result.any()
    assert run.step["inconsistency"] == pytest.approx(1)


def test_rounding_in_stiff_rows_is_no_inconsistency(echelon, tmp_path):
    edges = grid_edges(12)
    stiffness = np.where(edges.max(axis=1) < 60, 1e10, 1) * pattern(len(edges)) / 3
    a = laplacian(144, edges, stiffness)
    answer = pattern(144) - pattern(144).mean()
    assert error(echelon.run(system(tmp_path, a, a @ answer)).ok().result, answer) <= 1e-4


def test_a_small_shift_is_not_taken_for_a_singular_matrix(echelon, tmp_path):
    a = neumann(10) + 2.0**-36 * sp.identity(100)
    run = echelon.run(system(tmp_path, a, a @ pattern(100))).ok()
    assert not run.step["singular"]
    assert error(run.result, pattern(100)) <= 1e-6


@pytest.mark.parametrize("name", ["plsk1919", "stokes64"])
def test_a_consistent_system_with_other_null_vectors_gives_one_answer(
    echelon, tmp_path, data, name
):
    a = scipy.io.mmread(data / "matrices" / f"{name}.mtx.gz").tocsr()
    b = a @ pattern(a.shape[0])
    x = echelon.run(system(tmp_path, a, b)).ok().result
    assert np.linalg.norm(b - a @ x) <= 1e-12 * np.linalg.norm(b)


def test_none_turns_the_search_off(echelon, tmp_path):
    case = {**system(tmp_path, neumann(6), dipole(36), rtol=1e-8), "nullspace": "none"}
    assert not echelon.run(case).ok().step["singular"]


@pytest.mark.parametrize(
    "nullspace, phrase",
    [
        ("constant", "does not annihilate"),
        ([1] * 15, "has 15 rows"),
        ("zeros", "only zeros"),
        ("constnt", "did you mean `constant`"),
    ],
)
def test_a_wrong_null_space_is_refused(echelon, tmp_path, nullspace, phrase):
    case = {**system(tmp_path, dirichlet(4), pattern(16)), "nullspace": nullspace}
    echelon.run(case, ranks=2).fails(2, phrase)
