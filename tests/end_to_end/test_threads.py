"""The setting `threads`, and what `auto` makes of a job's surroundings."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jobs import ENDLESS, PLAIN, SAVING, Job, outcome, stopped
from support import BINARY, MPIEXEC, Finished, write_case

TOPOLOGY = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
CORES = {Path(TOPOLOGY.format(cpu)).read_text(): cpu for cpu in os.sched_getaffinity(0)}
ON_TWO_CORES = ["taskset", "-c", ",".join(map(str, [*CORES.values()][:2]))]
SMALL = {**PLAIN, "matrix": {"generate": "diffusion7", "size": 4}}
UNBOUND = [MPIEXEC, "--bind-to", "none", "-n"]


@pytest.fixture
def on_two_cores(tmp_path):
    """Runs the program behind a wrapper, with no variable that says how many threads to take."""
    write_case(tmp_path / "case.yaml", SMALL)
    env = {key: text for key, text in os.environ.items() if not key.startswith(("OMP_", "SLURM"))}
    env["OMPI_MCA_orte_tmpdir_base"] = str(tmp_path)

    def run(wrapper, *arguments):
        command = [*ON_TWO_CORES, *wrapper, BINARY, *(arguments or ["run", "case.yaml"])]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
        return Finished(done.returncode, done.stdout, done.stderr, tmp_path)

    if run([]).ok().report["threads"] < 2:
        pytest.skip("this needs two whole cores")
    return run


def test_auto_takes_the_ranks_share_and_does_not_warn(on_two_cores):
    slurm = ["env", "SLURM_STEP_TASKS_PER_NODE=2(x3),1"]
    for wrapper, threads in [
        (["taskset", "-c", str(min(CORES.values()))], 1),
        ([*UNBOUND, "1"], 2),
        ([*UNBOUND, "2"], 1),
        (["env", "OMP_PROC_BIND=true"], 2),
        (["env", "OMP_NUM_THREADS=1,4"], 1),
        (["env", "OMP_NUM_THREADS=2", "OMP_THREAD_LIMIT=1"], 1),
        (["env", "MPI_LOCALNRANKS=2"], 1),
        (["env", "SLURM_CPUS_PER_TASK=1"], 1),
        ([*slurm, "SLURM_NODEID=2"], 1),
        ([*slurm, "SLURM_NODEID=3"], 2),
    ]:
        run = on_two_cores(wrapper).ok()
        assert (run.report["threads"], run.stderr) == (threads, ""), wrapper


def test_too_many_threads_are_obeyed_with_one_warning(on_two_cores):
    run = on_two_cores(["env", "OMP_NUM_THREADS=2", *UNBOUND, "2"]).ok()
    assert "on 2 ranks of 2 threads," in run.stdout
    assert run.stderr.count("warning: OMP_NUM_THREADS gives rank 0 2 threads") == 1
    run = on_two_cores(["env", "OMP_NUM_THREADS=1"], "run", "case.yaml", "--set", "threads=3").ok()
    assert run.report["threads"] == 3 and "`threads` gives rank 0 3 threads" in run.stderr


def test_threads_that_cannot_start(on_two_cores):
    for limit in (["env", "OMP_STACKSIZE=200000000G"], ["prlimit", f"--as={3 << 30}"]):
        assert on_two_cores(["env", "OMP_NUM_THREADS=1000", *limit]).ok().report["threads"] < 10
        run = on_two_cores(limit, "run", "case.yaml", "--set", "threads=1000")
        assert run.fails(5, "cannot start 1000 threads").report["exit_code"] == 5


def test_the_doctor_names_idle_and_crowded_cores(on_two_cores):
    def examine(*wrapper):
        answer = json.loads(on_two_cores(wrapper, "doctor", "--json").ok().stdout)
        return [rank["threads"] for rank in answer["ranks"]], answer["problems"]

    assert examine(*UNBOUND, "1") == ([2], [])
    threads, (idle,) = examine(MPIEXEC, "--bind-to", "core", "-n", "1")
    assert threads == [1] and "stay idle" in idle["problem"] and "--map-by slot:PE=" in idle["fix"]
    threads, (crowded,) = examine("env", "OMP_NUM_THREADS=2", *UNBOUND, "2")
    assert threads == [2, 2] and "OMP_NUM_THREADS" in crowded["problem"]


def test_openmp_does_not_pin_unbound_ranks_to_one_core(tmp_path):
    env = {"OMP_PROC_BIND": "true", "OMPI_MCA_hwloc_base_binding_policy": "none"}
    with Job(tmp_path, ENDLESS, ranks=2, env=env) as job:
        job.wait_for_line("back end")
        listings = Path(f"/proc/{job.process.pid}/task").glob("*/children")
        ranks = [int(pid) for listing in listings for pid in listing.read_text().split()]
        assert [*map(os.sched_getaffinity, ranks)] == [os.sched_getaffinity(0)] * 2


@pytest.mark.parametrize("value", [0, 1025, "many"])
def test_a_bad_count_is_refused(echelon, value):
    echelon.run({**SMALL, "threads": value}).fails(2, "`threads` must be")


def test_a_run_resumes_with_another_count(echelon):
    expected = outcome(echelon.run(PLAIN))
    stopped(echelon.run({**SAVING, "stop_after": 25, "threads": 2}))
    run = echelon.run({**SAVING, "threads": 3})
    assert outcome(run) == expected and run.step["resumed_from"] == 25


@pytest.mark.parametrize("ranks", [1, 2])
def test_threads_change_no_generated_matrix_hash_or_validation(echelon, ranks):
    echelon("generate", "diffusion7", "--size", 32, "a.h5", env={"OMP_NUM_THREADS": "3"}).ok()
    sizes = {"diffusion7": 48, "mesh": 24, "elasticity": 17, "stokes": 16}
    steps = [{"matrix": {"generate": kind, "size": size}} for kind, size in sizes.items()]
    steps += [{**steps[0], "transpose": True}, {"matrix": "a.h5"}]
    case = {"operation": "spmv", "vector": {"random": 1}, "steps": steps}

    def figures(threads):
        run = echelon.run({**case, "threads": threads}, ranks=ranks).ok()
        keys = ("matrix_hash", "result_hash", "result_norm", "validation")
        return [[step[key] for key in keys] for step in run.report["steps"]]

    assert figures(3) == figures(1)
