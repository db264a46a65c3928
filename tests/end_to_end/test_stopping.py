"""Signals and deadlines."""

import time
from signal import SIGTERM, SIGUSR1, SIGUSR2

import pytest
import scipy.sparse
from jobs import (
    ENDLESS,
    PLAIN,
    SAVING,
    Job,
    checkpoints,
    outcome,
    slow_to_open,
    stopped,
    wait_until,
)
from support import write_matrix

RARELY = {**ENDLESS, "checkpoint": {"directory": "saved", "every": "1h"}}


@pytest.mark.parametrize(
    ("number", "ranks", "rank"),
    [(SIGTERM, 1, None), (SIGUSR1, 2, None), (SIGUSR2, 2, None), (SIGTERM, 3, 2)],
)
def test_a_signal_to_any_rank_saves_and_stops(echelon, tmp_path, number, ranks, rank):
    expected = outcome(echelon.run(PLAIN))
    case = {**ENDLESS, "checkpoint": {"directory": "saved", "every": "20ms"}}
    with Job(tmp_path, case, ranks) as job:
        wait_until(lambda: checkpoints(tmp_path / "saved"))
        job.signal(number, rank)
        run = stopped(job.end(), number.name, "saved/checkpoint-")
    iteration = run.step["iterations"]
    run = echelon.run(SAVING)
    assert (outcome(run), run.step["resumed_from"]) == (expected, iteration)


def past_set_up(run_for, seconds):
    """Allows a slow machine more time, until the deadline falls in the solve."""
    for factor in (1, 4, 16):
        run = run_for(factor * seconds)
        if "during set-up" not in run.stderr:
            break
    return run


def test_wall_time(echelon):
    def run_for(seconds):
        return echelon.run({**RARELY, "stop_after": f"{seconds}s"}, ranks=2)

    stopped(past_set_up(run_for, 1.5), "`stop_after`", "and saved")


def test_the_end_of_a_slurm_job(echelon):
    def run_for(seconds):
        return echelon.run(RARELY, env={"SLURM_JOB_END_TIME": str(int(time.time()) + seconds)})

    stopped(past_set_up(run_for, 3), "SLURM_JOB_END_TIME", "and saved")


@pytest.mark.parametrize("end", ["1000", "soon"])
def test_an_end_time_that_cannot_be_right_is_ignored(echelon, end):
    assert "is ignored" in echelon.run(SAVING, env={"SLURM_JOB_END_TIME": end}).ok().stderr


def test_an_end_time_does_not_stop_a_run_that_cannot_save(echelon):
    echelon.run(PLAIN, env={"SLURM_JOB_END_TIME": str(int(time.time()))}).ok()


def test_a_deadline_in_set_up_saves_nothing(echelon, tmp_path):
    late = {**SAVING, "stop_after": "0.001ms"}
    stopped(echelon.run(late, ranks=2), "during set-up", "nothing was saved")
    assert not checkpoints(tmp_path / "saved")
    stopped(echelon.run({**SAVING, "stop_after": 3}))
    stopped(echelon.run(late), "nothing was saved since saved/checkpoint-00000003.h5")


@pytest.mark.parametrize(
    "case",
    [
        {**PLAIN, "repeat": 10**9},
        {"matrix": PLAIN["matrix"], "operation": "spmv", "vector": "ones", "repeat": 10**9},
    ],
    ids=["solve", "spmv"],
)
def test_without_checkpoints_a_signal_stops_the_work(tmp_path, case):
    with Job(tmp_path, case, ranks=2) as job:
        job.wait_for_line("operation")
        time.sleep(0.2)
        job.signal(SIGUSR1, rank=1)
        run = stopped(job.end(), "SIGUSR1", "nothing was saved", "add `checkpoint`")
    assert not run.result_file.exists()
    assert len(run.report["peak_memory_bytes"]) == 2  # the ranks ended together


def test_a_stop_keeps_the_steps_before_it(echelon, tmp_path):
    steps = [{"vector": "ones"}, {"vector": "previous", "repeat": 10**9}]
    case = {"matrix": PLAIN["matrix"], "operation": "spmv", "steps": steps}
    expected = outcome(echelon.run(case, "--set", "steps.1.repeat=1"))
    with Job(tmp_path, {**case, "checkpoint": True}) as job:
        job.wait_for_line("steps[1]")
        job.signal(SIGTERM)
        stopped(job.end(), "since case.checkpoints/checkpoint-")
    run = echelon("run", "case.yaml", "--set", "steps.1.repeat=1")
    assert outcome(run) == expected
    assert run.report["steps"][0]["skipped"]


def test_a_stop_saves_all_of_many_short_steps(echelon, tmp_path):
    steps = [{"vector": "ones"}] * 60 + [{"vector": "ones", "repeat": 10**9}, {"vector": "ones"}]
    case = {"matrix": [[2]], "operation": "spmv", "steps": steps, "checkpoint": True}
    with Job(tmp_path, case) as job:
        job.wait_for_line("steps[60]")
        job.signal(SIGTERM)
        stopped(job.end(), "SIGTERM")
    run = echelon("run", "case.yaml", "--set", "steps.60.repeat=1").ok()
    assert sum("skipped" in step for step in run.report["steps"]) == 60


def helmholtz(folder, side):
    """It looks definite, so `auto` starts with CG, and soon needs a factorisation with fill."""
    line = scipy.sparse.diags([-1, 2, -1], [-1, 0, 1], (side, side))
    cube = scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line)
    matrix = write_matrix(folder / "a.h5", cube - 1.3 * scipy.sparse.identity(side**3))
    return {"matrix": matrix, "operation": "solve", "rhs": "ones", "checkpoint": True}


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_signal_ends_a_set_up_in_mid_solve(tmp_path, ranks):
    with Job(tmp_path, helmholtz(tmp_path, 60), ranks) as job:
        job.wait_for_line("auto gives up")
        job.signal(SIGTERM, rank=0)
        run = stopped(job.end(), "SIGTERM during a set-up at iteration", ", and saved")
    assert [run.report["checkpoint"]["latest"]] == list(
        map(str, checkpoints(tmp_path / "case.checkpoints"))
    )


def test_the_checkpoint_before_such_a_set_up_goes_on_to_the_same_bits(echelon, tmp_path):
    case = helmholtz(tmp_path, 8)
    # Without this, so small a matrix would be factored from the start.
    case["solver"] = {"preconditioner": {"type": "auto", "matrix": case["matrix"]}}
    expected = outcome(echelon.run({**case, "checkpoint": False}))
    first = echelon.run(case, ranks=2)
    assert (outcome(first), first.report["checkpoint"]["written"]) == (expected, 1)
    again = echelon.run(case, ranks=3)
    assert outcome(again) == expected
    assert f"at iteration {again.step['resumed_from']}," in first.stdout.split("auto gives up")[1]


def test_a_signal_ends_a_long_validation(tmp_path):
    """The solve ends at once, and Eigen would take far longer than this test."""
    case = {**PLAIN, "matrix": {"generate": "diffusion27", "size": 30}, "rhs": "zeros"}
    with Job(tmp_path, {**case, "validate": {"direct": True}}) as job:
        job.wait_for_line("operation")
        time.sleep(1)
        job.signal(SIGTERM)
        stopped(job.end(), "SIGTERM during validation")


@pytest.mark.parametrize("rank", [None, 1])
def test_a_signal_ends_a_read_that_never_returns(tmp_path, rank):
    case = {**SAVING, "matrix": "a.mtx"}
    with slow_to_open(tmp_path / "a.mtx") as has_reader, Job(tmp_path, case, ranks=2) as job:
        wait_until(has_reader)
        job.signal(SIGUSR1, rank)
        stopped(job.end(), "SIGUSR1 during set-up", "nothing was saved")
