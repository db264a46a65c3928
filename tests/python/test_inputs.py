"""The forms in which matrices, vectors and options may come."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from systems import assert_close, assert_same_bits, grid, uniform

import echelon

A = grid(6) + scipy.sparse.eye(36, k=2, format="csr")
DENSE = A.toarray()
B = uniform(36, 3)


def frozen(matrix):
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def with_arrays(**arrays):
    """Sets them behind the back of SciPy's constructor."""
    matrix = A.copy()
    vars(matrix).update(arrays)
    return matrix


def backwards_and_twice(dtype):
    rows = [range(*A.indptr[i : i + 2])[::-1] for i in range(36)]
    values = np.concatenate([[*2 * A.data[row], *-A.data[row]] for row in rows]).astype(dtype)
    indices = np.concatenate([np.tile(A.indices[row], 2) for row in rows])
    return scipy.sparse.csr_matrix((values, indices, 2 * A.indptr), A.shape)


MATRICES = {
    f"{name}_{kind}": getattr(scipy.sparse, f"{name}_{kind}")(A)
    for name in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for kind in ("matrix", "array")
} | {
    "blocks": A.tobsr((3, 3)),
    "oblong blocks": A.tobsr((2, 3)),
    "blocks too large for a hint": A.tobsr((36, 36)),
    "unsorted duplicates": frozen(backwards_and_twice(float)),
    "integer duplicates": frozen(backwards_and_twice(np.int16)),
    "coordinate duplicates": backwards_and_twice(float).tocoo(),
    "read-only csc": frozen(backwards_and_twice(float).tocsc()),
    "float32": A.astype(np.float32),
    "long double": A.astype(np.longdouble),
    "int64 indices": with_arrays(indices=A.indices.astype("i8"), indptr=A.indptr.astype("i8")),
    "mixed indices": with_arrays(indptr=A.indptr.astype("i8")),
    "odd indices": with_arrays(indices=A.indices.astype("u2"), indptr=A.indptr.astype(">i4")),
    "strided values": with_arrays(data=np.repeat(A.data, 2)[::2]),
    "spare room": with_arrays(data=np.r_[A.data, 9], indices=np.r_[A.indices, 0]),
    "dense": DENSE,
    "dense, big-endian": DENSE.astype(">f8"),
    "lists": DENSE.astype(int).tolist(),
}


def state(matrix):
    """Unlike SciPy's comparisons, it neither sorts nor sums."""
    arrays = [getattr(matrix, name, None) for name in ("data", "indices", "indptr", "row", "col")]
    return [(id(a), a.tolist()) for a in arrays if isinstance(a, np.ndarray) and a.base is None]


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_in_any_form_is_read_and_left_as_it_was(name):
    matrix = MATRICES[name]
    before = state(matrix)
    assert_close(echelon.multiply(matrix, B), DENSE @ B, 1e-15)
    assert_close(echelon.solve(matrix, B), np.linalg.solve(DENSE, B))
    assert state(matrix) == before


def test_repeated_booleans_are_still_one():
    matrix = scipy.sparse.csr_matrix(([True] * 4, [1, 0, 1, 1], [0, 3, 4]), (2, 2))
    assert echelon.multiply(matrix, [1, 10]).tolist() == [11, 10]
    assert matrix.indices.tolist() == [1, 0, 1, 1]


def misaligned(values):
    packed = np.zeros(values.shape, [("flag", "i1"), ("value", "f8")])
    packed["value"] = values
    return packed["value"]


VECTORS = {
    "one": B[:, 0].copy(),
    "one column": B[:, :1],
    "rows together": B,
    "columns together": np.asfortranarray(B),
    "gaps": uniform(72, 9)[::2, 1::3],
    "backwards": B[::-1, ::-1],
    "one, backwards": B[::-1, 1],
    "repeated rows": np.broadcast_to(B[0], (36, 3)),
    "repeated columns": np.broadcast_to(B[:, :1], (36, 3)),
    "overlapping": np.lib.stride_tricks.sliding_window_view(uniform(38), 3),
    "misaligned": misaligned(B),
    "big-endian": B.astype(">f8"),
    "float32": B.astype(np.float32),
    "float16": B.astype(np.float16),
    "integers": np.arange(36),
    "booleans": B > 0,
    "list": B.tolist(),
    "complex": B + 1j * B[::-1],
    "complex, by columns": np.asfortranarray(B + 1j * B[::-1]),
    "one complex64": (B + 1j * B[::-1]).astype(np.complex64)[:, 1],
    "real part": (B + 1j).real,
}


@pytest.mark.parametrize("factor", [1, 1 + 2j])
@pytest.mark.parametrize("name", VECTORS)
def test_vectors_in_any_form_are_read_and_left_as_they_were(name, factor):
    b, before = VECTORS[name], np.array(VECTORS[name])
    plain = before.astype(np.result_type(before, float))
    expected = np.linalg.solve(factor * DENSE, plain)
    with echelon.Solver(factor * A) as solver:
        found = [echelon.solve(factor * A, b), solver.solve(b), solver.solve(b, guess=b)]
    for x in found:
        assert x.dtype == expected.dtype
        assert_close(x, expected)
    with echelon.Solver(factor * A, operation="spmv") as product:
        assert_close(product.multiply(b), factor * DENSE @ plain, 1e-15)
    assert_same_bits(np.array(b), before)


def test_a_sparse_right_hand_side_is_made_dense():
    assert_close(echelon.solve(A, scipy.sparse.eye(36)), np.linalg.inv(DENSE))


@pytest.mark.parametrize("scalar", ["float64", "float32", "complex128", "complex64"])
@pytest.mark.parametrize("index", ["int32", "int64"])
def test_native_arrays_are_not_copied(scalar, index):
    matrix = grid(200).astype(scalar)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    x = uniform(80_000, 4).astype(scalar)[::2, ::2]
    tracemalloc.start()  # which sees NumPy's memory, and not the library's
    y = echelon.multiply(matrix, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y.nbytes <= peak < y.nbytes + matrix.indptr.nbytes / 2


class OnDevice:
    __cuda_array_interface__ = {}


def broken_csc():
    matrix = A.tocsc()
    matrix.indices[5] = 10**9
    return matrix


@pytest.mark.parametrize(
    ("matrix", "b", "phrase"),
    [
        (A, B[:35], "35 rows"),
        (A, 1.0, "shape"),
        (A, B[:, :0], "k > 0"),
        (A, B[:, :, None], "shape"),
        (A, None, "not NoneType"),
        (A, ["one"] * 36, "must hold numbers"),
        (A, [[1], [1, 2]], "b "),
        (A, np.full(36, np.nan), "not finite"),
        (A, np.ma.masked_less(B, 0), "masked"),
        (A, OnDevice(), "GPU's memory"),
        (with_arrays(indptr=OnDevice()), B, "GPU's memory"),
        (A[:, :35], B, "square"),
        (A[:, :0], B, "no columns"),
        (B[:, 0], B, "two dimensions"),
        ("A.mtx", B, "must hold numbers"),
        (scipy.sparse.linalg.aslinearoperator(A), B, "LinearOperator"),
        (A * np.inf, B, "finite"),
        (with_arrays(indptr=A.indptr[:-1]), B, "shapes"),
        (with_arrays(data=A.data[:-1]), B, "shapes"),
        (with_arrays(indptr=A.indptr * 2), B, "pointers"),
        (with_arrays(indices=A.indices + 1), B, "36"),
        (broken_csc(), B, "A: .*36"),
    ],
)
def test_bad_arrays_are_refused(matrix, b, phrase):
    with pytest.raises(ValueError, match=phrase):
        echelon.solve(matrix, b)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"solvr": {}}, "solvr"),
        ({"solver": {"method": "cg\n: {é"}}, "method"),
        ({"solver": {"rtol": float("nan")}}, "rtol"),
        ({"solver": {"rtol": B}}, "solver.rtol cannot be of type ndarray"),
        ({"solver": {"rtol": 1j}}, "solver.rtol cannot be of type complex"),
        ({"output": "x.h5"}, "not an option"),
        ({"operation": "spmv"}, "operation"),
        ({"nullspace": "modes.h5"}, "nullspace"),
        ({"nullspace": B[:5]}, "5 rows"),
        ({"solver": {"preconditioner": {"type": "ilu0", "near_nullspace": B}}}, "near_nullspace"),
        ({"solver": {"preconditioner": {"fields": B[:, 0]}}}, "only to `type: schur`"),
        ({"solver": {"preconditioner": {"second": {"matrix": A}}}}, "second"),
        ({"solver": {"preconditioner": {"coordinates": np.ones((3, 4))}}}, "2 or 3 columns"),
        ({"guess": B[:, 0]}, "guess has shape"),
        ({"comm": 0}, "mpi4py"),
        ({"progress": True}, "callable"),
    ],
)
def test_bad_options_are_refused(options, phrase):
    with pytest.raises(ValueError, match=phrase):
        echelon.solve(A, B, **options)


@pytest.mark.parametrize("columns", [0, 1.5, 2**64 + 1])
def test_a_bad_column_count_is_refused(columns):
    with pytest.raises(ValueError, match="columns"):
        echelon.Solver(A, columns=columns)


def test_options_may_be_numpy_scalars_or_none_and_are_left_as_they_were():
    options = {
        "solver": {
            "method": np.str_("gmres"),
            "restart": np.int16(7),
            "rtol": np.float32(1e-11),
            "atol": np.array(0.0),
            "accuracy": "off",
            "max_iterations": None,
            "preconditioner": {"type": "jacobi", "matrix": A.todok()},
        },
        "validate": np.False_,
        "nullspace": None,
    }
    before = pickle.dumps(options)
    with echelon.Solver(A, **options) as solver:
        solver.solve(B)
    assert pickle.dumps(options) == before
    assert solver.report["relative_residual"] <= 1e-11
    assert "gmres(7)" in solver.report["settings"].lower()
    assert "estimated_error" not in solver.report
    assert "validate" not in solver.report["phases"]


def test_the_blocks_of_bsr_are_multigrids_nodes_unless_the_options_say():
    matrix = scipy.sparse.kron(grid(20), [[2, 1], [1, 3]], format="csr")
    b = uniform(800)

    def solved(given, **keys):
        return echelon.solve(given, b, solver={"preconditioner": {"type": "amg", **keys}})

    by_rows, by_nodes = solved(matrix, block_size=1), solved(matrix, block_size=4)
    assert by_rows.tobytes() != by_nodes.tobytes()
    assert_same_bits(solved(matrix.tobsr((4, 4))), by_nodes)
    assert_same_bits(solved(matrix.tobsr((2, 2)), block_size=1), by_rows)
