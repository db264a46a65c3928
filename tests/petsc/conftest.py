"""Runs PETSc programs with the plug-in."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("ECHELON_BUILD", Path(__file__).resolve().parents[2] / "build"))
PLUGIN = BUILD / "lib" / "libechelon_petsc.so"


@pytest.fixture
def petsc(tmp_path):
    """Gives a program's output. PETSc checks its heap, and lists at the end what was not freed."""

    def run(program, *options, ranks=1, fails=False, petsc_options=""):
        path = BUILD / "tests" / "petsc" / "programs" / program
        if not path.exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{program} was not built; docs/petsc.md says what it needs")
        launch = [os.environ.get("ECHELON_MPIEXEC", "mpiexec"), "-n", str(ranks)]
        common = f'-dll_append "{PLUGIN}" -malloc_debug -malloc_dump {petsc_options}'
        done = subprocess.run(
            [*(launch if ranks > 1 else []), path, *map(str, options)],
            cwd=tmp_path,
            env={**os.environ, "PETSC_OPTIONS": common, "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert (done.returncode != 0) == fails, done.stdout
        assert "Caught signal" not in done.stdout
        assert fails or " bytes " not in done.stdout, done.stdout
        return done.stdout

    return run
