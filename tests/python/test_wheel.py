"""The wheel, made from the library that is already built, and what pip would compile."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import BINARY, ROOT
from systems import run_python

import echelon

BUILD = Path(BINARY).parents[1]


def pip(*arguments, **env):
    command = [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-index"]
    subprocess.run(command, env={**os.environ, **env}, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    modules = BUILD / "test-modules"
    if not (modules / "scikit_build_core").is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("scripts/test.sh has not installed scikit-build-core")
    folder = tmp_path_factory.mktemp("wheel")
    pip(
        *("wheel", ROOT, "--no-build-isolation", "--wheel-dir", folder),
        PYTHONPATH=str(modules),
        SKBUILD_CMAKE_SOURCE_DIR="tests/python/prebuilt",
        SKBUILD_CMAKE_DEFINE=f"BUILT={BUILD}",
    )
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The environment of a user who has only the wheel."""
    folder = tmp_path_factory.mktemp("site-packages")
    pip("install", wheel, "--target", folder, "--root-user-action=ignore")
    return {"PYTHONPATH": str(folder), "ECHELON_LIBRARY_PATH": ""}


def test_the_wheel_holds_the_package_and_the_library_once(wheel):
    assert wheel.name.startswith(f"echelon-{echelon.__version__}-py3-none-linux_")
    files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    expected = {f"echelon/{file.name}" for file in Path(echelon.__file__).parent.glob("*.py")}
    expected |= {"echelon/py.typed", "echelon/lib/libechelon.so.1"}
    expected |= {f"echelon/lib/{file.name}" for file in BUILD.glob("lib/libechelon_cuda.so")}
    assert files == expected


def python_blocks(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    return "".join(blocks)


def test_the_readmes_example_runs_from_the_wheel(installed, tmp_path):
    check = """
import os, scipy.sparse.linalg
exact = scipy.sparse.linalg.spsolve(A.tocsc(), b)
assert max(abs(x - exact).max(), abs(2 * y - exact).max()) <= 1e-6 * exact.max()
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libechelon" in line}
assert loaded and all(file.startswith(os.environ["PYTHONPATH"]) for file in loaded), loaded
assert any("libechelon_cuda" in file for file in loaded) == has_plugin
"""
    has_plugin = (BUILD / "lib" / "libechelon_cuda.so").exists()
    program = f"{python_blocks('README.md')}\n{has_plugin = }{check}"
    iterations, error = run_python("-c", program, env=installed, cwd=tmp_path).split()
    assert int(iterations) > 0 and float(error) <= 1e-6


def test_the_manuals_examples_run_from_the_wheel(installed, tmp_path):
    program = python_blocks("docs/python.md")
    assert "limit" in run_python("-c", program, env=installed, cwd=tmp_path)


def test_a_missing_library_is_an_import_error():
    program = "try: import echelon\nexcept ImportError as error: print(error)"
    printed = run_python("-c", program, env={"ECHELON_LIBRARY_PATH": "/absent/libechelon.so"})
    assert "/absent/libechelon.so" in printed and "pip install" in printed


def test_pips_configuration_needs_no_file_library_and_compiles_what_the_tests_ran(tmp_path):
    """So the wheel above differs from pip's own in no object file."""
    unwanted = ("HDF5", "ZLIB", "LibArchive", "CLI11")
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in unwanted]
    cache = (BUILD / "CMakeCache.txt").read_text()
    kept = "CMAKE_BUILD_TYPE|CMAKE_CXX_COMPILER|ECHELON_(?:PTSCOTCH|SANITIZERS|WARNINGS_AS_ERRORS)"
    options += [f"-D{entry}" for entry in re.findall(rf"^(?:{kept}):.*", cache, re.MULTILINE)]
    # Looking for nvcc is the same in both, and would take most of this test's time.
    options += ["-DECHELON_LIBRARY_ONLY=ON", "-DECHELON_CUDA=OFF", "--no-warn-unused-cli"]
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *options], check=True)

    def commands(folder):
        units = json.loads((folder / "compile_commands.json").read_text())
        return {unit["command"].replace(str(folder), "").split(" -o ")[0] + " "
                + unit["file"].replace(str(folder), "") for unit in units}  # fmt: skip

    own = commands(tmp_path)
    assert any("echelon_library" in command for command in own)
    assert not any(re.search(r"/(io|app)/", command.split()[-1]) for command in own)
    assert own <= commands(BUILD)
