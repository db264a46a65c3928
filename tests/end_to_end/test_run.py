"""The command line, the terminal, the report, and what a failed run leaves behind."""

import json
import os
import pty
import subprocess

import h5py
import pytest
from support import BINARY, MPIEXEC, write_case, write_matrix

T = [[4, -1, 0], [-1, 4, -1], [0, -1, 4]]
SOLVE = {"matrix": T, "operation": "solve", "rhs": [2, 4, 10]}
SPMV = {"matrix": T, "operation": "spmv", "vector": "ones"}
GRID = {**SOLVE, "matrix": {"generate": "poisson2d", "size": 20}, "rhs": "manufactured"}


@pytest.mark.parametrize(
    "command", ["", "run", "convert", "generate", "compare", "info", "check", "report", "doctor"]
)
def test_help_has_an_example(echelon, command):
    example = echelon(*command.split(), "--help").ok().stdout.split("Example:")[1]
    assert f"echelon {command}" in example


def test_version_is_printed_once(echelon):
    text = echelon("--version", ranks=2).ok().stdout
    assert [text.count(word) for word in ("echelon ", "commit ", "HDF5 1.", "Eigen 3.")] == [1] * 4


@pytest.mark.parametrize(
    "arguments",
    [[], ["rnu"], ["run"], ["run", "a.yaml", "b.yaml"], ["generate", "poisson2d", "--size=x", "a"]],
)
def test_usage_errors(echelon, arguments):
    echelon(*arguments, ranks=2).fails(2, "--help")


def test_a_size_is_decimal(echelon):
    echelon("generate", "poisson2d", "--size", "010", "a.h5").ok()
    assert echelon.run({**SPMV, "matrix": "a.h5"}).ok().step["rows"] == 100


def test_report(echelon):
    run = echelon.run(GRID, "--set", "repeat=3", "--set", "solver.rtol=1e-10", ranks=2).ok()
    report, step = run.report, run.step
    assert (report["format_version"], report["status"], report["ranks"]) == (1, "ok", 2)
    assert (report["backend"], report["reproducible"]) == ("cpu", True)
    assert report["kernels"] in run.stdout
    assert len(report["peak_memory_bytes"]) == 2 and min(report["peak_memory_bytes"]) > 1e6
    assert (step["rows"], step["columns"], step["nonzeros"]) == (400, 400, 5 * 400 - 4 * 20)
    assert (step["operation"], step["method"], step["resumed_from"]) == ("solve", "direct", 0)
    assert len(step["residual_history"]) == step["iterations"] + 1
    assert step["residual_history"][0] == 1 and step["relative_residual"] <= 1e-10
    assert step["result_norm"] == pytest.approx((run.result**2).sum() ** 0.5, rel=1e-14)
    assert run.stdout.count(step["result_hash"]) == 1
    assert step["validation"]["passed"] and 0 < step["validation"]["backward_error"] < 1e-9
    seconds = step["seconds"]
    assert {"read", "setup", "checkpoint_stall", "validate", "write"} < set(seconds)
    assert 0 < 3 * seconds["fastest_repeat"] <= seconds["run"]
    assert step["gigabytes_per_second"] > 0 and "GB/s" in run.stdout


def test_the_stored_case_gives_the_same_result_again(echelon, tmp_path):
    write_matrix(tmp_path / "t é.h5", T)
    first = echelon.run({**SOLVE, "matrix": "t é.h5"}, "--set", "precision=single").ok()
    with h5py.File(first.result_file) as file:
        (stored,) = (text for text in file.attrs.values() if "operation:" in str(text))
    (tmp_path / "elsewhere").mkdir()
    write_case(tmp_path / "elsewhere" / "again.yaml", stored)
    echelon("run", "elsewhere/again.yaml", "--output-dir", "new/folder", ranks=2).ok()
    echelon("compare", "case.result.h5", "new/folder/case.result.h5").ok()


def test_quiet_without_validation(echelon):
    run = echelon.run({**GRID, "validate": False}, "--quiet", ranks=2).ok()
    assert run.stdout == ""
    assert "validation" not in run.step


@pytest.mark.parametrize("launcher", [[], [MPIEXEC, "-n", "2"]])
def test_a_terminal_gets_a_bar(tmp_path, launcher):
    write_case(tmp_path / "case.yaml", GRID)
    reader, terminal = pty.openpty()
    subprocess.run(
        [*launcher, BINARY, "run", "case.yaml"],
        cwd=tmp_path,
        env={**os.environ, "TERM": "xterm", "OMPI_MCA_orte_tmpdir_base": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        timeout=120,
        check=True,
    )
    shown = os.read(reader, 1 << 16).decode()
    os.close(terminal)
    os.close(reader)
    assert "\r\033[K[" in shown and "%  iteration" in shown


def test_a_log_gets_no_control_codes_under_mpirun(echelon):
    assert "\033" not in echelon.run(GRID, ranks=2, env={"TERM": "xterm"}).ok().stdout


BAD_RUNS = [
    ("matrix: [[1]\noperation: spmv", 2, "error", "case.yaml, line"),
    ({**SOLVE, "solver": {"rtoll": 1}}, 2, "error", "did you mean `rtol`?"),
    ({**SOLVE, "matrix": "absent.h5"}, 2, "error", "absent.h5"),
    ({**SOLVE, "rhs": [1, 2]}, 2, "error", "`rhs` has 2 rows, but the case's matrix has 3"),
    ({**SPMV, "vector": [[1, 2, 3]]}, 2, "error", "transpose it"),
    ({**SOLVE, "initial_guess": {"random": 1, "columns": 2}}, 2, "error", "has 2 columns"),
    ({**SOLVE, "matrix": [[1, 2], [3, 4], [5, 6]]}, 2, "error", "square"),
    ({**SPMV, "matrix": [[1, 0], [0, 1e300]], "precision": "single"}, 2, "error", "row 1"),
    ({**SPMV, "matrix": [[1, 0], [1e308, 1e308]]}, 3, "breakdown", "not finite"),
    ({**SOLVE, "matrix": [[1.7e308] * 2] * 2, "rhs": "manufactured"}, 3, "breakdown", "overflows"),
    (
        {**GRID, "rhs": "ones", "validate": {"tolerance": 1e-30}},
        4,
        "validation_failed",
        "backward error",
    ),
    ({**SPMV, "matrix": [[1e-60]], "precision": "single"}, 4, "validation_failed", "double"),
]


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize(("case", "code", "status", "phrase"), BAD_RUNS)
def test_a_failure_leaves_only_a_report(echelon, tmp_path, ranks, case, code, status, phrase):
    run = echelon.run(case, ranks=ranks).fails(code, phrase)
    assert run.report["status"] == status and phrase in run.report["message"]
    assert sorted(os.listdir(tmp_path)) == ["case.report.json", "case.yaml"]


def test_a_missing_case_leaves_nothing(echelon, tmp_path):
    echelon("run", "absent.yaml", ranks=2).fails(2, "absent.yaml", "No such file")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("mistake", ["rhs=[1]", "nonsense=1"])
def test_an_earlier_result_is_called_stale(echelon, mistake):
    before = echelon.run(SOLVE).ok().result_file.read_bytes()
    run = echelon.run(SOLVE, "--set", mistake, "--quiet", ranks=2)
    run.fails(2, "warning: case.result.h5 is not from this run")
    assert run.result_file.read_bytes() == before
    assert run.report["status"] == "error" and "output" not in run.report


@pytest.mark.parametrize(
    "keys",
    [
        {"output": "a.h5"},
        {"output": "link.h5"},
        {"output": "new/../a.h5"},
        {"report": "a.h5"},
        {"report": "a.h5", "nonsense": 1},
        {"report": "case.yaml"},
        {"output": "same", "report": "./same"},
    ],
    ids=json.dumps,
)
def test_an_output_never_replaces_an_input(echelon, tmp_path, keys):
    before = write_matrix(tmp_path / "a.h5", T).read_bytes()
    (tmp_path / "link.h5").symlink_to("a.h5")
    echelon.run({**SOLVE, "matrix": "a.h5", **keys}, ranks=2).fails(2)
    assert (tmp_path / "a.h5").read_bytes() == before
    assert "operation" in (tmp_path / "case.yaml").read_text()
    assert not (tmp_path / "same").exists()


@pytest.mark.parametrize("key", ["output", "report"])
def test_an_unwritable_output_is_found_before_the_work(echelon, key):
    run = echelon.run({**SOLVE, key: "case.yaml/file"}, ranks=2).fails(2, "case.yaml/file")
    assert "nonzeros" not in run.stdout


def test_ranks_with_different_cases_are_refused(echelon, tmp_path):
    write_case(tmp_path / "case.yaml", {"matrix": [[2]], "operation": "solve", "rhs": "ones"})
    other_rank = [":", "-n", 1, BINARY, "run", "case.yaml", "--set", "solver.rtol=1e-3"]
    echelon("run", "case.yaml", *other_rank, ranks=2).fails(2, "rank 2 has another case")
