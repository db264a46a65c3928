"""Systems with known answers, and answers that owe nothing to Echelon."""

from fractions import Fraction

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from support import write_matrix, write_vectors


def system(folder, a, b, **solver):
    case = {"matrix": write_matrix(folder / "a.h5", a), "operation": "solve"}
    return {**case, "rhs": write_vectors(folder / "b.h5", np.asarray(b) * 1.0), "solver": solver}


def error(x, answer):
    return float(abs(x - answer).max() / abs(np.asarray(answer)).max())


def unconverged(run):
    with h5py.File(run.report["output"]) as file:
        return file["unconverged"][...]


def bits(run):
    keys = ("result_hash", "iterations", "residual_history", "estimated_error")
    return [run.step.get(key) for key in keys]


def assert_goes_on_from(checkpoint, run):
    with h5py.File(checkpoint) as file:
        saved = file["numbers/history"][...]
    assert run.step["resumed_from"] == len(saved) - 1 > 0
    assert run.step["residual_history"][: len(saved)] == pytest.approx(saved, rel=1e-3)


def refined_lu(a, b):
    """SuperLU's answer, refined in long double."""
    a = sp.csr_matrix(a)
    weights = 1 / abs(a).max(axis=1).toarray().ravel()
    solve = scipy.sparse.linalg.splu(sp.csc_matrix(sp.diags(weights) @ a)).solve
    precise = np.result_type(a.dtype, np.longdouble)
    x = np.zeros(len(b), precise)
    for _ in range(5):
        x += solve((weights * (b - a.astype(precise) @ x)).astype(a.dtype))
    return x.astype(a.dtype)


def exact_residual(a, x, b):
    """b - A x for a real CSR matrix, rounded once."""
    r = list(map(Fraction, b))
    entries = a.tocoo()
    for i, j, value in zip(entries.row, entries.col, entries.data, strict=True):
        r[i] -= Fraction(value) * Fraction(x[j])
    return np.array(r, float)


def laplacian(size, edges, weights=None):
    i, j = np.transpose(edges)
    half = sp.coo_matrix((np.ones(len(i)) if weights is None else weights, (i, j)), (size, size))
    links = half + half.T
    return sp.csr_matrix(sp.diags(np.ravel(links.sum(axis=1))) - links)


def grid_edges(side):
    nodes = np.arange(side * side).reshape(side, side)
    across = np.column_stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()])
    return np.vstack([across, np.column_stack([nodes[:-1].ravel(), nodes[1:].ravel()])])


def neumann(side):
    return laplacian(side * side, grid_edges(side))


def dirichlet(side, drift=0.0):
    line = sp.diags([-1 - drift, 2, -1 + drift], [-1, 0, 1], shape=(side, side))
    return sp.csr_matrix(sp.kronsum(line, line))
