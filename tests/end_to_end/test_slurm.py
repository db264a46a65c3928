"""The shipped job scripts, under a real Slurm that lives on a loopback interface of its own."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from jobs import ENDLESS, PLAIN, SAVING, cannot_run, checkpoints, outcome, slow_to_open, wait_until
from support import BINARY, MPIEXEC, ROOT, Echelon, Finished, write_case

# When the first process of a PID namespace ends, so do all the others.
NAMESPACES = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
LAUNCHERS = {"srun": {}, "mpirun": {"ECHELON_LAUNCHER": MPIEXEC}}
OFTEN = {"directory": "saved", "every": "0.2s"}


class Slurm:
    def __init__(self, pid, folder):
        self.pid = pid
        self.environment = {
            **{
                key: value
                for key, value in os.environ.items()
                if not key.startswith(("SLURM", "SBATCH"))
            },
            "SLURM_CONF": f"{folder}/slurm.conf",
            "ECHELON": BINARY,
        }

    def __call__(self, *command, folder=None, env=None):
        return subprocess.run(
            ["nsenter", f"--net=/proc/{self.pid}/ns/net", *map(str, command)],
            cwd=folder,
            env={**self.environment, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
            timeout=60,
            check=True,
        ).stdout.strip()

    def submit(self, script, folder, case, env, *options):
        folder.mkdir(exist_ok=True)
        write_case(folder / "case.yaml", case)
        file = ROOT / "scripts" / "slurm" / script
        options = options or ["--ntasks=2"]
        env = {**env, "OMPI_MCA_orte_tmpdir_base": str(folder)}
        command = ["sbatch", "--parsable", "--output=log", *options, file, "case.yaml"]
        return self(*command, folder=folder, env=env)

    def ending(self, job):
        """Waits, and gives the job's state, its exit code and how often it was requeued."""

        def facts():
            words = self("scontrol", "show", "job", job).split()
            found = dict(word.split("=", 1) for word in words if "=" in word)
            if found["JobState"] in ("COMPLETED", "FAILED", "CANCELLED"):
                return found["JobState"], found["ExitCode"], int(found["Restarts"])
            return None

        return wait_until(facts, seconds=120, pause=0.2)


@pytest.fixture(scope="module")
def slurm():
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    for program in ("slurmctld", "slurmd", "sbatch", "munged", "ip"):
        if not shutil.which(program, path=path):
            cannot_run(f"{program} is not installed")
    if os.geteuid() != 0 or subprocess.run([*NAMESPACES, "true"], check=False).returncode != 0:
        cannot_run("Slurm's daemons need root, and namespaces of their own")
    # Not under pytest's folder, since the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [*NAMESPACES, Path(__file__).with_name("slurm_cluster.sh"), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as cluster,
    ):
        assert cluster.stdout.readline() == "ready\n", Path(folder, "daemons.log").read_text()
        yield Slurm(cluster.pid, folder)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return outcome(Echelon(tmp_path_factory.mktemp("unbroken")).run(PLAIN))


def start_and_signal(slurm, script, tmp_path):
    """One endless job for each launcher. Its case has an end by the time that it is signalled."""
    case = {**ENDLESS, "checkpoint": OFTEN}
    jobs = {
        tmp_path / name: slurm.submit(script, tmp_path / name, case, env)
        for name, env in LAUNCHERS.items()
    }
    for folder, job in jobs.items():
        wait_until(lambda folder=folder: checkpoints(folder / "saved"))
        write_case(folder / "case.yaml", {**case, "repeat": 1})
        slurm("scancel", "--batch", "--signal=USR1", job)
    return jobs


def check_resumed(folder, expected):
    run = Finished(0, "", "", folder)
    assert outcome(run) == expected
    assert run.report["ranks"] == 2
    assert "resumed" in run.report["checkpoint"]


def test_the_requeue_script_goes_on_until_done(slurm, tmp_path, expected):
    for folder, job in start_and_signal(slurm, "requeue.sbatch", tmp_path).items():
        assert slurm.ending(job) == ("COMPLETED", "0:0", 1), (folder / "log").read_text()
        assert "stopped on SIGUSR1" in (folder / "log").read_text()
        check_resumed(folder, expected)


def test_the_cpu_script_stops_and_can_be_submitted_again(slurm, tmp_path, expected):
    again = {}
    for folder, job in start_and_signal(slurm, "cpu.sbatch", tmp_path).items():
        assert slurm.ending(job) == ("FAILED", "75:0", 0), (folder / "log").read_text()
        again[folder] = slurm.submit("cpu.sbatch", folder, SAVING, LAUNCHERS[folder.name])
    for folder, job in again.items():
        assert slurm.ending(job) == ("COMPLETED", "0:0", 0), (folder / "log").read_text()
        check_resumed(folder, expected)


def test_a_job_that_is_cancelled_or_cannot_save_is_not_requeued(slurm, tmp_path):
    unsaved = slurm.submit("requeue.sbatch", tmp_path / "unsaved", PLAIN, {})
    job = slurm.submit("requeue.sbatch", tmp_path, {**ENDLESS, "checkpoint": OFTEN}, {})
    wait_until(lambda: checkpoints(tmp_path / "saved"))
    slurm("scancel", job)
    state, _, requeues = slurm.ending(job)
    assert (state, requeues) == ("CANCELLED", 0)
    report = json.loads((tmp_path / "case.report.json").read_text())
    assert "stopped on SIGTERM" in report["message"]
    assert "and saved" in report["message"]
    assert slurm.ending(unsaved) == ("FAILED", "2:0", 0)


def test_a_task_of_an_array_requeues_only_itself(slurm, tmp_path, expected):
    """The last task is the one that has the array's own id."""
    for task in "01":
        write_case(tmp_path / f"{task}.yaml", {**ENDLESS, "checkpoint": {"every": "0.2s"}})
    script = ROOT / "scripts" / "slurm" / "requeue.sbatch"
    options = ["--parsable", "--array=0-1", "--ntasks=1", "--output=log-%a"]
    env = {"OMPI_MCA_orte_tmpdir_base": str(tmp_path)}
    array = slurm("sbatch", *options, script, "%a.yaml", folder=tmp_path, env=env)
    for task in "01":
        wait_until(lambda task=task: checkpoints(tmp_path / f"{task}.checkpoints"))
    write_case(tmp_path / "1.yaml", {**PLAIN, "checkpoint": True})
    slurm("scancel", "--batch", "--signal=USR1", f"{array}_1")
    assert slurm.ending(f"{array}_1") == ("COMPLETED", "0:0", 1)
    step = json.loads((tmp_path / "1.report.json").read_text())["steps"][0]
    assert step["result_hash"] == expected[0]["result_hash"]
    slurm("scancel", array)
    state, _, requeues = slurm.ending(f"{array}_0")
    assert (state, requeues) == ("CANCELLED", 0)


@pytest.mark.parametrize("script", ["cpu.sbatch", "requeue.sbatch"])
def test_a_cancel_that_reaches_only_the_shell_still_saves(tmp_path, script):
    """So it is under proctrack/cgroup. The shell needs no Slurm for this."""
    write_case(tmp_path / "case.yaml", {**ENDLESS, "checkpoint": OFTEN})
    env = {
        **os.environ,
        "ECHELON": BINARY,
        "ECHELON_LAUNCHER": f"{MPIEXEC} -n 2",
        "OMPI_MCA_orte_tmpdir_base": str(tmp_path),
    }
    command = ["bash", ROOT / "scripts" / "slurm" / script, "case.yaml", "--set", "stop_after=20s"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL) as shell:
        wait_until(lambda: checkpoints(tmp_path / "saved"))
        shell.terminate()
    assert shell.returncode == 75
    message = Finished(75, "", "", tmp_path).report["message"]
    assert "on SIGUSR1" in message and "and saved" in message


def test_a_stop_in_set_up_is_exit_75_under_srun(slurm, tmp_path):
    with slow_to_open(tmp_path / "a.mtx") as has_reader:
        job = slurm.submit("cpu.sbatch", tmp_path, {**SAVING, "matrix": "a.mtx"}, {})
        wait_until(has_reader)
        slurm("scancel", "--signal=USR1", job)
        assert slurm.ending(job) == ("FAILED", "75:0", 0), (tmp_path / "log").read_text()
    assert (tmp_path / "log").read_text().count("nothing was saved") == 1


def test_the_scripts_give_each_rank_its_cpus(slurm, tmp_path):
    program = tmp_path / "program"
    program.write_text('#!/bin/sh\necho "$SLURM_CPUS_PER_TASK"\n')
    program.chmod(0o755)
    for script, options, cpus in [
        ("cpu.sbatch", ["--ntasks=2", "--cpus-per-task=3"], "3"),
        ("gpu.sbatch", ["--nodes=1", "--ntasks-per-node=2", "--gpus-per-node=0"], "8"),
    ]:
        job = slurm.submit(script, tmp_path / script, PLAIN, {"ECHELON": str(program)}, *options)
        assert slurm.ending(job) == ("COMPLETED", "0:0", 0)
        assert (tmp_path / script / "log").read_text().split() == [cpus] * 2


def test_the_gpu_scripts_on_the_emulated_gpu(slurm, tmp_path, emulated_environment):
    case = {**SAVING, "matrix": {"generate": "diffusion7", "size": 6}}
    one_node = ["--nodes=1", "--ntasks-per-node=2", "--gpus-per-node=0"]
    jobs = {
        name: slurm.submit(f"{name}.sbatch", tmp_path / name, case, emulated_environment, *one_node)
        for name in ("gpu", "validate")
    }
    for name, job in jobs.items():
        assert slurm.ending(job) == ("COMPLETED", "0:0", 0), (tmp_path / name / "log").read_text()
    assert Finished(0, "", "", tmp_path / "gpu").report["device"] == "emulated"
    log = (tmp_path / "validate" / "log").read_text()
    assert "backend cpu, ranks 2, resumed_from 0" in log
    assert "backend cuda, ranks 2, resumed_from 0" in log
