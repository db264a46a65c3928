"""Small systems, and running a Python program."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import scipy.sparse

AMG = {"preconditioner": "amg"}
# On a line, this takes an iteration for every two rows.
SLOW = {"method": "cg", "preconditioner": "none", "max_iterations": 10**8}


def line(n):
    return scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(n, n), format="csr")


def grid(side):
    return scipy.sparse.kronsum(line(side), line(side), format="csr")


def uniform(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape)


def assert_close(found, expected, accuracy=1e-6):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max(initial=0) <= accuracy * np.abs(expected).max(initial=0)


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


def run_python(*arguments, ranks=None, env=None, cwd=None):
    """Returns what it printed. It must succeed, and print no error or warning."""
    launcher = [os.environ.get("ECHELON_MPIEXEC", "mpirun"), "-n", str(ranks)] if ranks else []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as session,
        subprocess.Popen(
            [*launcher, sys.executable, *map(str, arguments)],
            env={**os.environ, "OMPI_MCA_orte_tmpdir_base": session, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            stdout, stderr = process.communicate(timeout=180)
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike a kill, this lets mpirun end its ranks
            raise
    assert (process.returncode, stderr) == (0, ""), stdout + stderr
    return stdout
