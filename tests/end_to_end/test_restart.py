"""A run that is stopped and resumed gives the bits of one that was not."""

import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import scipy.sparse
from answers import assert_goes_on_from
from jobs import PLAIN, SAVING, cannot_run, checkpoints, contents, numbers, outcome, stopped
from support import ROOT, pattern, write_matrix, write_vectors

# Every method and every preconditioner belongs here. Each must need more than 8 iterations.
SOLVERS = [
    {"method": "cg", "preconditioner": "ic0"},
    {"method": "cg", "preconditioner": "sgs"},
    {"method": "minres", "preconditioner": "chebyshev"},
    {"method": "gmres", "preconditioner": "ilu0", "restart": 5},
    {"method": "fgmres", "preconditioner": "iluk"},
    {"method": "bicgstab", "preconditioner": "jacobi"},
    {"method": "gmres", "preconditioner": {"type": "ilut", "drop": 0.1}},
    {"method": "cg", "preconditioner": "auto"},
]
ON_GPU = ("--set", "backend=cuda")


def name_of(solver):
    return "-".join(map(str, solver.values()))


def resumed(case, launches, every=4):
    """Stops after 4 iterations in each launch but the last. A launch is (runner, ranks)."""
    case = {**case, "checkpoint": {"directory": "saved", "every": every}}
    for count, (runner, ranks) in enumerate(launches[:-1]):
        run = stopped(runner.run({**case, "stop_after": 4}, ranks=ranks), "`stop_after`")
        assert (run.step["resumed_from"], run.step["iterations"]) == (4 * count, 4 * count + 4)
    runner, ranks = launches[-1]
    run = runner.run(case, ranks=ranks).ok()
    assert run.step["resumed_from"] == 4 * (len(launches) - 1)
    return run


@pytest.mark.parametrize("solver", SOLVERS, ids=name_of)
def test_every_solver_resumes_on_other_ranks(echelon, solver):
    case = {**PLAIN, "solver": solver, "rhs": {"random": 3, "columns": 2}}
    expected = outcome(echelon.run(case))
    launches = [(echelon, 3), (echelon, 1), (echelon, 2)]
    assert outcome(resumed(case, launches, every=1000)) == expected


@pytest.mark.parametrize(
    ("engine", "p", "q"), [("io_uring", 1, 4), ("aio", 5, 2), ("threads", 2, 3)]
)
def test_every_engine(echelon, engine, p, q):
    expected = outcome(echelon.run(PLAIN))
    choice = ("--set", f"checkpoint.engine={engine}")
    first = echelon.run({**SAVING, "stop_after": 25}, *choice, ranks=p)
    if first.code == 5 and "checkpoint.engine" in first.stderr:
        cannot_run(first.stderr)
    assert f"through {engine}" in stopped(first).stdout
    assert first.report["checkpoint"]["engine"] == engine
    assert "output" not in first.report
    assert outcome(echelon.run(SAVING, *choice, ranks=q)) == expected


def test_from_the_emulated_gpu_to_the_cpu_and_back(echelon, emulated):
    case = {**PLAIN, "matrix": {"generate": "diffusion7", "size": 8}}
    expected = outcome(echelon.run(case))
    gpu = SimpleNamespace(run=lambda case, ranks: emulated.run(case, *ON_GPU, ranks=ranks))
    launches = [(gpu, 2), (echelon, 3), (gpu, 1), (echelon, 1), (gpu, 1)]
    run = resumed(case, launches, every=3)
    assert run.report["device"] == "emulated"
    assert outcome(run) == expected


def test_a_checkpoint_copied_behind_the_emulated_gpus_kernels(echelon, emulated, tmp_path):
    case = {**SAVING, "matrix": {"generate": "diffusion7", "size": 8}}
    run = emulated.run(case, *ON_GPU)
    assert run.report["device"] == "emulated"
    expected = outcome(run)
    checkpoints(tmp_path / "saved")[-1].unlink()
    run = echelon.run(case)
    assert run.step["resumed_from"] > 0
    assert outcome(run) == expected


@pytest.mark.parametrize(
    ("precision", "field", "stored"),
    [("single", 1, np.float32), ("single", 1j, np.complex64), ("double", 1j, np.complex128)],
)
def test_every_scalar_type(echelon, tmp_path, precision, field, stored):
    matrix = scipy.sparse.diags([-field, 2.05, -np.conj(field)], [-1, 0, 1], (1500, 1500))
    case = {**PLAIN, "matrix": write_matrix(tmp_path / "a.h5", matrix), "precision": precision}
    expected = outcome(echelon.run(case))
    assert outcome(resumed(case, [(echelon, 3), (echelon, 1)], every=1000)) == expected
    with h5py.File(checkpoints(tmp_path / "saved")[-1]) as file:
        assert file["vectors/x"].dtype == stored


def test_a_checkpoint_is_an_ordinary_file_in_row_order(echelon, tmp_path):
    iterations = echelon.run(PLAIN).step["iterations"]
    stopped(echelon.run({**SAVING, "stop_after": iterations - 1}, ranks=3))
    with h5py.File(checkpoints(tmp_path / "saved")[-1]) as file:
        assert (file.attrs["format_version"], file.attrs["iteration"]) == (2, iterations - 1)
        assert len(file["numbers/history"]) == iterations
        (x,) = file["vectors/base"][...] + file["vectors/x"][...]
    np.testing.assert_allclose(x[: 14**3] / x[0], pattern(14**3), rtol=1e-4)
    assert not x[14**3 :].any()


def test_a_finished_job_can_run_again(echelon, tmp_path):
    first = echelon.run(SAVING, "--set", "checkpoint.keep=3")
    expected, last = outcome(first), (first.step["iterations"] - 1) // 10 * 10
    assert first.report["checkpoint"]["written"] == last // 10
    assert first.step["seconds"]["checkpoint_stall"] > 0
    assert numbers(tmp_path / "saved") == [last - 20, last - 10, last]
    again = echelon.run({**SAVING, "restart": "required"})
    assert (outcome(again), again.step["resumed_from"]) == (expected, last)
    afresh = echelon.run({**SAVING, "restart": "never"}, "--set", "checkpoint.wait=true")
    assert (outcome(afresh), afresh.step["resumed_from"]) == (expected, 0)
    assert len(checkpoints(tmp_path / "saved")) == 2


def test_a_tighter_tolerance_or_a_higher_limit_goes_on(echelon):
    tight = ("--set", "solver.rtol=1e-12")
    expected = outcome(echelon.run(PLAIN, *tight))
    echelon.run(SAVING, "--set", "solver.max_iterations=25").fails(3, "limit")
    assert echelon.run(SAVING, "--set", "solver.rtol=1e-8").ok().step["resumed_from"] == 20
    run = echelon.run(SAVING, *tight)
    assert run.step["resumed_from"] > 20
    assert outcome(run) == expected


def test_another_problem_is_refused_and_its_checkpoints_stay(echelon, tmp_path):
    matrix = scipy.sparse.diags([-1, 2.01, -1], [-1, 0, 1], (300, 300)).tolil()
    case = {**SAVING, "matrix": write_matrix(tmp_path / "a.h5", matrix)}
    case["rhs"] = write_vectors(tmp_path / "b.h5", np.ones(300))
    stopped(echelon.run({**case, "stop_after": 15}))
    before = contents(tmp_path / "saved")
    matrix[299, 299] = np.nextafter(2.01, 3)
    write_matrix(tmp_path / "a2.h5", matrix)
    write_vectors(tmp_path / "b2.h5", np.r_[np.ones(299), 2])
    for change in (
        "matrix=a2.h5",
        "rhs=b2.h5",
        "solver.preconditioner=ic0",
        "precision=single",
        "initial_guess=ones",
        "transpose=true",
    ):
        key = change.split("=")[0]
        run = echelon.run(case, "--set", change, ranks=2 if key == "matrix" else 1)
        run.fails(2, "checkpoint-00000015.h5", "another problem", f"`{key}` was")
        assert run.stderr.count("` was ") == 1, run.stderr
    assert contents(tmp_path / "saved") == before

    shutil.copy(tmp_path / "a.h5", tmp_path / "moved.h5")
    run = echelon.run({**case, "stop_after": 1}, "--set", "matrix=moved.h5")
    assert stopped(run).step["resumed_from"] == 15
    before = contents(tmp_path / "saved")
    echelon.run({**case, "restart": "never"}, "--set", "rhs=b2.h5").ok()
    assert before.items() < contents(tmp_path / "saved").items()


def test_a_skipped_step_that_was_not_reproducible_shows_in_the_report(echelon):
    by_rank = {"method": "cg", "preconditioner": {"type": "ic0", "scope": "rank"}}
    case = {**SAVING, "steps": [{"solver": by_rank}, {}]}
    echelon.run(case).ok()
    report = echelon.run(case).ok().report
    assert report["steps"][0]["skipped"]
    assert report["reproducible"] is False


def test_restart_required_needs_a_checkpoint(echelon):
    echelon.run({**SAVING, "restart": "required"}).fails(2, "saved", "no whole checkpoint")


def test_output_dir_keeps_two_runs_apart(echelon, tmp_path):
    assert echelon.run({**SAVING, "stop_after": 7}, "--output-dir", "a").code == 75
    for folder in "ba":
        echelon.run(SAVING, "--output-dir", folder).ok()
        assert checkpoints(tmp_path / folder / "saved")
    assert not (tmp_path / "saved").exists()
    lines = echelon("compare", "a/case.result.h5", "b/case.result.h5").ok().stdout.splitlines()
    assert [line.split()[-1] for line in lines if "resumed_from" in line] == ["7", "0"]


def test_repeats_are_not_done_twice(echelon):
    plain = echelon.run(PLAIN)
    expected, iterations = outcome(plain), plain.step["iterations"]
    case = {**PLAIN, "checkpoint": True, "repeat": 3}
    assert stopped(echelon.run({**case, "stop_after": iterations})).step["iterations"] == 0
    assert stopped(echelon.run({**case, "stop_after": iterations + 5})).step["iterations"] == 5
    assert outcome(echelon.run({**case, "stop_after": iterations})) == expected


STEPS = {
    "matrix": PLAIN["matrix"],
    "solver": PLAIN["solver"],
    "validate": PLAIN["validate"],
    "steps": [
        {"name": "load", "operation": "spmv", "vector": "pattern"},
        {"operation": "solve", "rhs": "previous"},
        {"operation": "trisolve", "triangle": "lower", "extract": True, "rhs": "previous"},
        {"name": "last", "operation": "solve", "rhs": "previous"},
    ],
}


def datasets(finished):
    with h5py.File(finished.result_file) as file:
        return [file[path][...].tobytes() for path in ("result", "steps/load/result")]


@pytest.fixture
def in_last_step(echelon):
    """Leaves checkpoints from iteration 5 of the last step, and gives the unbroken run's facts."""
    plain = echelon.run(STEPS)
    facts = outcome(plain), datasets(plain)
    plain.result_file.unlink()
    case = {**STEPS, "checkpoint": {"directory": "saved"}}
    stopped(echelon.run({**case, "stop_after": 5}, ranks=2), "steps[1]", "iteration 5")
    count = facts[0][1]["iterations"]
    second = stopped(echelon.run({**case, "stop_after": count}), "steps[3]", "iteration 5")
    return case, facts, second.report["steps"]


def test_finished_steps_are_skipped(echelon, in_last_step):
    case, facts, earlier = in_last_step
    run = echelon.run(case, ranks=3)
    assert (outcome(run), datasets(run)) == facts
    assert run.step["resumed_from"] == 5
    assert "skipped" not in run.step
    for step, before in zip(run.report["steps"][:3], earlier[:3], strict=True):
        assert step["skipped"]
        assert step["validation"]["passed"]
        assert step["seconds"]["run"] == before["seconds"]["run"]
    assert "ok, validated" in run.stdout


def test_a_finished_step_must_still_be_the_same(echelon, in_last_step):
    case = in_last_step[0]
    echelon.run(case, "--set", "steps.load.vector=ones").fails(
        2, "steps[0]", "`vector` was pattern"
    )
    echelon.run({**case, "steps": case["steps"][:2]}).fails(2, "another problem", "4 steps")


@pytest.mark.parametrize("change", ["solver.rtol=1e-11", "steps.1.name=wanted"])
def test_a_finished_step_is_done_again_if_more_is_asked_of_it(echelon, in_last_step, change):
    expected = outcome(echelon.run(STEPS, "--set", change))
    run = echelon.run(in_last_step[0], "--set", change)
    assert outcome(run) == expected
    assert ["skipped" in step for step in run.report["steps"]] == [True, False, False, False]


@pytest.mark.parametrize("reached", [0, 1])
@pytest.mark.parametrize("restart", ["never", "auto"])
@pytest.mark.parametrize("change", ["setting", "name", "content"])
def test_another_later_step_removes_no_checkpoint(echelon, tmp_path, reached, restart, change):
    write_vectors(tmp_path / "b.h5", np.ones(14**3))
    first = {"rhs": "zeros"} if reached else {}
    case = {**SAVING, "steps": [first, {"rhs": "b.h5"}]}
    stopped(echelon.run({**case, "stop_after": 5}), f"steps[{reached}]")
    before = contents(tmp_path / "saved")
    write_vectors(tmp_path / ("b.h5" if change == "content" else "c.h5"), pattern(14**3))
    later = {"setting": {"transpose": True}, "name": {"rhs": "c.h5"}, "content": {}}[change]
    run = echelon.run({**case, "restart": restart, "steps": [first, {"rhs": "b.h5", **later}]})
    if restart == "auto" and reached:
        run.fails(2, "another problem")
    elif restart == "auto" and change == "content":
        # The same case goes on with an input that it had not yet read, so these are its own.
        assert run.ok().report["steps"][0]["resumed_from"] == 5
        return
    else:
        assert run.ok().report["checkpoint"]["written"] > 2
    assert before.items() <= contents(tmp_path / "saved").items()


def test_a_job_whose_inputs_are_copied_anew_keeps_only_its_last_checkpoints(echelon, tmp_path):
    for launch, restart in enumerate(["auto", "auto", "never"]):
        folder = tmp_path / f"staged-{min(launch, 1)}"
        if not folder.exists():
            folder.mkdir()
            write_vectors(folder / "b.h5", np.ones(14**3))
        case = {**SAVING, "steps": [{}, {"rhs": folder / "b.h5"}], "restart": restart}
        stopped(echelon.run({**case, "stop_after": 25}))
        assert len(checkpoints(tmp_path / "saved")) == 2


MANY = {
    "matrix": [[0, 1], [1, 1]],
    "operation": "spmv",
    "checkpoint": {"directory": "saved"},
    "steps": [{"name": "0", "vector": [0, 1]}]
    + [{"name": str(k), "vector": "previous"} for k in range(1, 60)],
}


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ({"vector": [1]}, 2),
        ({"operation": "solve", "rhs": "ones", "solver": {"max_iterations": 0}}, 3),
    ],
)
def test_a_failure_saves_all_of_many_short_steps(echelon, ending, code):
    echelon.run({**MANY, "steps": [*MANY["steps"], ending, {"vector": "ones"}]}).fails(code)
    run = echelon.run({**MANY, "steps": [*MANY["steps"], {"vector": "previous"}]}).ok()
    assert ["skipped" in step for step in run.report["steps"]] == [True] * 60 + [False]
    assert run.result.tolist() == [2504730781961, 4052739537881]  # Fibonacci's 61st and 62nd


@pytest.mark.parametrize("version, iteration", [(1, 6), (2, 27)])
def test_a_checkpoint_of_each_format_version_resumes(echelon, tmp_path, version, iteration):
    """The files are never made again: later releases must go on reading them."""
    stored = ROOT / f"tests/io/version_{version}/checkpoints"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    case = (tmp_path / "case.yaml").read_text()
    run = echelon.run(case, "--set", "restart=required", ranks=2)
    assert run.report["steps"][0]["skipped"]
    assert run.step["resumed_from"] == iteration
    assert_goes_on_from(stored / f"checkpoint-{iteration:08}.h5", run)
    np.testing.assert_allclose(run.result, pattern(64), rtol=1e-7)
