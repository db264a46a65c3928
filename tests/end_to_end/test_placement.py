"""`partition` and `reorder` move the work, and leave the answer in the input's order."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from jobs import cannot_run, outcome, stopped
from support import BINARY, pattern, write_case, write_matrix, write_vectors

SOLVE = {
    "matrix": "a.h5",
    "operation": "solve",
    "rhs": "manufactured",
    "solver": {"method": "cg", "preconditioner": "ic0", "rtol": 1e-11},
    "validate": {"direct": False},
}
# Its planes are wide enough for a wavefront on two ranks.
SLAB = {**SOLVE, "matrix": {"generate": "diffusion27", "size": 48}, "solver": {"rtol": 1e-3}}


def shuffled_grid(side, seed=1):
    """A definite 5-point matrix with distinct coefficients, and its points in random order."""
    rng = np.random.default_rng(seed)
    path, same = scipy.sparse.eye(side, k=1), scipy.sparse.eye(side)
    ties = scipy.sparse.csr_matrix(scipy.sparse.kron(path, same) + scipy.sparse.kron(same, path))
    ties.eliminate_zeros()
    ties.data = rng.uniform(1, 2, ties.nnz)
    ties = ties + ties.T
    order = rng.permutation(side * side)
    return (scipy.sparse.diags(ties.sum(axis=1).A1 + 0.05) - ties).tocsr()[order][:, order]


def run_graph(echelon, case, ranks):
    run = echelon.run({**case, "partition": "graph"}, ranks=ranks)
    if "built without it" in run.stderr:
        run.fails(5, "libptscotch-dev")
        cannot_run("Echelon was built without PT-Scotch")
    return run


def partitions(run):
    return [step["partition"] for step in run.report["steps"]]


def test_auto_takes_the_wavefront_where_triangular_solves_dominate(echelon):
    upper = {"operation": "trisolve", "triangle": "upper", "extract": True}
    steps = [
        {"solver": {"preconditioner": "ic0"}, "initial_guess": "ones"},
        {"solver": {"preconditioner": "jacobi"}, "rhs": "previous"},
        {**upper, "rhs": "previous", "repeat": 100},
        {**upper, "transpose": True},
    ]
    case = {**SLAB, "steps": steps}
    rows = echelon.run({**case, "partition": "rows"}, ranks=2)
    expected = outcome(rows)
    assert partitions(rows) == ["rows"] * 4
    run = echelon.run(case, ranks=2)
    assert outcome(run) == expected
    assert partitions(run) == ["wavefront", "rows", "wavefront", "rows"]
    assert all(step["validation"]["passed"] for step in run.report["steps"])
    assert run.report["reproducible"]


def test_a_wavefront_solve_resumes_on_other_ranks(echelon):
    case = {**SLAB, "solver": {"preconditioner": "sgs", "rtol": 1e-3}, "partition": "wavefront"}
    expected = outcome(echelon.run({**case, "precision": "single"}))
    case |= {"precision": "single", "checkpoint": {"directory": "saved"}}
    assert partitions(stopped(echelon.run({**case, "stop_after": 3}, ranks=2))) == ["wavefront"]
    run = echelon.run(case, ranks=3)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 3)
    assert "`partition: wavefront` is not applied" in run.stdout


def test_the_log_says_when_triangular_solves_leave_ranks_idle(echelon):
    """Each row of a tridiagonal matrix waits for the one before, so ranks only take turns."""
    chain = scipy.sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (50_000, 50_000))
    write_matrix(echelon.folder / "a.h5", chain)
    # 100 us for its 100,000 nonzeros, and 2.25 us for each of four messages.
    assert "only 0.9 times as fast on these 5 ranks" in echelon.run(SOLVE, ranks=5).ok().stdout
    write_matrix(echelon.folder / "a.h5", scipy.sparse.eye(50_000))
    assert "times as fast" not in echelon.run(SOLVE, ranks=5).ok().stdout


def test_rcm_shrinks_the_halo_with_the_same_bits_on_any_ranks(echelon, tmp_path):
    a = shuffled_grid(40)
    b = np.random.default_rng(2).normal(size=(1600, 2))
    write_matrix(tmp_path / "a.h5", a)
    write_vectors(tmp_path / "b.h5", b)
    case = {**SOLVE, "rhs": "b.h5", "initial_guess": "pattern", "reorder": "rcm"}
    expected = outcome(echelon.run(case))
    run = echelon.run(case, ranks=3)
    assert outcome(run) == expected
    np.testing.assert_allclose(run.result, scipy.sparse.linalg.spsolve(a.tocsc(), b), atol=1e-8)
    assert (run.step["reorder"], run.report["reproducible"]) == ("rcm", True)
    # Two cuts, each along one diagonal of the grid, seen from both sides.
    assert run.step["halo"]["entries"] <= 4 * 41
    assert run.step["halo"]["messages"] == 4
    assert run.step["halo_as_read"]["entries"] > 2000


@pytest.mark.parametrize("reorder", ["none", "rcm"])
def test_a_graph_partition(echelon, tmp_path, reorder):
    write_matrix(tmp_path / "a.h5", shuffled_grid(40))
    run = run_graph(echelon, {**SOLVE, "reorder": reorder}, 4).ok()
    np.testing.assert_allclose(run.result, pattern(1600), atol=1e-8)
    assert (run.step["partition"], run.report["reproducible"]) == ("graph", False)
    assert run.step["halo"]["entries"] < run.step["halo_as_read"]["entries"] / 8


def test_multigrid_keeps_its_nodes_and_rigid_body_modes(echelon):
    """With either in the wrong order, it would need several times the iterations."""
    solver = {"method": "cg", "preconditioner": {"type": "amg", "block_size": 3}}
    case = {**SOLVE, "matrix": {"generate": "elasticity", "size": 10}, "solver": solver}
    plain = echelon.run(case).ok()
    run = run_graph(echelon, {**case, "reorder": "rcm"}, 3).ok()
    assert len(run.step["multigrid"]["levels"]) > 1
    assert run.step["iterations"] <= 1.3 * plain.step["iterations"]
    np.testing.assert_allclose(run.result, pattern(run.step["rows"]), atol=1e-4)


def test_a_graph_with_fewer_rows_than_ranks(echelon):
    case = {"matrix": [[2, 0], [1, 3]], "operation": "spmv", "vector": [1, 10]}
    assert run_graph(echelon, case, 3).ok().result.tolist() == [2, 31]


def test_steps_that_can_and_cannot_be_reordered(echelon, tmp_path):
    a = shuffled_grid(12) + 1j * scipy.sparse.random(144, 144, 0.01, random_state=3)
    write_matrix(tmp_path / "a.h5", a)
    write_matrix(tmp_path / "wide.h5", a[:50])
    product = {"operation": "spmv", "transpose": "conjugate", "vector": "previous"}
    steps = [
        {"operation": "trisolve", "triangle": "lower", "extract": True, "rhs": "manufactured"},
        product,
        product,
        {"operation": "spmv", "matrix": "wide.h5", "vector": "previous"},
    ]
    case = {"matrix": "a.h5", "steps": steps, "reorder": "rcm", "precision": "single"}
    run = echelon.run(case, ranks=2).ok()
    expected = a[:50] @ (a.conj().T @ (a.conj().T @ pattern(144)))
    np.testing.assert_allclose(run.result, expected, atol=1e-5 * abs(expected).max())
    assert [step["reorder"] for step in run.report["steps"]] == ["none", "rcm", "rcm", "none"]
    assert run.report["steps"][2]["reused_setup"]
    assert run.stdout.count("`reorder: rcm` is not applied") == 2


def test_an_error_names_the_inputs_row(echelon, tmp_path):
    a = shuffled_grid(12).tolil()
    a[37, 37] = -1
    write_matrix(tmp_path / "a.h5", a)
    echelon.run({**SOLVE, "reorder": "rcm"}, ranks=2).fails(3, "of row 37 (counting from 0)")


def test_a_note_says_how_it_counts_rows(echelon, tmp_path):
    a = shuffled_grid(12).tolil()
    a[37, 37] = 0.01
    write_matrix(tmp_path / "a.h5", a)
    case = {**SOLVE, "solver": {"method": "gmres", "preconditioner": "ic0"}}
    for reorder in ("none", "rcm"):
        log = echelon.run({**case, "reorder": reorder}).ok().stdout
        assert "IC(0) met a bad pivot in row" in log
        assert ("count rows in the renumbered matrix" in log) == (reorder == "rcm")


def test_a_reordered_solve_resumes_on_other_ranks(echelon, tmp_path):
    write_matrix(tmp_path / "a.h5", shuffled_grid(20))
    case = {**SOLVE, "reorder": "rcm", "solver": {"method": "gmres", "preconditioner": "ilu0"}}
    expected = outcome(echelon.run(case))
    case["checkpoint"] = {"directory": "saved", "every": 2}
    stopped(echelon.run({**case, "stop_after": 5}, ranks=3))
    echelon.run({**case, "reorder": "none"}).fails(2, "`reorder` was rcm")
    run = echelon.run(case, ranks=2)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 5)


def test_a_graph_partition_resumes_on_other_ranks(echelon, tmp_path):
    """Jacobi does not depend on the numbering, so only rounding tells the two histories apart."""
    write_matrix(tmp_path / "a.h5", shuffled_grid(20))
    case = {**SOLVE, "solver": {"method": "cg", "preconditioner": "jacobi"}}
    expected = echelon.run(case).ok().step["residual_history"]
    case["checkpoint"] = {"directory": "saved"}
    stopped(run_graph(echelon, {**case, "stop_after": 10}, 3))
    run = run_graph(echelon, case, 2).ok()
    assert run.step["resumed_from"] == 10
    np.testing.assert_allclose(run.step["residual_history"][:30], expected[:30], rtol=1e-8)


def test_the_log_suggests_reordering_only_for_a_large_halo(echelon, tmp_path):
    write_matrix(tmp_path / "a.h5", shuffled_grid(150))
    case = {"matrix": "a.h5", "operation": "spmv", "vector": "ones"}
    assert "try `reorder: cells`" in echelon.run(case, ranks=2).ok().stdout
    tidy = {**case, "matrix": {"generate": "poisson2d", "size": 150}}
    run = echelon.run(tidy, ranks=2).ok()
    assert "halo is large" not in run.stdout
    assert run.step["halo"] == {"entries": 300, "messages": 2, "most_neighbours": 1}


def test_the_phases_of_a_report(echelon, tmp_path):
    size = 2000
    a = scipy.sparse.vstack([np.ones((1, size)), scipy.sparse.eye(9, size)]).tocsr()
    write_matrix(tmp_path / "a.h5", a)
    case = {"matrix": "a.h5", "operation": "spmv", "vector": "ones", "repeat": 3}
    step = echelon.run(case, ranks=2).ok().step
    phases = step["phases"]
    assert list(phases) == ["read", "setup", "run", "validate", "write"]
    for name, phase in phases.items():
        assert phase["seconds"] == step["seconds"][name]
        assert 0 < phase["busy_seconds"] <= phase["seconds"]
        assert 1 <= phase["imbalance"] <= 2
        rate = phase["bytes"] / phase["seconds"] / 1e9
        assert phase["gigabytes_per_second"] == pytest.approx(rate)
    assert phases["read"]["bytes"] == 12 * a.nnz + 8 * (10 + 2)
    assert phases["run"]["bytes"] == 3 * step["bytes_moved"]
    assert phases["write"]["bytes"] == 8 * 10


def test_check_refuses_a_matrix_too_large_for_rcm(echelon):
    case = {**SOLVE, "matrix": {"generate": "poisson3d", "size": 200}, "reorder": "rcm"}
    write_case(echelon.folder / "case.yaml", case)
    echelon("check", "case.yaml").fails(2, "the rcm ordering", "50 million", "has 63760000")


def run_model(*arguments):
    """The cells of its table, and what it says beside that."""
    program = Path(BINARY).with_name("scaling_model")
    run = subprocess.run([program, *arguments], text=True, capture_output=True, check=True)
    return [line.strip("| ").split(" | ") for line in run.stdout.splitlines()[2:]], run.stderr


def test_the_model_counts_what_a_real_job_exchanges(echelon):
    """The model's ranks are simulated. A cut through a grid of 16 has 256 points on each side."""
    cells, _ = run_model("diffusion7", "16", "4", "200")
    rows = {(int(ranks), placement): rest for ranks, placement, *rest in cells}
    case = {"matrix": {"generate": "diffusion7", "size": 16}, "operation": "spmv", "vector": "ones"}
    halo = echelon.run(case, ranks=4).ok().step["halo"]
    assert halo == {"entries": 6 * 256, "messages": 6, "most_neighbours": 2}
    assert rows[4, "rows"][:5] == ["2", "6", str(6 * 256), "3", str(3 * 256)]
    assert float(rows[4, "rows"][-1]) < 1 < float(rows[4, "multicolor"][-1])
    # No step of the set-up writes to all ranks.
    assert int(rows[200, "rows"][0]) <= 4
    assert int(rows[200, "multicolor"][0]) < 20
    assert float(rows[200, "rows"][-1]) < float(rows[200, "blocks"][-1])


def test_the_model_solves_as_a_real_job_does(echelon):
    options = ["--solve", "--cells", "--profile", "--runs=1", "--estimate=12", "--few-rows=4000"]
    (alone, eight, estimate), profile = run_model("diffusion7", "8000", "1", "8", *options)
    case = {
        "matrix": {"generate": "diffusion7", "size": 40},
        "operation": "solve",
        "rhs": "ones",
        "reorder": "cells",
        "solver": {"rtol": 1e-8},
    }
    iterations = echelon.run(case, ranks=2).ok().step["iterations"]
    assert eight[:4] == ["8", "64000", "cg with amg, cells", str(iterations)]
    assert estimate[:3] == ["12", "96000", "cg with amg, cells (estimate)"]
    assert alone[6] == "100%" and alone[-3:] == ["0", "0", "0"]
    # These hold for any times: no rank's work is longer than the critical path, which has at least
    # the three levels of latency of each collective.
    set_up, solve, _, _, work, network, _, collectives = eight[4:]
    assert float(set_up) + float(solve) + 1 > float(work)
    assert float(network) + 0.5 > int(collectives) * 3 * 2e-3 > 1
    assert "galerkin_product" in profile and "ConjugateGradient::iterate" in profile
