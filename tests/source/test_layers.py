"""Who may include what. docs/architecture.md gives the reasons."""

import re
from graphlib import CycleError, TopologicalSorter
from posixpath import dirname

import pytest
from sources import LAYERS, sources

# Within solvers/, what a folder may include besides itself. The files at its top may include all.
ALGORITHMS = {"sparse", "backend", "distributed", "ordering", "settings"}
WITHIN_SOLVERS = {
    "sparse": set(),
    "backend": {"sparse"},
    "settings": {"backend"},
    "sharing": set(),
    "cpu": {"sparse", "backend", "sharing"},
    "cuda": {"sparse", "backend"},
    "distributed": {"sparse", "backend"},
    "ordering": {"sparse", "distributed"},
    "structure": {"sparse", "distributed", "ordering"},
    "generators": {"sparse", "ordering"},
    "direct": ALGORITHMS | {"cpu", "sharing"},
    "system": ALGORITHMS,
    "krylov": ALGORITHMS | {"system"},
    "preconditioners": ALGORITHMS | {"direct", "krylov", "structure"},
    "strategy": ALGORITHMS | {"direct", "system", "structure"},
}

# Headers that only some places may include.
CONFINED = {
    r"(unsupported/)?Eigen/": r"engine/validation/",
    r"hwy/": r"solvers/cpu/",
    r"cuda|cusparse|nccl|nvtx|driver_types": r"solvers/cuda/",
    r"hdf5|H5": r"io/hdf5/",
    r"yaml-cpp/": r"options/yaml/",
    r"solvers/cuda/": r"solvers/cuda/",
    r"solvers/cpu/(?!(simd_target|dense_kernels)\.hpp)": r"solvers/cpu/|solvers/open_device\.",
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
    if target[0] == "api":
        return source[0] == "api"
    return LAYERS.index(target[0]) <= LAYERS.index(source[0])


INCLUDES = {
    file: re.findall(r'(?m)^\s*#\s*include\s*[<"](.*?)[>"]', text)
    for file, text in sources(*LAYERS).items()
}


def test_includes_run_one_way():
    includes = [(file, header) for file, headers in INCLUDES.items() for header in headers]
    assert ("comm/communicator.hpp", "base/error.hpp") in includes
    assert [include for include in includes if not allowed(*include)] == []


def folder_cycle(includes):
    """Folders that include each other in a ring, if any do. A subfolder is a folder of its own."""
    graph = TopologicalSorter()
    for file, headers in includes.items():
        folders = {dirname(header) for header in headers if header in includes}
        graph.add(dirname(file), *sorted(folders - {dirname(file)}))
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return None


def test_no_folders_include_each_other():
    assert folder_cycle(INCLUDES) is None


@pytest.mark.parametrize(
    "file, header",
    [
        ("io/formats/bytes/archive.cpp", "io/formats/text/amgx.hpp"),  # a neighbour
        ("io/files/whole_file.cpp", "io/result_file.hpp"),  # the folder above
        ("options/yaml/value.cpp", "options/library_options.hpp"),
    ],
)
def test_a_cycle_of_folders_is_seen(file, header):
    layer = {name: INCLUDES[name] for name in INCLUDES if name.startswith(("io/", "options/"))}
    assert folder_cycle(layer) is None
    assert dirname(file) in folder_cycle({**layer, file: [*layer[file], header]})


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
        ("engine/validation/direct.cpp", "options/yaml/value.hpp"),
        ("options/library_options.cpp", "io/case/case_file.hpp"),
        ("api/echelon.cpp", "io/matrix_file.hpp"),
        ("io/matrix_reader.cpp", "api/handle.hpp"),
        ("io/case/case_file.cpp", "yaml-cpp/yaml.h"),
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
