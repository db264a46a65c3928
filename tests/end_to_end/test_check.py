"""echelon check, against what a run does."""

import re
import resource
import subprocess

import h5py
import numpy as np
import pytest
from support import BINARY, ROOT, write_case, write_csr, write_vectors

T = [[4, -1, 0], [-1, 4, -1], [0, -1, 4]]
WIDE = [[1, 2, 3], [4, 5, 6]]
SOLVE = {"matrix": T, "operation": "solve", "rhs": "ones"}
TRISOLVE = {**SOLVE, "operation": "trisolve"}
SPMV = {"matrix": T, "operation": "spmv", "vector": "ones"}
LOWER = {**TRISOLVE, "triangle": "lower", "extract": True}


def check(echelon, case, *arguments, **options):
    """Also makes sure that nothing is written."""
    write_case(echelon.folder / "case.yaml", case)
    before = {
        file: file.stat().st_mtime_ns for file in [echelon.folder, *echelon.folder.rglob("*")]
    }
    finished = echelon("check", "case.yaml", *arguments, **options)
    assert {file: file.stat().st_mtime_ns for file in before} == before
    return finished


def refused_alike(echelon, case, code=2, ranks=1):
    checked = check(echelon, case, ranks=ranks).fails(code)
    assert echelon.run(case, "--quiet").fails(code).stderr in checked.stderr


def estimate(finished):
    number, unit = re.search(r"about (\S+) (\w)B per rank", finished.ok().stdout).groups()
    return float(number) * 1000 ** ("MGTPE".index(unit) + 2)


@pytest.mark.parametrize(
    "case",
    [
        {**SOLVE, "rtol": 1},
        {**SOLVE, "matrix": "absent.h5"},
        {**SOLVE, "matrix": "bad_column.h5"},
        {**SOLVE, "matrix": {"file": "bad_column.h5", "path": "/b"}},
        {**SOLVE, "matrix": WIDE},
        {**SOLVE, "matrix": {"generate": "poisson3d", "size": 10**6}},
        {**SOLVE, "rhs": "nan.h5"},
        {**SOLVE, "rhs": [[1, 2, 3]]},
        {**SOLVE, "initial_guess": [1, 2]},
        {**SOLVE, "initial_guess": {"random": 1, "columns": 2}},
        {**SOLVE, "rhs": [1e300, 1, 1], "precision": "single"},
        {**SPMV, "matrix": [[1e300]], "precision": "single"},
        {**SPMV, "matrix": WIDE, "vector": [1, 2, 3], "transpose": True},
        {**SPMV, "matrix": WIDE, "vector": "manufactured"},
        {**SPMV, "matrix": {"generate": "poisson2d", "size": 400}, "validate": {"direct": True}},
        TRISOLVE,
        {**LOWER, "matrix": [[1, 0], [1, 0]]},
        {**SPMV, "steps": [{"matrix": WIDE}, {"name": "second", "vector": "previous"}]},
        {**SPMV, "output": "case.yaml"},
        {**SPMV, "output": "nan.h5/result.h5", "report": "case.report.json"},
    ],
)
def test_refuses_as_a_run_does(echelon, tmp_path, case):
    write_csr(tmp_path / "bad_column.h5", [0, 1, 2], [0, 2], [1.0, 1.0])
    write_vectors(tmp_path / "nan.h5", [1, np.nan, 3])
    refused_alike(echelon, case)


def test_an_overflowing_right_hand_side_on_several_ranks(echelon):
    refused_alike(
        echelon, {**SOLVE, "matrix": [[1e308, 1e308], [0, 1]], "rhs": "manufactured"}, 3, 3
    )


@pytest.mark.parametrize("case", sorted((ROOT / "inputs").glob("*.yaml")), ids=lambda c: c.stem)
def test_examples_pass(echelon, case):
    assert echelon("check", case).ok().stdout.count("verdict    ok") == 1


def test_says_what_would_run(echelon):
    steps = [
        {"name": "first", **LOWER, "rhs": [["1i", 0], [2, 0], [3, 0]]},
        {**SOLVE, "rhs": "previous", "solver": {"method": "cg", "preconditioner": "jacobi"}},
    ]
    case = {"steps": steps, "output": "new/folder/x.h5"}
    text = check(echelon, case, "--set", "precision=single", "--ranks", 7, ranks=2).ok().stdout
    assert text.count("steps[0] (first)") == 1
    assert "trisolve, lower, complex single precision" in text
    assert "solve, complex single precision\nvectors    2 of length 3\nsolver     cg with" in text
    assert "per rank on 7 ranks" in text


def test_foretells_what_auto_chooses(echelon):
    case = {**SOLVE, "matrix": {"generate": "convection_diffusion", "size": 5}}
    text = check(echelon, case).ok().stdout
    step = echelon.run(case).ok().step
    assert re.search(f"solver +{re.escape(step['settings'])},", text)
    assert "\nreason" in text


@pytest.mark.parametrize("ranks", ["0", "-1", "two"])
def test_a_bad_rank_count(echelon, ranks):
    check(echelon, SPMV, "--ranks", ranks).fails(2, "--ranks")


def test_a_job_far_larger_than_this_machine(echelon):
    case = {**SPMV, "matrix": {"generate": "diffusion27", "size": 4000}}
    nonzeros = (3 * 4000 - 2) ** 3
    checked = check(echelon, case, "--ranks", "1e4")
    assert f"{nonzeros:,} nonzeros" in checked.stdout
    assert 20 < estimate(checked) * 1e4 / nonzeros < 30
    check(echelon, case, "--ranks", 2).fails(5, "use at least 60")


# More than a check holds on one rank.
ROWS, BAND = 540_000, 19


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A lower triangle whose rows are unsorted."""
    columns = np.arange(ROWS, dtype=np.int32)[:, None] - np.arange(BAND, dtype=np.int32)
    inside = columns >= 0
    values = np.where(np.arange(BAND) == 0, BAND, -1).astype(np.float32) * inside
    pointers = np.concatenate([[0], inside.sum(axis=1).cumsum()])
    file = write_csr(
        tmp_path_factory.mktemp("large") / "a.h5", pointers, columns[inside], values[inside]
    )
    yield file
    file.unlink()


def test_a_large_matrix_is_checked_in_little_memory(tmp_path, large):
    case = write_case(tmp_path / "case.yaml", {**TRISOLVE, "matrix": large, "precision": "single"})

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (110 << 20,) * 2)

    def finish(command):
        return subprocess.run(
            [BINARY, command, case], cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True
        )

    checked = finish("check")
    assert checked.returncode == 0, checked.stderr
    assert "trisolve, lower" in checked.stdout
    assert "unchecked  that the matrix's values fit" in checked.stdout
    assert finish("run").returncode == 5


@pytest.mark.parametrize(
    ("dataset", "position", "value"),
    [
        ("data", -5, np.nan),
        ("indices", -5, ROWS),
        ("indptr", 70_000, 5),
        ("data", -BAND, 0),
        ("indices", -BAND - 3, ROWS - 1),
    ],
)
def test_a_fault_in_a_large_matrix(echelon, large, dataset, position, value):
    def put(number):
        with h5py.File(large, "r+") as file:
            old, file[dataset][position] = file[dataset][position], number
        return old

    old = put(value)
    try:
        refused_alike(echelon, {**TRISOLVE, "matrix": large})
    finally:
        put(old)


@pytest.mark.parametrize("keys", [{"triangle": "upper"}, {"rhs": [1, 2]}])
def test_a_large_matrix_that_does_not_suit_the_case(echelon, large, keys):
    refused_alike(echelon, {**TRISOLVE, "matrix": large, **keys})


def test_a_large_model_problem_is_no_triangle(echelon):
    refused_alike(echelon, {**TRISOLVE, "matrix": {"generate": "diffusion27", "size": 73}})


GRID = {"matrix": {"generate": "diffusion7", "size": 90}}


@pytest.mark.parametrize(
    ("case", "ranks"),
    [
        ({**SPMV, **GRID}, 1),
        ({**SPMV, **GRID, "vector": {"random": 1, "columns": 8}, "precision": "single"}, 2),
        ({**LOWER, **GRID, "transpose": True, "validate": False}, 1),
        ({**SOLVE, **GRID, "solver": {"rtol": 0.5}}, 2),
        ({**SPMV, **GRID, "reorder": "rcm"}, 2),
        ({**GRID, "rhs": "ones", "steps": [{**LOWER, **GRID}, {**SPMV, **GRID}] * 2}, 1),
    ],
)
def test_the_estimate_is_near_the_real_peak(echelon, case, ranks):
    estimated = estimate(check(echelon, case, "--ranks", ranks))
    peak = max(echelon.run(case, ranks=ranks).ok().report["peak_memory_bytes"])
    assert 0.75 * peak < estimated < 1.4 * peak
