"""Damaged checkpoints, full disks, killed jobs, and two jobs in one folder."""

import os
import subprocess
import sys
from signal import SIGKILL, SIGUSR1

import h5py
import pytest
from jobs import (
    ENDLESS,
    PLAIN,
    SAVING,
    Job,
    cannot_run,
    checkpoints,
    contents,
    numbers,
    outcome,
    stopped,
    wait_until,
)
from support import BINARY, MPIEXEC, ROOT, Echelon, Finished, write_case


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return outcome(Echelon(tmp_path_factory.mktemp("unbroken")).run(PLAIN))


@pytest.fixture
def saved(echelon, tmp_path):
    """A folder with the checkpoints of iterations 10 and 15."""
    stopped(echelon.run({**SAVING, "stop_after": 15}))
    assert numbers(tmp_path / "saved") == [10, 15]
    return tmp_path / "saved"


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "half": lambda data: data[: len(data) // 8192 * 4096],
    "last byte gone": lambda data: data[:-1],
    "bit in a vector": lambda data: flipped(data, len(data) // 2),
    "bit in the header": lambda data: flipped(data, 60),
    "bit in the fingerprint": lambda data: flipped(data, data.index(b"entries and hash")),
    "page never written": lambda data: data[:24576] + bytes(4096) + data[28672:],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(echelon, saved, expected, kind):
    newest = checkpoints(saved)[-1]
    damaged = DAMAGE[kind](newest.read_bytes())
    newest.write_bytes(damaged)
    run = echelon.run(SAVING, ranks=3 if kind == "bit in a vector" else 1)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 10)
    assert run.stderr.count("warning: saved/checkpoint-00000015.h5 is damaged") == 1
    assert newest.read_bytes() == damaged


def test_with_all_checkpoints_damaged_the_solve_starts_again(echelon, saved, expected):
    for file in checkpoints(saved):
        os.truncate(file, 5000)
    echelon.run({**SAVING, "restart": "required"}).fails(2, "no whole checkpoint")
    run = echelon.run(SAVING)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 0)
    assert run.stderr.count("is damaged") == 2


def test_a_later_format_is_refused(echelon, saved):
    with h5py.File(checkpoints(saved)[-1], "r+") as file:
        file.attrs["format_version"] = 3
    before = contents(saved)
    echelon.run(SAVING).fails(2, "format version 3")
    assert contents(saved) == before


def test_other_peoples_files_stay(echelon, tmp_path, expected):
    folder = tmp_path / "saved"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    (folder / "checkpoint-00000020.h5").write_text("mine")
    with h5py.File(folder / "checkpoint-00000001.h5", "w") as file:
        file.attrs["format_version"] = 1
    before = contents(folder)
    assert outcome(echelon.run(SAVING)) == expected
    assert before.items() < contents(folder).items()


def test_a_folder_that_cannot_be_made(echelon, tmp_path):
    (tmp_path / "saved").write_text("a file")
    echelon.run(SAVING, ranks=2).fails(2, "saved", "cannot keep checkpoints here")


def on_small_disk(folder, case, kibibytes, ranks):
    """Runs with `saved` as a disk of that size, and copies what is left on it to `rescued`."""
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode != 0:
        cannot_run("a full disk needs user namespaces")
    (folder / "saved").mkdir(exist_ok=True)
    write_case(folder / "case.yaml", case)
    script = (
        'mount -t tmpfs -o "size=$0k" small saved || exit 99; "$@"; code=$?; '
        "cp -r saved rescued; exit $code"
    )
    launch = [MPIEXEC, "-n", str(ranks), BINARY, "run", "case.yaml"]
    process = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, str(kibibytes), *launch],
        cwd=folder,
        env={**os.environ, "OMPI_MCA_orte_tmpdir_base": str(folder)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    return Finished(process.returncode, process.stdout, process.stderr, folder)


@pytest.mark.parametrize("stop", [False, True], ids=["periodic", "on request"])
def test_a_disk_with_room_for_one_checkpoint(echelon, tmp_path, stop):
    case = {**SAVING, "matrix": {"generate": "poisson3d", "size": 36}}
    expected = outcome(echelon.run(case, "--set", "checkpoint={directory: roomy, every: 50}"))
    room = checkpoints(tmp_path / "roomy")[0].stat().st_size * 7 // 4
    run = on_small_disk(tmp_path, {**case, "stop_after": stop and 15}, room // 1024, ranks=2)
    if stop:
        run.fails(5, "No space left", "checkpoint failed")
        assert run.report["status"] == "error"
    else:
        assert outcome(run) == expected
        assert "warning: a checkpoint failed" in run.stderr
        assert "No space left" in run.stderr
    assert sorted(contents(tmp_path / "rescued")) == [".echelon-lock", "checkpoint-00000010.h5"]
    run = echelon.run(case, "--set", "checkpoint={directory: rescued}")
    assert (outcome(run), run.step["resumed_from"]) == (expected, 10)


def test_a_second_job_is_turned_away_and_a_killed_one_lets_go(echelon, tmp_path, expected):
    with Job(tmp_path, ENDLESS) as job:
        wait_until(lambda: checkpoints(tmp_path / "saved"))
        echelon("run", "case.yaml", "--set", "report=second.json").fails(2, "another job")
        job.signal(SIGUSR1)
        assert "warning:" not in stopped(job.end()).stderr
    with Job(tmp_path, ENDLESS) as job:
        job.wait_for_line("resuming")
        job.signal(SIGKILL)
        assert job.end().code == -SIGKILL
    assert outcome(echelon.run(SAVING)) == expected


def test_a_short_soak(tmp_path):
    options = ["--kills=6", "--size=16", "--engines", "auto", "threads", "--ranks", "1", "2"]
    places = [f"--echelon={BINARY}", f"--mpirun={MPIEXEC}", f"--folder={tmp_path}"]
    soak = subprocess.run(
        [sys.executable, ROOT / "scripts" / "soak.py", *options, *places],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert soak.returncode == 0, soak.stderr
    assert soak.stdout.startswith("6 kills")
