"""Nothing that a run writes costs an earlier result, or another job's."""

import errno
import json
import os
import stat
from signal import SIGKILL, SIGUSR1

import h5py
import numpy as np
import pytest
from jobs import PLAIN, Job, faults, slow_to_open, stopped, wait_until
from numpy.testing import assert_allclose, assert_array_equal
from support import write_matrix, write_vectors

T = [[4, -1, 0], [-1, 4, -1], [0, -1, 4]]
SOLVE = {"matrix": T, "operation": "solve", "rhs": [2, 4, 10]}
SHORT = {**SOLVE, "solver": {"method": "cg", "preconditioner": "none", "max_iterations": 1}}
PRODUCT = {"matrix": T, "operation": "spmv", "vector": [1, 2, 3]}


def dataset(file, path):
    with h5py.File(file) as opened:
        return opened[path][...]


@pytest.fixture
def good(echelon):
    """Leaves a validated result, and sees at the end that it is still there."""
    file = echelon.run(SOLVE).ok().result_file
    before = file.read_bytes()
    yield file
    assert file.read_bytes() == before


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_solve_that_falls_short_goes_beside_a_result(echelon, tmp_path, good, ranks):
    beside = tmp_path / "case.result.partial.h5"
    for _ in range(2):
        run = echelon.run(SHORT, ranks=ranks).fails(3, f"/unconverged in {beside.name}")
        assert f"{good.name} is not from this run" in run.stderr
        assert run.report["output"] == str(beside)
    # One step of CG from zero is b times (b, b) / (b, T b).
    assert_allclose(dataset(beside, "unconverged"), np.array([2, 4, 10]) * 120 / 384)
    assert sorted(os.listdir(tmp_path)) == ["case.report.json", good.name, beside.name, "case.yaml"]


def test_with_no_result_to_keep_the_name_is_the_usual_one(echelon):
    for _ in range(2):
        echelon.run(SHORT).fails(3, "/unconverged in case.result.h5")


def test_a_failing_step_leaves_the_named_ones_beside_a_result(echelon, tmp_path, good):
    steps = [{"name": "first"}, {"vector": [1]}]
    run = echelon.run({**PRODUCT, "steps": steps}).fails(2, "are in case.result.partial.h5")
    assert_array_equal(dataset(run.report["output"], "steps/first/result"), [2, 4, 10])


def test_the_name_beside_spares_results_inputs_and_other_files(echelon, tmp_path, good):
    echelon.run({**SOLVE, "output": "case.result.partial.h5"}).ok()
    (tmp_path / "case.result.partial-2.h5").write_text("mine")
    echelon.run(SHORT).fails(3, "case.result.partial-3.h5")
    before = {file: file.read_bytes() for file in tmp_path.glob("*partial*.h5")}
    guess = {"file": "case.result.partial-3.h5", "path": "/unconverged"}
    echelon.run({**SHORT, "initial_guess": guess}).fails(3, "case.result.partial-4.h5")
    assert all(file.read_bytes() == content for file, content in before.items())


def test_a_result_that_cannot_be_read_just_then_stays(echelon, good):
    for call in range(1, 40):
        run = echelon.run(
            SHORT, env=faults("failing_calls", path=good.name, number=errno.EIO, call=call)
        )
        assert run.code in (3, 5), run.stderr
        if "injected" not in run.stderr:
            break
    assert 1 < call < 39


def test_a_report_never_replaces_a_result(echelon, good):
    echelon.run({**SHORT, "output": "other.h5", "report": good.name}).fails(2, "replace a result")


@pytest.mark.parametrize(
    ("later", "phrase"),
    [
        ({"matrix": "absent.h5"}, "absent.h5"),
        ({"vector": "absent.txt"}, "absent.txt"),
        ({"matrix": "short.mtx"}, "short.mtx"),
        ({"matrix": {"file": "t.h5", "path": "/wrong"}}, "/wrong"),
        ({"vector": {"file": "large.h5", "path": "/wrong"}}, "/wrong"),
        ({"matrix": "large.bin"}, "unknown format"),
    ],
    ids=str,
)
def test_every_steps_files_are_checked_first(echelon, tmp_path, good, later, phrase):
    write_matrix(tmp_path / "t.h5", T)
    write_vectors(tmp_path / "large.h5", np.ones(600_000))
    (tmp_path / "large.bin").write_bytes(bytes(range(1, 256)) * 20_000)
    banner = "%%MatrixMarket matrix coordinate real general\n"
    (tmp_path / "short.mtx").write_text(banner + "3 3 2\n1 1 4\n")
    run = echelon.run({**PRODUCT, "steps": [{"name": "first"}, later]}, ranks=2)
    run.fails(2, "steps[1]", phrase)
    assert run.report["steps"] == []


def test_a_report_follows_a_named_output(echelon, tmp_path):
    for name in ("a.h5", "deep/b.result.h5"):
        echelon.run({**SOLVE, "output": name}).ok()
    for name, output in (("a", "a.h5"), ("deep/b", "deep/b.result.h5")):
        report = json.loads((tmp_path / f"{name}.report.json").read_text())
        assert report["output"] == str(tmp_path / output)
    assert not (tmp_path / "case.report.json").exists()


@pytest.mark.parametrize(
    "keys",
    [{}, {"report": "second.json"}, {"output": "link.h5"}, {"nonsense": 1}],
    ids=json.dumps,
)
def test_a_second_job_with_the_same_output_is_refused(echelon, tmp_path, keys):
    """Also where flock ends at the node."""
    env = faults("local_flock")
    (tmp_path / "link.h5").symlink_to("case.result.h5")
    with Job(tmp_path, {**PLAIN, "repeat": 10**9}, env=env) as job:
        job.wait_for_line("operation")
        echelon.run({**SOLVE, **keys}, env=env).fails(2, "another job is writing this file")
        assert not list(tmp_path.glob("case.re*"))
        job.signal(SIGUSR1)
        stopped(job.end())
    assert not list(tmp_path.glob(".*"))


def test_a_killed_job_lets_go_of_its_outputs(echelon, tmp_path):
    with Job(tmp_path, {**PLAIN, "repeat": 10**9}) as job:
        job.wait_for_line("operation")
        job.signal(SIGKILL)
        echelon.run(SOLVE).ok()
    assert not list(tmp_path.glob(".*"))


def test_without_locks_both_jobs_results_are_kept(echelon, tmp_path):
    env = faults("local_flock,local_fcntl")
    waits = {**PRODUCT, "vector": "x.txt"}
    with slow_to_open(tmp_path / "x.txt", "1\n2\n3\n") as has_reader:
        job = Job(tmp_path, waits, env=env)
        wait_until(has_reader)
        quick = echelon.run(SOLVE, env=env).ok()
    with job:
        job.end().fails(2, "another job has written", "case.result.second.h5")
    assert_allclose(quick.result, [1, 2, 3])
    assert quick.step["operation"] == "solve"
    report = json.loads((tmp_path / "case.report.second.json").read_text())
    assert_array_equal(dataset(report["output"], "result"), [2, 4, 10])


@pytest.mark.parametrize("ranks", [1, 2])
def test_links_are_followed_and_modes_kept(echelon, tmp_path, ranks):
    modes = {"case.result.h5": 0o400, "case.report.json": 0o664, "t.mtx": 0o600}
    (tmp_path / "relay").symlink_to("store")
    for name in modes:
        (tmp_path / name).symlink_to(f"relay/{name}")
    write_matrix(tmp_path / "t.h5", T)

    def write_all():
        assert_allclose(echelon.run(SOLVE, ranks=ranks).ok().result, [1, 2, 3])
        echelon("convert", "t.h5", "t.mtx", ranks=ranks).ok()
        assert all((tmp_path / name).is_symlink() for name in modes)
        assert sorted(os.listdir(tmp_path / "store")) == sorted(modes)

    write_all()
    for name, mode in modes.items():
        (tmp_path / name).chmod(mode)
    write_all()
    assert {name: stat.S_IMODE((tmp_path / name).stat().st_mode) for name in modes} == modes


def test_links_that_lead_to_one_place_or_in_a_circle(echelon, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).symlink_to("absent")
    echelon.run({**SOLVE, "output": "a", "report": "b"}).fails(2, "the same file")
    (tmp_path / "circle").symlink_to("circle")
    echelon.run({**SOLVE, "output": "circle"}).fails(2, "circle", "symbolic links")
