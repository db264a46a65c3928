"""Multigrid finds the nodes and the rotations of an elastic body in its matrix."""

import itertools
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from jobs import outcome, stopped
from support import pattern, write_matrix, write_vectors

BEAM = (30, 4, 4)
STRIP = (80, 10)


@cache
def body(cells, poisson=0.3):
    """The points and the free stiffness of a box of linear simplices, with its nodes jittered."""
    d = len(cells)
    number = np.arange(np.prod(np.add(cells, 1))).reshape(np.add(cells, 1))
    points = np.indices(number.shape).reshape(d, -1).T.astype(float)
    inside = ((points > 0) & (points < cells)).all(axis=1)
    points[inside] += np.random.default_rng(1).uniform(-0.15, 0.15, (inside.sum(), d))
    corners = number[(slice(-1),) * d].reshape(-1, 1)
    strides = np.array(number.strides) // number.itemsize
    paths = [np.cumsum([0, *order]) for order in itertools.permutations(strides)]
    simplices = np.vstack([corners + path for path in paths])
    vertices = np.dstack([np.ones(simplices.shape), points[simplices]])
    gradients = np.linalg.inv(vertices)[:, 1:]
    g = np.einsum("e,eai,ebj->eiajb", abs(np.linalg.det(vertices)), gradients, gradients)
    blocks = 2 * poisson / (1 - 2 * poisson) * g + g.swapaxes(2, 4)
    blocks += np.einsum("eicjc,ab->eiajb", g, np.eye(d))
    rows = d * simplices[:, :, None] + np.arange(d)
    i, j = np.broadcast_arrays(rows[:, :, :, None, None], rows[:, None, None])
    k = sp.csr_matrix((blocks.ravel(), (i.ravel(), j.ravel())))
    return points, (k + k.T).tocsr()


def rigid_modes(points):
    count, d = points.shape
    modes = [np.tile(axis, count) for axis in np.eye(d)]
    for a, b in itertools.combinations(range(d), 2):
        turn = np.zeros((count, d))
        turn[:, a], turn[:, b] = -points[:, b], points[:, a]
        modes.append(turn.ravel())
    return np.column_stack(modes)


def clamped(cells, poisson=0.3, penalty=False, roller=False):
    """The matrix with one end clamped, and perhaps the other held up, and its modes."""
    points, k = body(cells, poisson)
    fixed = np.zeros(points.shape)
    fixed[points[:, 0] == 0] = 1
    fixed[points[:, 0] == cells[0], -1] = roller
    keep = sp.diags(1 - fixed.ravel())
    a = k + sp.diags(1e30 * fixed.ravel()) if penalty else keep @ k @ keep + sp.diags(fixed.ravel())
    return a.tocsr(), rigid_modes(points)


def case_for(echelon, a, modes=None, **settings):
    if modes is not None:
        settings["near_nullspace"] = write_vectors(echelon.folder / "modes.h5", modes)
    return {
        "matrix": write_matrix(echelon.folder / "a.h5", a),
        "operation": "solve",
        "rhs": write_vectors(echelon.folder / "b.h5", a @ pattern(a.shape[0])),
        "solver": {"method": "cg", "preconditioner": {"type": "amg", **settings}, "accuracy": 1e-7},
        "validate": False,
    }


def solved(echelon, a, modes=None, **settings):
    run = echelon.run(case_for(echelon, a, modes, **settings)).ok()
    assert run.result == pytest.approx(pattern(a.shape[0]), abs=1e-6)
    return run.step


def renumbered(a, modes, order):
    return a[order][:, order].sorted_indices(), modes[order]


def by_fields(a, modes):
    return renumbered(a, modes, np.arange(a.shape[0]).reshape(-1, 3).T.ravel())


def shuffled(a, modes):
    nodes = np.random.default_rng(2).permutation(np.arange(a.shape[0]).reshape(-1, 3))
    return renumbered(a, modes, nodes.ravel())


BODIES = {
    "strip": lambda: clamped(STRIP),
    "shuffled": lambda: shuffled(*clamped(BEAM)),
    "by_fields": lambda: by_fields(*clamped(BEAM)),
    "rubbery": lambda: clamped(BEAM, poisson=0.48),
    "plate_on_rollers": lambda: clamped((20, 20, 2), roller=True),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_matrix_alone_does_nearly_as_well_as_the_true_modes(echelon, name):
    a, modes = BODIES[name]()
    with_modes = solved(echelon, a, modes)["iterations"]
    assert solved(echelon, a)["iterations"] <= 1.25 * with_modes
    shifts = modes[:, : (2 if name == "strip" else 3)]
    assert solved(echelon, a, shifts)["iterations"] >= 1.5 * with_modes


def test_penalties_and_a_mass_term_hide_nothing(echelon):
    a, modes = clamped(BEAM, roller=True)
    most = 1.25 * solved(echelon, a, modes)["iterations"]
    assert solved(echelon, clamped(BEAM, penalty=True, roller=True)[0])["iterations"] <= most
    assert solved(echelon, a + 1e-4 * sp.identity(a.shape[0]))["iterations"] <= most


def on_rollers(cells, first_only=False):
    """A box on planes of symmetry: with identity rows, with those rows removed, and its modes.

    With `first_only` it is held up at its first face and clamped at its last. Its whole nodes then
    start at multiples of 3, as if none were short.
    """
    points, k = body(cells)
    free = points != 0
    if first_only:
        free[:, :-1] = True
        free[:, -1] = points[:, 0] != 0
        free[points[:, 0] == cells[0]] = False
    free, modes = free.ravel(), rigid_modes(points)
    keep = sp.diags(1.0 * free)
    whole = (keep @ k @ keep + sp.diags(1.0 - free)).tocsr()
    return whole, k[free][:, free].sorted_indices(), modes[free]


@pytest.mark.parametrize(
    "cells, first_only", [(STRIP, False), ((9, 8, 7), False), ((30, 5, 4), True)]
)
def test_removed_components_cost_little_more_than_identity_rows(echelon, cells, first_only):
    whole, a, modes = on_rollers(cells, first_only)
    most = 1.25 * solved(echelon, whole)["iterations"]
    assert solved(echelon, a)["iterations"] <= most
    assert solved(echelon, a, modes)["iterations"] <= most
    assert solved(echelon, a, block_size=1)["iterations"] >= 1.5 * most


def test_auto_sees_short_nodes_and_coordinates_are_refused(echelon):
    _, a, _ = on_rollers(STRIP)
    case = {**case_for(echelon, a), "solver": {}}
    assert "2 unknowns a node" in echelon.run(case).ok().stdout
    points = write_vectors(echelon.folder / "points.h5", body(STRIP)[0])
    echelon.run(case_for(echelon, a, coordinates=points)).fails(2, "single unknowns were removed")


def stencil(*lines):
    """The Laplacian of bilinear or trilinear elements on a grid with so many points a side."""
    total = 0
    for derived in range(len(lines)):
        term = sp.identity(1)
        for axis, size in enumerate(lines):
            entries = [-1, 2, -1] if axis == derived else [1, 4, 1]
            term = sp.kron(term, sp.diags(entries, [-1, 0, 1], shape=(size, size)))
        total = total + term
    return total.tocsr()


@pytest.mark.parametrize(
    "make",
    [
        lambda: stencil(12, 10, 12),
        lambda: stencil(15, 15, 5),
        lambda: sp.kron(stencil(20, 30), np.eye(3), "bsr").tocsr(),
    ],
    ids=["scalar", "thin", "vector_laplacian"],
)
def test_equations_that_are_not_coupled_have_no_nodes(echelon, make):
    hashes = [solved(echelon, make(), block_size=size)["result_hash"] for size in ("auto", 1)]
    assert hashes[0] == hashes[1]


@pytest.mark.parametrize("unknowns", [4, 6])
def test_dense_blocks_are_nodes_though_nothing_cancels(echelon, unknowns):
    reaction = sp.kron(sp.identity(400), 0.01 * np.ones((unknowns, unknowns)))
    a = (sp.kron(stencil(20, 20), np.eye(unknowns) + 0.1) + reaction).tocsr()
    hashes = [solved(echelon, a, block_size=size)["result_hash"] for size in ("auto", unknowns, 1)]
    assert hashes[0] == hashes[1] != hashes[2]


# With over 512 nodes, so that two ranks share them, and the ranks' rows end within nodes.
@pytest.mark.parametrize(
    "make",
    [lambda: by_fields(*shuffled(*clamped((8, 7, 7))))[0], lambda: on_rollers((8, 7, 7))[1]],
    ids=["by_fields", "short_nodes"],
)
def test_same_bits_on_any_ranks_on_the_gpu_and_across_a_restart(echelon, emulated, make):
    case = case_for(echelon, make())
    expected = outcome(echelon.run(case))
    case["checkpoint"] = {"directory": "saved"}
    stopped(emulated.run({**case, "backend": "cuda", "stop_after": 1}, ranks=2))
    resumed = echelon.run(case, ranks=3)
    assert resumed.step["resumed_from"] == 1
    assert outcome(resumed) == expected


@pytest.mark.parametrize("name", ["shuffled", "by_fields"])
def test_a_renumbering_keeps_the_nodes_that_were_found(echelon, name):
    a, _ = BODIES[name]()
    as_given = solved(echelon, a)["iterations"]
    run = echelon.run({**case_for(echelon, a), "reorder": "rcm"}, ranks=2).ok()
    assert run.result == pytest.approx(pattern(a.shape[0]), abs=1e-6)
    assert run.step["iterations"] <= 1.25 * as_given
