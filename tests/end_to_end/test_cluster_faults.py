"""File systems and nodes as clusters have them, played by the library in tests/faults."""

import errno
import itertools
import json
from signal import SIGUSR1

import pytest
import scipy.io
import scipy.sparse
from jobs import (
    ENDLESS,
    PLAIN,
    SAVING,
    Job,
    cannot_run,
    checkpoints,
    contents,
    faults,
    outcome,
    stopped,
    wait_until,
)
from numpy.testing import assert_array_equal
from support import Echelon, pattern, write_matrix

BAND = scipy.sparse.diags([-1, 4, -2], [-1, 0, 1], (5000, 5000), format="csr")
PAGES = [4096, 65536, 1 << 21]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return outcome(Echelon(tmp_path_factory.mktemp("unbroken")).run(PLAIN))


@pytest.mark.parametrize("page", PAGES)
def test_nfs_clients_write_a_whole_result(echelon, tmp_path, page):
    case = {"matrix": write_matrix(tmp_path / "a.h5", BAND), "operation": "spmv"}
    run = echelon.run({**case, "vector": "pattern"}, ranks=3, env=faults("nfs", number=page)).ok()
    assert run.stderr.count("injected: nfs") == 3
    assert_array_equal(run.result, BAND @ pattern(5000))


@pytest.mark.parametrize("page", PAGES[:2])
@pytest.mark.parametrize("name", ["out.mtx", "out.h5"])
def test_nfs_clients_write_a_whole_matrix(echelon, tmp_path, page, name):
    write_matrix(tmp_path / "a.h5", BAND)
    echelon("convert", "a.h5", name, ranks=3, env=faults("nfs", number=page)).ok()
    if name != "out.mtx":
        echelon("convert", name, "out.mtx").ok()
    assert (scipy.io.mmread(tmp_path / "out.mtx") != BAND).nnz == 0


@pytest.mark.parametrize("page", PAGES[1:])
def test_nfs_clients_write_a_whole_checkpoint(echelon, expected, page):
    case = {**PLAIN, "checkpoint": {"directory": "saved", "engine": "threads"}}
    stopped(echelon.run({**case, "stop_after": 7}, ranks=3, env=faults("nfs", number=page)))
    run = echelon.run(case)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 7)


@pytest.mark.parametrize(
    "keys", [{"output": "scratch/x.h5"}, {"checkpoint": {"directory": "scratch"}}], ids=str
)
def test_a_folder_that_a_rank_cannot_see_is_found_at_the_start(echelon, keys):
    env = faults("own_folder", path="/scratch/", rank=1)
    run = echelon.run({**PLAIN, **keys}, ranks=2, env=env)
    run.fails(2, "scratch: not every rank sees this folder")
    assert "nonzeros" not in run.stdout


def test_such_a_folder_is_found_before_a_matrix_is_read(echelon):
    env = faults("own_folder", path="/scratch/", rank=1)
    echelon("convert", "absent.mtx", "scratch/a.h5", ranks=2, env=env).fails(2, "not every rank")


@pytest.mark.parametrize(
    ("fault", "shared", "locks", "phrase"),
    [
        ("local_flock", True, True, None),
        ("own_folder", False, True, "not seen here"),
        ("local_fcntl", True, False, "does not hold here"),
    ],
)
def test_the_doctor_sees_what_ranks_share(echelon, tmp_path, fault, shared, locks, phrase):
    (tmp_path / "scratch").mkdir()
    env = faults(fault, path="/scratch/", rank=1)
    run = echelon("doctor", "--json", "--directory", "scratch", ranks=2, env=env).ok()
    answer = json.loads(run.stdout)
    found = [each["problem"] for each in answer["problems"] if "scratch" in each["problem"]]
    assert [text.startswith("rank 1") and phrase in text for text in found] == [True] * bool(phrase)
    assert (answer["async_io"]["shared"], answer["async_io"]["locks"]) == (shared, locks)
    assert not list((tmp_path / "scratch").iterdir())


def test_checkpoints_are_locked_where_flock_ends_at_the_node(echelon, tmp_path):
    env = faults("local_flock")
    with Job(tmp_path, ENDLESS, env=env) as job:
        wait_until(lambda: checkpoints(tmp_path / "saved"))
        echelon.run({**SAVING, "output": "second.h5"}, env=env).fails(2, "using this folder")
        job.signal(SIGUSR1)
        stopped(job.end())


@pytest.mark.parametrize(
    ("ranks", "number", "stride"), [(1, errno.EIO, 1), (1, errno.ENOENT, 7), (2, errno.ESTALE, 5)]
)
def test_no_failing_call_makes_a_checkpoint_damaged(echelon, tmp_path, ranks, number, stride):
    """One after another, each call on the checkpoints fails on the last rank."""
    stopped(echelon.run({**SAVING, "stop_after": 15}))
    before = contents(tmp_path / "saved")
    case = {**SAVING, "solver": {**SAVING["solver"], "max_iterations": 16}}
    codes = []
    for call in itertools.count(1, stride):
        where = {"rank": 1} if ranks > 1 else {}
        env = faults("failing_calls", path="/checkpoint-0", number=number, call=call, **where)
        run = echelon.run(case, ranks=ranks, env=env)
        assert "damaged" not in run.stderr
        assert contents(tmp_path / "saved") == before
        if "injected" not in run.stderr:
            break
        codes.append(run.code)
        # HDF5 tries some calls twice.
        assert run.code == 5 or (run.code, run.step["resumed_from"]) == (3, 15), run.stderr
    assert codes.count(5) > len(codes) / 2


def test_a_matrix_that_the_system_fails_to_read_is_not_called_damaged(echelon, tmp_path):
    case = {**PLAIN, "matrix": write_matrix(tmp_path / "a.h5", BAND)}
    env = faults("failing_calls", path="a.h5", number=errno.ESTALE, rank=1)
    run = echelon.run(case, ranks=2, env=env).fails(5, "a.h5", "Stale file handle")
    assert "damaged" not in run.stderr


@pytest.mark.parametrize(
    ("fault", "asked", "taken"),
    [
        ("refusing_uring", "auto", "aio"),
        ("refusing_uring,refusing_aio", "io_uring", "threads"),
        ("refusing_aio", "aio", "threads"),
    ],
)
def test_an_engine_whose_writes_are_refused_gives_way(echelon, expected, fault, asked, taken):
    engines = json.loads(echelon("doctor", "--json").ok().stdout)["async_io"]["engines"]
    if not all(engine["available"] for engine in engines.values()):
        cannot_run("this needs every engine")
    case = {**PLAIN, "checkpoint": {"directory": "saved", "engine": asked}, "stop_after": 7}
    run = stopped(echelon.run(case, ranks=2, env=faults(fault, rank=1)), "and saved")
    assert f"now go through {taken}" in run.stdout and "not supported" in run.stdout
    assert (run.report["checkpoint"]["engine"], run.report["checkpoint"]["failed"]) == (taken, 0)
    run = echelon.run(SAVING)
    assert (outcome(run), run.step["resumed_from"]) == (expected, 7)


@pytest.mark.parametrize("fault", ["broken_link", "broken_helper"])
def test_an_abort_of_the_network_is_not_called_damage(echelon, tmp_path, fault):
    case = {**PLAIN, "matrix": write_matrix(tmp_path / "a.h5", BAND)}
    run = echelon.run(case, ranks=2, env=faults(fault, path="a.h5", rank=0))
    assert "the link is down" in run.stderr and "damaged" not in run.stderr
    assert run.code == 128 + 6


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_thread_that_cannot_start_is_the_machines_fault(echelon, ranks):
    env = faults("no_threads", **({"rank": 1} if ranks > 1 else {}))
    run = echelon.run(PLAIN, ranks=ranks, env=env).fails(5, "cannot start a thread")
    assert run.report["exit_code"] == 5
