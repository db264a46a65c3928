"""Results keep their bits from one version to the next, unless a change means to alter them.

The hashes are the `result_hash` that the program of commit 24d864e reported. Other tests say
whether an answer is right; these only say that it is the same.

When a change alters bits on purpose, the failure shows the new hash of each step that moved. Check
that only the steps you expected are among them, copy their hashes into this file, and say in
CHANGELOG.md which results change.
"""

import numpy as np
import pytest
import scipy.sparse as sp
from support import write_matrix

SYMMETRIC = {"generate": "diffusion7", "size": 9}
CONVECTION = {"generate": "convection_diffusion", "size": 8}
LARGER = {"generate": "poisson3d", "size": 16}
ELASTICITY = {"generate": "elasticity", "size": 6}
COLUMNS = {"random": 3, "columns": 3}


def product(matrix, vector="pattern", **keys):
    return {"operation": "spmv", "matrix": matrix, "vector": vector, **keys}


def trisolve(matrix, triangle, rhs="pattern", **keys):
    side = {"triangle": triangle, "extract": True}
    return {"operation": "trisolve", "matrix": matrix, "rhs": rhs, **side, **keys}


def solve(matrix, method, preconditioner, rhs="manufactured", **solver):
    solver = {"method": method, "preconditioner": preconditioner, **solver}
    return {"operation": "solve", "matrix": matrix, "rhs": rhs, "solver": solver}


STEPS = {
    "product": product(CONVECTION),
    "product_transposed": product({"generate": "mesh", "size": 6}, COLUMNS, transpose=True),
    "product_complex": product("complex.h5", transpose="conjugate"),
    "lower": trisolve(CONVECTION, "lower"),
    "upper_transposed": trisolve(SYMMETRIC, "upper", COLUMNS, transpose=True),
    "lower_complex": trisolve("complex.h5", "lower"),
    "auto_symmetric": solve(LARGER, "cg", "auto"),
    "auto_convection": solve(CONVECTION, "bicgstab", "auto"),
    "cg_none": solve(SYMMETRIC, "cg", "none", rtol=1e-4),
    "cg_jacobi": solve(SYMMETRIC, "cg", "jacobi", COLUMNS),
    "cg_chebyshev": solve(SYMMETRIC, "cg", {"type": "chebyshev", "degree": 4}),
    "cg_ic0": solve(SYMMETRIC, "cg", "ic0"),
    "cg_ic0_multicolor": solve(SYMMETRIC, "cg", {"type": "ic0", "ordering": "multicolor"}),
    "cg_amg": solve(LARGER, "cg", "amg"),
    "cg_amg_elasticity": solve(ELASTICITY, "cg", {"type": "amg", "sweeps": 1, "cycle": "w"}),
    "minres_sgs": solve(SYMMETRIC, "minres", "sgs"),
    "gmres_ilu0": solve(CONVECTION, "gmres", "ilu0", restart=5),
    "gmres_ilut": solve(CONVECTION, "gmres", {"type": "ilut", "ordering": "amd", "matching": True}),
    "fgmres_amg": solve(CONVECTION, "fgmres", "amg"),
    "bicgstab_iluk": solve(CONVECTION, "bicgstab", {"type": "iluk", "ordering": "rcm"}),
    "complex_gmres": solve("complex.h5", "gmres", "ilu0"),
    "complex_bicgstab": solve("complex.h5", "bicgstab", "jacobi", COLUMNS),
    "hermitian_cg": solve("hermitian.h5", "cg", "ic0"),
    "singular": solve("singular.h5", "cg", "auto"),
}

# For each step, in double and in single precision.
HASHES = {
    "product": ("efb888ed117ca88c", "c1152396f0f92b92"),
    "product_transposed": ("3e681cd34465229f", "792c175e2f31cf7b"),
    "product_complex": ("856916a68bf2003f", "eb18ebb227dad2a7"),
    "lower": ("f8b3306ba1571d63", "2ad4d12d0c0fbefc"),
    "upper_transposed": ("8fe15d45fa4e95b3", "4027ed5e2fc90906"),
    "lower_complex": ("c0238a6182cb1d0e", "6244417a31eb51b3"),
    "auto_symmetric": ("6e55ecb713853840", "e1b9765a80c9f4f6"),
    "auto_convection": ("6592bac813df4170", "891c0505e885a0de"),
    "cg_none": ("0083ce257d8204df", "f9969a6f6e0d79c5"),
    "cg_jacobi": ("50c824b319ccaf2b", "f1a2401b31b3c994"),
    "cg_chebyshev": ("0e00b10a668b6543", "9354ebbe9a2652d7"),
    "cg_ic0": ("183c4cd221969eba", "8ebd65cdbedd6722"),
    "cg_ic0_multicolor": ("53cddb8658c968b8", "985fe54490dae46f"),
    "cg_amg": ("89e7de6d94f5441e", "67d5c798b83eae80"),
    "cg_amg_elasticity": ("639101e547f7ea86", "f6668abb1451c6e4"),
    "minres_sgs": ("93c6debce2671d92", "1a8ead45635d8620"),
    "gmres_ilu0": ("d2ab2030a4d5e750", "85247a4d272a8eec"),
    "gmres_ilut": ("e0d6c5a1121428ba", "9d8fb98b09fc59fc"),
    "fgmres_amg": ("87f4301c15c2d8bd", "5dc864dee78b2c52"),
    "bicgstab_iluk": ("e0f2c1abf051c29d", "9d8fb98b09fc59fc"),
    "complex_gmres": ("76dcc3d33e948166", "b1b7aca479994af6"),
    "complex_bicgstab": ("32de8f2a33abb0b5", "e47bcf6217a0cc6c"),
    "hermitian_cg": ("ec9171dddee2f4a3", "c72c117640a19ab1"),
    "singular": ("83d3dad3986454de", "5df481355de63d35"),
}


def write_matrices(folder):
    """On a 12 x 12 grid. Every entry is exact in binary, so no version of NumPy changes it."""
    forward = sp.eye(12, k=1)
    coupling = sp.kronsum(forward, forward / 2)
    both_ways = coupling + coupling.T
    laplacian = sp.diags(np.ravel(both_ways.sum(axis=1))) - both_ways
    shifted = laplacian + sp.eye(144)
    write_matrix(folder / "singular.h5", laplacian)
    write_matrix(folder / "hermitian.h5", shifted + 0.25j * (coupling - coupling.T))
    write_matrix(folder / "complex.h5", (1 + 0.5j) * shifted + 0.25 * coupling)


@pytest.mark.parametrize("precision, ranks", [("double", 1), ("double", 3), ("single", 1)])
def test_results_have_their_pinned_hashes(echelon, tmp_path, precision, ranks):
    write_matrices(tmp_path)
    case = {"steps": list(STEPS.values()), "precision": precision, "backend": "cpu"}
    steps = echelon.run(case, ranks=ranks).ok().report["steps"]
    found = {name: step["result_hash"] for name, step in zip(STEPS, steps, strict=True)}
    assert found == {name: pair[precision == "single"] for name, pair in HASHES.items()}
