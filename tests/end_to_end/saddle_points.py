"""Finite-element saddle points on a square, assembled from Kronecker products."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.polynomial.legendre import leggauss


def integral(cells, test, trial):
    """The matrix of a product of two Lagrange bases on [0, 1], each as (degree, derivative)."""
    points, weights = leggauss(3)

    def basis(degree, derivative):
        nodes = np.linspace(-1, 1, degree + 1)
        shapes = [np.polyfit(nodes, one, degree) for one in np.eye(degree + 1)]
        values = [np.polyval(np.polyder(shape, derivative), points) for shape in shapes]
        return np.array(values) * (2 * cells) ** derivative

    element = basis(*test) * weights @ basis(*trial).T / (2 * cells)
    whole = np.zeros((test[0] * cells + 1, trial[0] * cells + 1))
    for cell in range(cells):
        rows, columns = (slice(p * cell, p * (cell + 1) + 1) for p in (test[0], trial[0]))
        whole[rows, columns] += element
    return sp.csr_matrix(np.where(np.abs(whole) < 1e-13, 0, whole))


@dataclass
class Flow:
    """The blocks for a velocity of this degree and a bilinear pressure. A node's two velocities are
    consecutive. Three sides are walls, and so is the fourth if the flow is enclosed."""

    cells: int = 24
    degree: int = 2
    enclosed: bool = False

    def __post_init__(self):
        line = np.linspace(0, 1, self.degree * self.cells + 1)
        points = np.column_stack([np.tile(line, len(line)), np.repeat(line, len(line))])
        x, y = points.T
        free = (x > 0) & (y > 0) & (y < 1) & ((x < 1) | (not self.enclosed))
        self.points = points[free]
        self.free = np.flatnonzero(np.repeat(free, 2))
        self.pressures = (self.cells + 1) ** 2

    def form(self, degrees, test=None, trial=None):
        """`test` and `trial` are the axes of their derivatives."""
        x, y = (
            integral(self.cells, (degrees[0], int(test == axis)), (degrees[1], int(trial == axis)))
            for axis in (0, 1)
        )
        return sp.kron(y, x)

    def velocity(self, *terms):
        """The sum of (2 x 2 coefficients, test axis, trial axis)."""
        whole = sum(sp.kron(self.form([self.degree] * 2, i, j), c, "csr") for c, i, j in terms)
        whole.eliminate_zeros()
        return whole[self.free][:, self.free]

    def laplacian(self):
        return self.velocity((np.eye(2), 0, 0), (np.eye(2), 1, 1))

    def strain(self):
        e = np.eye(2)
        crossed = [(np.outer(e[j], e[i]), i, j) for i in (0, 1) for j in (0, 1)]
        return self.laplacian() + self.velocity(*crossed)

    def mass(self):
        return self.velocity((np.eye(2), None, None))

    def wind(self):
        return self.velocity((np.eye(2), None, 0))

    def divergence(self):
        parts = [sp.kron(self.form([1, self.degree], None, j), np.eye(2)[j], "csr") for j in (0, 1)]
        return -sum(parts)[:, self.free]

    def pressure_mass(self):
        return self.form([1, 1])

    def pressure_laplacian(self):
        return self.form([1, 1], 0, 0) + self.form([1, 1], 1, 1)

    def fields(self):
        return np.r_[np.zeros(len(self.free)), np.ones(self.pressures)]

    def system(self, first, second=None, sign=1):
        b = self.divergence()
        return sp.bmat([[first, b.T], [sign * b, second]], "csr")


def mixed_darcy(cells, resistance):
    """Lowest-order Raviart-Thomas fluxes, with a resistance in each cell and the pressure given all
    round."""
    low, high = sp.eye(cells, cells + 1), sp.eye(cells, cells + 1, 1)
    same, k = sp.identity(cells), sp.diags(resistance)
    masses, differences = [], []
    for along in (lambda m: sp.kron(same, m), lambda m: sp.kron(m, same)):
        mean, difference = along((low + high) / 2), along(high - low)
        masses.append(mean.T @ k @ mean + difference.T @ k @ difference / 12)
        differences.append(difference)
    b = -sp.hstack(differences)
    return sp.bmat([[sp.block_diag(masses), b.T], [b, None]], "csr")
