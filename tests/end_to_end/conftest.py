"""Fixtures for the tests that run the program. Plain helpers are in support.py."""

import importlib
import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from installed import BUILD, output_of  # noqa: E402
from support import BINARY, DATA, Echelon  # noqa: E402


@pytest.fixture
def echelon(tmp_path):
    """Runs the program with the test's own empty folder, tmp_path, as the working folder."""
    return Echelon(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public matrices, which is not part of the repository."""
    if not DATA.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the public test data is not in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def problems(data):
    """The module that makes finite-element systems, which lies beside the public matrices."""
    sys.path += [str(data.parent), str(Path(BINARY).parents[1] / "test-modules")]
    if os.environ.get("CI") != "true":
        pytest.importorskip("skfem")
    return importlib.import_module("problems")


@pytest.fixture(scope="session")
def emulated_environment():
    """The variables that put the emulated GPU in the place of a real one."""
    file = Path(BINARY).parents[1] / "tests" / "emulated_gpu" / "environment"
    if not file.is_file():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the emulated GPU was not built; docs/emulated-gpu.md says what it needs")
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


@pytest.fixture
def emulated(tmp_path, emulated_environment):
    """Like `echelon`, with an emulated GPU for each rank. A small case needs `backend: cuda`."""
    return Echelon(tmp_path, emulated_environment)


@pytest.fixture(scope="session")
def moved(tmp_path_factory):
    """A tree that was installed, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    output_of(folder, "cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")
