"""Cases with checkpoints, and runs that a test acts on while they go."""

import contextlib
import fcntl
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import BINARY, MPIEXEC, ROOT, Finished, write_case

PLAIN = {
    "matrix": {"generate": "diffusion7", "size": 14},
    "operation": "solve",
    "rhs": "manufactured",
    "solver": {"method": "cg", "preconditioner": "jacobi"},
    "validate": {"direct": False},
}
SAVING = {**PLAIN, "checkpoint": {"directory": "saved", "every": 10}}
# Repeats make a run that only a request ends. With `repeat: 1`, the same case finishes at once.
ENDLESS = {**SAVING, "repeat": 10**9}


def cannot_run(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def faults(names, **settings):
    """The variables that give the program these faults. tests/faults/plan.hpp has the settings."""
    library = os.environ.get("ECHELON_FAULTS", ROOT / "build/tests/faults/libechelon_faults.so")
    assert Path(library).is_file()
    return {
        "LD_PRELOAD": str(library),
        "ECHELON_FAULT": names,
        **{f"ECHELON_FAULT_{key.upper()}": str(value) for key, value in settings.items()},
    }


def outcome(finished):
    """All that a restart must leave unchanged."""
    keys = ("result_hash", "iterations", "residual_history", "per_column")
    return [{key: step.get(key) for key in keys} for step in finished.ok().report["steps"]]


def stopped(finished, *phrases):
    assert finished.code == 75, finished.stdout + finished.stderr
    assert "error:" not in finished.stderr
    assert finished.stderr.count("stopped ") == 1, finished.stderr
    for phrase in phrases:
        assert phrase in finished.stderr
    assert finished.report["status"] == "stopped"
    assert not list(finished.folder.rglob("*.partial"))
    return finished


def checkpoints(folder):
    return sorted(folder.glob("checkpoint-*.h5"))


def numbers(folder):
    return [int(file.stem.split("-")[1]) for file in checkpoints(folder)]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def wait_until(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


@contextlib.contextmanager
def slow_to_open(file, text=""):
    """Makes a file whose readers hang, as on a file system that does not answer."""
    with file.open("w") as holder:
        print(text, end="", file=holder, flush=True)
        fcntl.fcntl(holder, fcntl.F_SETSIG, signal.SIGURG)  # the usual SIGIO would end the test
        fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        # The lease changes once a reader waits for it.
        yield lambda: fcntl.fcntl(holder, fcntl.F_GETLEASE) != fcntl.F_WRLCK


class Job:
    """A run in the background, for a `with` block, which kills it if it is still there."""

    def __init__(self, folder, case, ranks=1, env=None):
        self.folder = folder
        self.ranks = ranks
        self.session = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        write_case(folder / "case.yaml", case)
        launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
        self.log = Path(self.session.name, "stdout")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*launcher, BINARY, "run", "case.yaml"],
                cwd=folder,
                env={**os.environ, "OMPI_MCA_orte_tmpdir_base": self.session.name, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.PIPE,
                text=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            # Unlike a kill, SIGTERM lets mpirun end its ranks.
            self.process.send_signal(signal.SIGTERM if self.ranks > 1 else signal.SIGKILL)
            self.process.communicate()
        self.session.cleanup()

    def wait_for_line(self, text):
        wait_until(lambda: text in self.log.read_text())

    def signal(self, number, rank=None):
        """Signals one rank, or else the process that was started."""
        if rank is None or self.ranks == 1:
            self.process.send_signal(number)
            return
        wanted = f"OMPI_COMM_WORLD_RANK={rank}".encode()
        listings = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        (pid,) = (
            pid
            for listing in listings
            for pid in listing.read_text().split()
            if wanted in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        )
        os.kill(int(pid), number)

    def end(self):
        _, stderr = self.process.communicate(timeout=60)
        return Finished(self.process.returncode, self.log.read_text(), stderr, self.folder)
