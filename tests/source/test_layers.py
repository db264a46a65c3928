"""Who may include what. docs/architecture.md gives the reasons."""

import re

import pytest
from sources import LAYERS, sources

# Within solvers/, what a folder may include besides itself. The files at its top may include all.
ALGORITHMS = {"sparse", "backend", "distributed", "ordering", "settings"}
WITHIN_SOLVERS = {
    "sparse": set(),
    "backend": {"sparse"},
    "settings": {"backend"},
    "cpu": {"sparse", "backend"},
    "cuda": {"sparse", "backend"},
    "distributed": {"sparse", "backend"},
    "ordering": {"sparse", "distributed"},
    "generators": {"sparse", "ordering"},
    "system": ALGORITHMS,
    "krylov": ALGORITHMS | {"system"},
    "preconditioners": ALGORITHMS | {"krylov"},
}

# Headers that only some places may include.
CONFINED = {
    r"(unsupported/)?Eigen/": r"engine/validation/",
    r"hwy/": r"solvers/cpu/",
    r"cuda|cusparse|nccl|nvtx|driver_types": r"solvers/cuda/",
    r"hdf5|H5": r"io/hdf5/",
    r"yaml-cpp/": r"options/yaml/",
    r"solvers/cuda/": r"solvers/cuda/",
    r"solvers/cpu/(?!simd_target\.hpp)": r"solvers/cpu/|solvers/open_device\.",
    r"solvers/krylov/(?!state\.hpp)": r"solvers/|engine/|api/|app/",
    r"solvers/preconditioners/": r"solvers/|engine/|api/|app/",
}

# The one place where the emulated GPU stands in for a real one.
EMULATION_HOOK = "solvers/cuda/primitives.cuh"


def allowed(file, header):
    if ".." in header:
        return False
    if any(re.match(name, header) and not re.match(home, file) for name, home in CONFINED.items()):
        return False
    source, target = file.split("/"), header.split("/")
    if target[0] in ("tests", "benchmarks"):
        return file == EMULATION_HOOK
    if target[0] not in LAYERS:
        return True
    if source[0] == target[0] == "solvers" and len(source) > 2:
        return target[1] in {source[1], *WITHIN_SOLVERS[source[1]]}
    return LAYERS.index(target[0]) <= LAYERS.index(source[0])


INCLUDES = {
    file: re.findall(r'(?m)^\s*#\s*include\s*[<"](.*?)[>"]', text)
    for file, text in sources(*LAYERS).items()
}


def test_includes_run_one_way():
    includes = [(file, header) for file, headers in INCLUDES.items() for header in headers]
    assert ("comm/communicator.hpp", "base/error.hpp") in includes
    assert [include for include in includes if not allowed(*include)] == []


def reached_from(folder):
    reached, new = set(), {file for file in INCLUDES if file.startswith(folder)}
    while new:
        reached |= new
        new = {header for file in new for header in INCLUDES.get(file, [])} - reached
    return reached


def test_sparse_knows_no_back_end_even_through_other_headers():
    assert "solvers/backend/device.hpp" in reached_from("solvers/krylov/")
    assert not [file for file in reached_from("solvers/sparse/") if "/backend/" in file]


@pytest.mark.parametrize(
    "file, header",
    [
        ("comm/layout.cpp", "solvers/sparse/csr.hpp"),
        ("solvers/solver.cpp", "io/matrix_reader.hpp"),
        ("io/formats/hdf5/survey.cpp", "app/about/version.hpp"),
        ("io/formats/hdf5/survey.cpp", "../app/version.hpp"),
        ("io/checkpoint/writer.cpp", "solvers/krylov/driver.hpp"),
        ("solvers/sparse/transpose.cpp", "solvers/backend/device.hpp"),
        ("solvers/krylov/cg.cpp", "solvers/cpu/cpu_device.hpp"),
        ("solvers/solver.cpp", "Eigen/Core"),
        ("app/main.cpp", "cuda_runtime_api.h"),
        ("app/main.cpp", "tests/support/problems.hpp"),
    ],
)
def test_a_wrong_include_is_seen(file, header):
    assert not allowed(file, header)
