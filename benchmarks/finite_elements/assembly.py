"""Assembles the systems: those of problems.py, and Stokes flow in a cube."""

import importlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from race import BUILD, SHARED


def problems() -> Any:
    if not (SHARED / "problems.py").exists():
        raise SystemExit(f"problems.py, which makes the systems, is not in {SHARED}")
    if str(SHARED) not in sys.path:
        sys.path += [str(SHARED), str(BUILD / "test-modules")]
    return importlib.import_module("problems")


def cubic_cavity(n: int) -> Any:
    """Lid-driven Stokes flow on Taylor-Hood tetrahedra. The pressure is not pinned."""
    made = problems()
    velocity = made.fem.Basis(made.box(n), made.fem.ElementTetP2(), intorder=2)
    pressure = velocity.with_element(made.fem.ElementTetP1())
    viscous = sp.kron(made.laplace.assemble(velocity), sp.identity(3), "csr")

    def derivative(axis: int) -> Any:
        form = made.fem.BilinearForm(lambda u, q, _: -u.grad[axis] * q)
        return sp.kron(form.assemble(velocity, pressure), sp.identity(3, format="csr")[axis], "csr")

    divergence = derivative(0) + derivative(1) + derivative(2)
    x, y, z = points = 2 * velocity.doflocs - 1
    walls = np.flatnonzero(np.repeat(abs(points).max(axis=0) > 1 - 1e-9, 3))
    lid = np.kron((z > 1 - 1e-9) * (1 - x**4) * (1 - y**4), [1, 0, 0])
    field = np.repeat([0, 1], [3 * velocity.N, pressure.N])
    whole = sp.bmat([[viscous, divergence.T], [divergence, None]], "csr")
    a, b = made.constrain(whole, np.zeros(len(field)), walls, lid[walls])
    mass = made.mass.assemble(pressure)
    return made.System(a, b, {"field": field, "nullspace": 1.0 * field, "schur": mass})


def assemble(name: str, growth: float, file: Path) -> None:
    """`growth` multiplies the cells along a side. A pressure mass matrix goes beside the file."""
    recipe = (problems().CATALOGUE | {"stokes_3d": partial(cubic_cavity, 16)})[name]
    system = recipe.func(round(growth * recipe.args[0]), **recipe.keywords)
    if "schur" in system.extras:
        sp.save_npz(file.with_suffix(".mass.npz"), system.extras["schur"], compressed=False)
    unfinished = file.with_suffix(".partial")
    problems().write(system, unfinished)
    unfinished.rename(file)
