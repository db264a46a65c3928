"""echelon generate, checked against the operators built from Kronecker products."""

import functools
import itertools

import numpy as np
import pytest
from matrix_files import assert_same, load
from scipy.sparse import diags, kron, kronsum, triu
from scipy.sparse.csgraph import reverse_cuthill_mckee


def generated(echelon, kind, size, ranks=1):
    echelon("generate", kind, "--size", size, "a.h5", ranks=ranks).ok()
    return load(echelon.folder / "a.h5")


def tridiagonal(size, below, on, above):
    return diags([below, on, above], [-1, 0, 1], shape=(size, size))


def laplacian(size, dimensions):
    return functools.reduce(kronsum, [tridiagonal(size, -1, 2, -1)] * dimensions)


@pytest.mark.parametrize("kind, dimensions", [("poisson2d", 2), ("poisson3d", 3)])
def test_poisson(echelon, kind, dimensions):
    assert_same(generated(echelon, kind, 7, ranks=2), laplacian(7, dimensions))
    assert_same(generated(echelon, kind, 1, ranks=2), [[2 * dimensions]])


@pytest.mark.parametrize("kind", ["diffusion7", "diffusion27"])
def test_diffusion(echelon, kind):
    a = generated(echelon, kind, 6)
    line = tridiagonal(6, 1, 1, 1)
    stencil = laplacian(6, 3) if kind == "diffusion7" else kron(line, kron(line, line))
    assert_same(a != 0, stencil != 0)
    assert_same(a, a.T)
    edges = triu(a, 1).data
    assert len(set(edges)) == len(edges)
    assert edges.min() > -10 and edges.max() <= -1 / 3
    assert np.linalg.eigvalsh(a.toarray()).min() > 0.1
    # Rows sum to zero, except where the boundary takes a share.
    sums = (a @ np.ones(216)).reshape(6, 6, 6)
    assert np.abs(sums[1:-1, 1:-1, 1:-1]).max() < 1e-12
    assert (sums > 0.3).sum() == 6**3 - 4**3


def test_convection_diffusion(echelon):
    size, h = 5, 1 / 6
    _, y, x = (h * (1 + axis.ravel()) for axis in np.indices((size,) * 3))
    same = np.eye(size)
    expected = laplacian(size, 3).toarray()
    for axis, speed in enumerate([1 - 2 * y, 2 * x - 1, np.full(size**3, 0.5)]):
        for sign, difference in [(1, (-1, 1, 0)), (-1, (0, 1, -1))]:
            factors = [same, same, same]
            factors[2 - axis] = tridiagonal(size, *difference).toarray()
            flow = 100 * h * np.maximum(sign * speed, 0)
            expected = expected + flow[:, None] * functools.reduce(np.kron, factors)
    found = generated(echelon, "convection_diffusion", size, ranks=3).toarray()
    np.testing.assert_allclose(found, expected, rtol=1e-14)


def assert_definite_with_distinct_edges(a):
    assert_same(a, a.T)
    edges = triu(a, 1).data
    assert len(set(edges)) == len(edges)
    assert np.linalg.eigvalsh(a.toarray()).min() > 0.1


def bandwidth(a):
    return np.abs(np.subtract(*a.nonzero())).max()


def test_mesh(echelon):
    a = generated(echelon, "mesh", 7, ranks=2).tocsr()
    assert_definite_with_distinct_edges(a)
    assert triu(a, 1).nnz == 3 * 7 * 7 * 6 + 3 * 7 * 6 * 6 + 6**3
    assert len(set(np.diff(a.indptr))) > 10
    order = reverse_cuthill_mckee(a, symmetric_mode=True)
    assert bandwidth(a) <= 1.25 * bandwidth(a[order][:, order])


def test_three_unknowns_a_node(echelon):
    a = generated(echelon, "blocks3", 4)
    line = tridiagonal(4, 1, 1, 1)
    assert_same(a != 0, kron(line, kron(line, kron(line, np.ones((3, 3))))).tocsr() != 0)
    assert_definite_with_distinct_edges(a)


def test_anisotropy_and_jumps(echelon):
    line = tridiagonal(4, -1, 2, -1)
    assert_same(generated(echelon, "anisotropic", 4), kronsum(kronsum(1000 * line, line), line))
    a = generated(echelon, "jumps", 8).tocoo()
    conductivity = 1e6 ** ((np.indices((8, 8, 8)) // 2).sum(axis=0).ravel() % 2)
    edges = triu(a, 1)
    expected = 2 / (1 / conductivity[edges.row] + 1 / conductivity[edges.col])
    np.testing.assert_allclose(-edges.data, expected, rtol=1e-14)
    assert_same(a, a.T)


def element_stiffness(corners):
    """By Gauss quadrature of B^T C B, with Lame's constants 3 and 2."""
    material = np.diag([4.0] * 3 + [2.0] * 3)
    material[:3, :3] += 3
    stiffness = np.zeros((24, 24))
    for point in itertools.product(0.5 + np.array([-0.5, 0.5]) / np.sqrt(3), repeat=3):
        factors = np.where(corners == 1, point, 1 - np.array(point))
        slopes = (2 * corners - 1) * factors.prod(axis=1, keepdims=True) / factors
        strain = np.zeros((6, 8, 3))
        for row, (i, j) in enumerate([(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)]):
            strain[row, :, i], strain[row, :, j] = slopes[:, j], slopes[:, i]
        stiffness += strain.reshape(6, 24).T @ material @ strain.reshape(6, 24) / 8
    return stiffness


def test_elasticity(echelon, tmp_path):
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    stiffness = element_stiffness(corners)
    expected = np.zeros((81, 81))
    for origin in itertools.product((-1, 0, 1), (0, 1), (0, 1)):
        nodes = origin + corners
        free = np.repeat(nodes[:, 0] >= 0, 3)
        rows = (3 * nodes @ [[1], [3], [9]] + np.arange(3)).ravel()[free]
        expected[np.ix_(rows, rows)] += stiffness[np.ix_(free, free)]
    a = generated(echelon, "elasticity", 3, ranks=2)
    np.testing.assert_allclose(a.toarray(), expected, atol=1e-13)

    echelon("generate", "elasticity_modes", "--size", 3, "modes.h5").ok()
    modes = load(tmp_path / "modes.h5")
    assert np.linalg.matrix_rank(modes) == 6
    away_from_the_clamp = np.arange(81) // 3 % 3 > 0
    assert np.abs(a @ modes)[away_from_the_clamp].max() < 1e-13


def test_stokes(echelon):
    size = 4
    difference = tridiagonal(size, -1, 1, 0)  # of a cell's two faces, with a wall before the first
    along = difference.T @ difference
    across = along + diags(np.eye(size)[0])
    half = diags(1 - np.eye(size)[-1] / 2)
    same = diags(np.ones(size))

    def on_axes(factors):
        return functools.reduce(kron, factors[::-1])

    def unit(i, j):
        return np.outer(np.eye(4)[i], np.eye(4)[j])

    expected = 0
    for u in range(3):
        volumes = [half if axis == u else same for axis in range(3)]
        for axis in range(3):
            factors = [*volumes[:axis], along if axis == u else across, *volumes[axis + 1 :]]
            expected += kron(on_axes(factors), unit(u, u))
        divergence = kron(on_axes([difference if a == u else same for a in range(3)]), unit(3, u))
        expected -= divergence + divergence.T
    a = generated(echelon, "stokes", size, ranks=2)
    np.testing.assert_array_equal(a.toarray(), expected.toarray())
    assert np.linalg.cond(a.toarray()) < 1e3


def test_power_law(echelon):
    a = generated(echelon, "powerlaw", 20).tocsr()
    assert 14 * 8000 < a.nnz <= 16 * 8000
    # Under a Pareto law with exponent 2, one in sixteen exceeds twice the mean.
    for lengths in (np.diff(a.indptr), np.diff(a.tocsc().indptr)):
        assert 0.05 < (lengths > 32).mean() < 0.08
        assert lengths.max() > 500


@pytest.mark.parametrize("kind", ["diffusion27", "mesh", "powerlaw"])
def test_any_rank_count_writes_the_same_bytes(echelon, tmp_path, kind):
    files = set()
    for ranks in (1, 5):
        generated(echelon, kind, 12, ranks=ranks)
        files.add((tmp_path / "a.h5").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(
    "kind, size, code, phrase",
    [
        ("poison3d", 4, 2, "poisson3d"),
        ("poisson3d", 0, 2, "size"),
        ("poisson3d", 10**7, 2, "points along each side"),
        ("poisson3d", 10**4, 5, "too many for these ranks"),
    ],
)
def test_impossible_requests(echelon, tmp_path, kind, size, code, phrase):
    echelon("generate", kind, "--size", size, "a.h5", ranks=2).fails(code, phrase)
    assert not list(tmp_path.iterdir())
