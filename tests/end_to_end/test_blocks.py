"""`ordering: blocks` and `reorder: cells`: orders that the matrix alone decides."""

import numpy as np
import pytest
import scipy.sparse
from jobs import outcome, stopped
from support import pattern, write_matrix


def case_with(matrix, method, preconditioner, **keys):
    solver = {"method": method, "preconditioner": preconditioner}
    case = {"matrix": matrix, "operation": "solve", "rhs": "manufactured", "solver": solver}
    return {**case, "validate": {"direct": False}, **keys}


def generated(kind, size):
    return {"generate": kind, "size": size}


def grid(side, shift=0.0):
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    cube = scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line)
    return (cube + shift * scipy.sparse.eye(side**3)).tocsr()


def shuffled(matrix):
    order = np.random.default_rng(1).permutation(matrix.shape[0])
    return matrix[order][:, order]


def assert_right(run):
    result = run.ok().result
    np.testing.assert_allclose(result, pattern(len(result)), atol=1e-5)


KINDS = [
    ("cg", "ic0"),
    ("minres", "sgs"),
    ("bicgstab", "ilu0"),
    ("gmres", "iluk"),
    ("gmres", "ilut"),
]


def every_kind(size):
    steps = [
        {
            "matrix": generated("convection_diffusion" if "lu" in kind else "mesh", size),
            "solver": {"method": method, "preconditioner": {"type": kind, "ordering": "blocks"}},
        }
        for method, kind in KINDS
    ]
    return {
        "operation": "solve",
        "rhs": "manufactured",
        "validate": {"direct": False},
        "steps": steps,
    }


def test_every_factorisation_has_the_same_bits_on_any_ranks(echelon):
    case = every_kind(16)
    alone = echelon.run(case)
    assert_right(alone)
    expected = outcome(alone)
    assert outcome(echelon.run(case, ranks=5)) == expected
    assert outcome(echelon.run({**case, "partition": "wavefront"}, ranks=2)) == expected


def test_the_emulated_gpu_gives_those_bits(echelon, emulated):
    case = every_kind(7)
    expected = outcome(echelon.run({**case, "backend": "cpu"}))
    assert outcome(emulated.run({**case, "backend": "cuda"}, ranks=2)) == expected


@pytest.mark.parametrize("kind", ["diffusion7", "mesh"])
def test_blocks_cost_fewer_iterations_than_colours(echelon, kind):
    steps = [
        {"solver": {"preconditioner": {"type": "ic0", "ordering": ordering}}}
        for ordering in ("natural", "blocks", "multicolor")
    ]
    run = echelon.run(case_with(generated(kind, 40), "cg", "ic0", steps=steps)).ok()
    natural, blocks, colours = (step["iterations"] for step in run.report["steps"])
    assert blocks < colours
    assert blocks <= 1.25 * natural


def test_a_solve_in_blocks_resumes_on_other_ranks(echelon):
    case = case_with(generated("mesh", 14), "cg", {"type": "ic0", "ordering": "blocks"})
    expected = outcome(echelon.run(case))
    case["checkpoint"] = {"directory": "saved"}
    stopped(echelon.run({**case, "stop_after": 5}, ranks=2))
    run = echelon.run(case, ranks=3)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 5)


def test_blocks_serve_a_matrix_with_identity_rows(echelon, tmp_path):
    a = grid(14).tolil()
    for row in range(0, 14**3, 14):
        a.rows[row], a.data[row] = [row], [1.0]
    write_matrix(tmp_path / "a.h5", a)
    case = case_with("a.h5", "cg", {"type": "ic0", "ordering": "blocks"})
    alone = echelon.run(case)
    assert_right(alone)
    assert outcome(alone) == outcome(echelon.run(case, ranks=3))


def test_an_error_in_blocks_names_the_inputs_row(echelon, tmp_path):
    a = grid(14).tolil()
    a[1234, 1234] = -1
    write_matrix(tmp_path / "a.h5", a)
    case = case_with("a.h5", "cg", {"type": "ic0", "ordering": "blocks"})
    echelon.run(case, ranks=2).fails(3, "of row 1234 (counting from 0)")


def test_auto_takes_blocks_for_a_large_matrix_but_not_along_a_flow(echelon, tmp_path):
    a = grid(60, shift=6)
    write_matrix(tmp_path / "still.h5", a)
    write_matrix(
        tmp_path / "flow.h5", a + 8 * (scipy.sparse.eye(60**3) + scipy.sparse.tril(a, -1) / 3)
    )
    write_matrix(tmp_path / "small.h5", grid(30, shift=6))
    for name, in_blocks in (("still.h5", True), ("flow.h5", False), ("small.h5", False)):
        run = echelon.run(case_with(name, "auto", "auto"))
        assert_right(run)
        assert "with ic0" in run.stdout or "with ilu0" in run.stdout
        assert ("blocks ordering" in run.stdout) == in_blocks


def test_a_large_matrix_in_a_poor_order_is_partitioned_unasked(echelon, tmp_path):
    write_matrix(tmp_path / "a.h5", shuffled(grid(63)))
    case = case_with("a.h5", "auto", "auto")
    alone = echelon.run(case)
    assert_right(alone)
    expected = outcome(alone)
    run = echelon.run(case, ranks=4)
    assert outcome(run) == expected
    assert (run.step["reorder"], run.report["reproducible"]) == ("cells", True)
    # Two flat cuts would have four faces of the cube.
    assert run.step["halo"]["entries"] < 3 * 4 * 63**2
    assert run.step["halo_as_read"]["entries"] > 2 * 63**3


def test_a_good_order_and_a_named_factorisation_keep_their_rows(echelon, tmp_path):
    write_matrix(tmp_path / "tidy.h5", grid(63, shift=6))
    write_matrix(tmp_path / "poor.h5", shuffled(grid(63, shift=6)))
    for name, kind in (("tidy.h5", "jacobi"), ("poor.h5", "ic0")):
        assert echelon.run(case_with(name, "cg", kind)).ok().step["reorder"] == "none"


def test_cells_keep_nodes_together_and_resume(echelon):
    case = case_with(generated("elasticity", 10), "cg", "amg")
    as_read = echelon.run(case).ok().step["iterations"]
    case["reorder"] = "cells"
    whole = echelon.run(case)
    assert_right(whole)
    assert whole.step["iterations"] <= 1.5 * as_read
    expected = outcome(whole)
    case["checkpoint"] = {"directory": "saved"}
    stopped(echelon.run({**case, "stop_after": 3}, ranks=2))
    assert outcome(echelon.run(case, ranks=3)) == expected


def test_a_random_network_is_spread_over_the_ranks(echelon, tmp_path):
    count = 30_000
    ends = np.random.default_rng(1).integers(count, size=(2, 4 * count))
    ties = scipy.sparse.csr_matrix((np.ones(4 * count), tuple(ends)), (count, count))
    ties += ties.T
    write_matrix(tmp_path / "a.h5", scipy.sparse.diags(ties.sum(axis=1).A1 + 1) - ties)
    run = echelon.run(case_with("a.h5", "cg", {"type": "ic0", "ordering": "blocks"}), ranks=2)
    assert_right(run)
    # Every block touches every other, so each has a colour of its own.
    assert run.step["halo"]["entries"] > count / 2
