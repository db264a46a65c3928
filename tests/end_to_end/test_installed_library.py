"""Programs in C, C++ and Fortran, built outside the checkout against a tree that was moved."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from installed import BUILD, output_of
from support import MPIEXEC, ROOT

HAS_FORTRAN = (BUILD / "lib" / "libechelon_fortran.a").exists()
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def need_fortran():
    if not HAS_FORTRAN:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the build found no Fortran compiler")


def check_poisson(program):
    printed = output_of(program.parent, program)
    x, u = np.array(re.findall(r"u\((.*)\) = (.*)", printed), dtype=float).T
    assert len(x) == 5
    np.testing.assert_allclose(u, x * (1 - x), atol=1e-9, rtol=0)


def on_one_and_three_ranks(program):
    one, three = (output_of(program.parent, MPIEXEC, "-n", n, program) for n in "13")
    assert one == three
    return one


def check_newton(program):
    peaks = re.findall(r"peak (.*)", on_one_and_three_ranks(program))
    # Central differences are exact for 16 x (1 - x) y (1 - y), whose peak is 1.
    assert 3 <= len(peaks) <= 6 and abs(float(peaks[0]) - 1) > 1e-3
    assert float(peaks[-1]) == pytest.approx(1, abs=1e-10)


def check_heat(program):
    peaks = np.array(on_one_and_three_ranks(program).split()[1:], dtype=float)
    h, dt = 1e-3, 1e-3
    eigenvalues = (2 * np.sin(np.array([1, 2]) * np.pi * h / 2) / h) ** 2
    np.testing.assert_allclose(peaks, (1 + dt * eigenvalues) ** -10, rtol=1e-9)


EXAMPLES = {
    "c": ("poisson.c", ["cc", "-std=c99"], check_poisson),
    "cpp": ("newton.cpp", ["c++", "-std=c++17"], check_newton),
    "fortran": ("heat.f90", ["mpifort", "-std=f2018"], check_heat),
}


@pytest.fixture(params=EXAMPLES)
def example(request, moved, tmp_path):
    if request.param == "fortran":
        need_fortran()
    installed = moved / "share" / "doc" / "echelon" / "examples" / request.param
    shutil.copytree(installed, tmp_path, dirs_exist_ok=True)
    return EXAMPLES[request.param]


def build_with_cmake(folder, prefix, *options):
    output_of(folder, "cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    output_of(folder, "cmake", "--build", "build")
    return folder / "build"


def test_an_example_builds_with_cmake_and_only_its_language(example, moved, tmp_path):
    source, _, check = example
    check((build_with_cmake(tmp_path, moved) / source).with_suffix(""))


def test_an_example_builds_with_pkg_config(example, moved, tmp_path, monkeypatch):
    source, compiler, check = example
    monkeypatch.setenv("PKG_CONFIG_PATH", str(moved / "lib" / "pkgconfig"))
    flags = shlex.split(output_of(tmp_path, "pkg-config", "--cflags", "--libs", "echelon"))
    output_of(tmp_path, *compiler, *STRICT, source, "-o", "program", *flags)
    check(tmp_path / "program")


def test_the_fortran_module_compiled_from_its_source(moved, tmp_path):
    need_fortran()
    shutil.copy(ROOT / "tests" / "wrappers" / "fortran_module_test.f90", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(mixed C Fortran)
        find_package(Echelon 0.1 REQUIRED)
        find_package(Echelon REQUIRED)
        add_executable(module_test fortran_module_test.f90)
        target_link_libraries(module_test PRIVATE Echelon::echelon)
        """
    )
    checks = "-DCMAKE_Fortran_FLAGS=-fcheck=bounds,pointer,mem"
    build = build_with_cmake(tmp_path, moved, "-DEchelon_FORTRAN_FROM_SOURCE=ON", checks)
    assert (build / "echelon_fortran_module" / "echelon.mod").is_file()
    version = output_of(tmp_path, moved / "bin" / "echelon", "--version").split()[1]
    assert on_one_and_three_ranks(build / "module_test") == f"passed with {version}\n"

    stopped = subprocess.run(
        [build / "module_test", "with no status"], capture_output=True, text=True, timeout=60
    )
    assert stopped.returncode == 2 and re.match(r"error: .*rtoll", stopped.stderr)


def test_the_library_exports_the_header_and_nothing_else(moved):
    header = (moved / "include" / "echelon" / "echelon.h").read_text()
    declared = set(re.findall(r"(?m)^ECHELON_API [^(]*\b(echelon_\w+)\(", header))
    table = output_of(moved, "nm", "--dynamic", "--defined-only", "lib/libechelon.so")
    symbols = [line.split()[1:] for line in table.splitlines()]
    # Those of kind A are the names of versions.
    exported = {name.split("@")[0] for kind, name in symbols if kind != "A"}
    assert "echelon_solve" in declared and exported == declared
    abi = re.search(r"#define ECHELON_ABI_VERSION (\d+)", header)[1]
    assert f"soname: [libechelon.so.{abi}]" in output_of(
        moved, "readelf", "-d", "lib/libechelon.so"
    )


@pytest.mark.skipif(not (BUILD / "lib" / "libechelon_cuda.so").exists(), reason="no CUDA plugin")
def test_the_library_takes_the_plugin_of_its_own_tree(moved, tmp_path):
    script = """if True:
        import ctypes, sys
        library, solver = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
        assert library.echelon_create_serial(None, ctypes.byref(solver)) == 0
        library.echelon_use_device(solver, 0, None)  # loads it, with a GPU or without
        print(open("/proc/self/maps").read())
        """
    maps = output_of(tmp_path, sys.executable, "-c", script, moved / "lib" / "libechelon.so")
    assert str(moved / "lib" / "echelon" / "libechelon_cuda.so") in maps
