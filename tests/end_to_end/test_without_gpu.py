"""The real CUDA plugin where it finds no GPU, the bundle, and the GPU check."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from support import BINARY, ROOT, Echelon, pattern, write_case

BUILD = Path(BINARY).parents[1]
HELPERS = ROOT / "scripts" / "lib" / "gpu"
CASE = {
    "matrix": {"generate": "poisson2d", "size": 12},
    "operation": "solve",
    "rhs": "manufactured",
}
# On a machine with GPUs this hides them.
HIDDEN = {"CUDA_VISIBLE_DEVICES": "-1", "ECHELON_CUDA_PLUGIN": ""}
REASONS = ("no NVIDIA driver was found", "no GPU is visible")

needs_plugin = pytest.mark.skipif(
    not (BUILD / "lib" / "libechelon_cuda.so").exists(), reason="this build has no CUDA plugin"
)


@needs_plugin
@pytest.mark.parametrize("ranks", [1, 3])
def test_auto_uses_the_cpu_and_says_why_in_one_line(echelon, ranks):
    run = echelon.run(CASE, ranks=ranks, env=HIDDEN).ok()
    assert run.report["backend"] == "cpu"
    (note,) = [line for line in run.stdout.splitlines() if "using the CPU" in line]
    assert note.removeprefix("note: using the CPU: ").startswith(REASONS)


@needs_plugin
@pytest.mark.parametrize("ranks", [1, 3])
def test_cuda_is_refused_with_advice(echelon, ranks):
    run = echelon.run({**CASE, "backend": "cuda"}, ranks=ranks, env=HIDDEN)
    assert run.fails(5, "`backend: cpu`").report["message"].startswith(REASONS)


@pytest.mark.parametrize("backend", ["auto", "cuda"])
def test_a_wrong_plugin_variable_is_an_error(echelon, backend):
    run = echelon.run({**CASE, "backend": backend}, ranks=2, env={"ECHELON_CUDA_PLUGIN": "nowhere"})
    run.fails(5, "ECHELON_CUDA_PLUGIN is set", "nowhere: not there")


def test_the_cpu_never_looks_for_the_plugin(echelon):
    run = echelon.run({**CASE, "backend": "cpu"}, env={"ECHELON_CUDA_PLUGIN": "nowhere"}).ok()
    assert "using the CPU" not in run.stdout


def test_a_binary_without_its_plugin(echelon, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr("support.BINARY", shutil.copy(BINARY, tmp_path / "bin"))
    assert "using the CPU: the CUDA plugin" in echelon.run(CASE, env=HIDDEN).ok().stdout
    run = echelon.run({**CASE, "backend": "cuda"}, env=HIDDEN)
    run.fails(5, "was not found", str(tmp_path / "lib"), "nvcc")


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ("cuda.kernel=native", "did you mean `kernels`"),
        ("cuda.kernels=cublas", "cusparse"),
        ("cuda.collectives=ucx", "nccl"),
        ("cuda.graphs=7", "cuda.graphs"),
        ("cuda.timeout=0", "cuda.timeout"),
    ],
)
def test_bad_cuda_keys(echelon, setting, phrase):
    echelon.run(CASE, "--set", setting).fails(2, phrase)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A bundle that has been moved since it was made."""
    if not (shutil.which("patchelf") and shutil.which("orterun")):
        pytest.skip("a bundle needs patchelf and Open MPI 4")
    if "libasan" in subprocess.check_output(["ldd", BINARY], text=True):
        pytest.skip("a build with sanitizers is not for bundling")
    made = tmp_path_factory.mktemp("made") / "bundle"
    environment = {**os.environ, "ECHELON_BUILD_DIR": str(BUILD)}
    subprocess.run([ROOT / "scripts" / "bundle.sh", made], env=environment, check=True)
    return made.rename(tmp_path_factory.mktemp("moved") / "another name")


def on_bare_node(folder, *command):
    """Runs a command with the system's MPI and HDF5 covered up."""
    if subprocess.run(["unshare", "-Urmn", "true"], check=False).returncode != 0:
        pytest.skip("this user may not make namespaces")
    environment = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "CUDA_VISIBLE_DEVICES": "-1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_orte_tmpdir_base": str(folder),
    }
    return Echelon(folder)._finish([HELPERS / "bare-node.sh", *map(str, command)], environment, 120)


@needs_plugin
def test_the_bundle_is_small_and_holds_nothing_of_nvidias(bundle):
    files = [path for path in bundle.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 48 * 2**20
    assert not [path for path in files if path.name.startswith(("libcud", "libcus", "libnccl"))]


@needs_plugin
def test_the_bundle_runs_two_ranks_without_the_systems_mpi_and_hdf5(bundle, tmp_path):
    write_case(tmp_path / "case.yaml", CASE)
    assert on_bare_node(tmp_path, BINARY, "--version").code == 127  # the covers do hide them
    programs = bundle / "bin"
    run = on_bare_node(
        tmp_path, programs / "mpirun", "-n", 2, programs / "echelon", "run", "case.yaml"
    )
    assert run.ok().report["ranks"] == 2
    assert run.stderr == ""
    assert any(reason in run.stdout for reason in REASONS)  # so the plugin was found
    with h5py.File(run.result_file) as file:
        assert file["result"][...] == pytest.approx(pattern(144), rel=1e-6)


@needs_plugin
def test_the_bundled_check_says_that_there_is_no_gpu(bundle, tmp_path):
    run = on_bare_node(tmp_path, "--no-loopback", bundle / "gpu-check.sh", "--brief")
    run.fails(5, "`backend: cpu`")
    assert "FAILED   the GPU starts" in (tmp_path / "gpu-check.txt").read_text()


@needs_plugin
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--arch", "sm_90"], "is no architecture"),
        (["--variant", "../x"], "name a variant"),
        (["--source", "."], "has no solvers/cuda"),
    ],
)
def test_the_rebuild_refuses_bad_options(bundle, tmp_path, arguments, phrase):
    Echelon(tmp_path)._finish([bundle / "rebuild.sh", *arguments], os.environ, 60).fails(2, phrase)


@pytest.fixture
def emulation():
    variables = BUILD / "tests" / "emulated_gpu" / "environment"
    if not variables.exists():
        pytest.skip("this build has no emulated GPU")
    return dict(line.split("=", 1) for line in variables.read_text().splitlines())


def brief_check(folder, variables, *arguments):
    environment = {**os.environ, **variables, "ECHELON_BUILD_DIR": str(BUILD)}
    command = [ROOT / "scripts" / "gpu-check.sh", "--brief", *arguments]
    return Echelon(folder)._finish(command, environment, 500)


def test_the_check_times_kernels_and_solves_on_the_emulated_device(tmp_path, emulation):
    twin = shutil.copy(emulation["ECHELON_CUDA_PLUGIN"], tmp_path / "twin.so")
    brief_check(tmp_path, emulation, "--timings", "--variant", twin, "--folder", "a b").ok()
    folder = tmp_path / "a b"
    assert sorted(os.listdir(folder)) == ["gpu-check.txt", "reports.json", "summary.txt"]
    summary = (folder / "summary.txt").read_text()
    assert (folder / "gpu-check.txt").read_text().endswith(summary)
    assert summary.count("the emulated device, whose times say nothing of a GPU") == 5 + 1
    assert summary.count("variant twin") == 5 * 3 + 4
    assert summary.count("cuSPARSE, CSR") == 5 * 3
    solve = json.loads((folder / "reports.json").read_text())["direct-solver"]
    assert [report["backend"] for report in solve.values()] == ["cpu", "cuda", "cuda"]


def test_the_check_goes_on_after_a_failure(tmp_path, emulation):
    broken = {**emulation, "ECHELON_CUSPARSE_PATH": "nowhere"}
    run = brief_check(tmp_path, broken, "--only", "nccl,bits,profile", "out.txt")
    summary = (tmp_path / "out.txt").read_text().split("== summary, for the device: emulated")[1]
    assert run.code == 4, summary
    assert summary.count("FAILED") == summary.count("FAILED   cg with cuSPARSE validates") == 1
    assert "passed   amg over NCCL on 3 ranks of one card has the CPU's bits" in summary
    assert "skipped  ncu" in summary


def test_the_table_of_solves_gives_no_time_for_a_wrong_answer(tmp_path):
    def report(where, result_hash, seconds, **more):
        step = {"rows": 8, "iterations": 3, "result_hash": result_hash, **more}
        step["seconds"] = {"setup": 2, "fastest_repeat": seconds}
        (tmp_path / where).write_text(json.dumps({"status": "ok", "threads": 1, "steps": [step]}))
        return ["cg", where, where]

    runs = report("CPU", "a", 4) + report("right", "a", 1, gpu={"launches": 45, "collectives": 6})
    runs += report("wrong", "b", 1) + ["cg", "lost", "lost"]
    command = [sys.executable, HELPERS / "solve_table.py", "H100", "all.json", *runs]
    right, wrong, lost = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[3:]
    assert right.split()[2:] == ["8", "3", "2.000", "1000.00", "4.00", "2.00", "45", "6"]
    assert wrong.endswith("FAILED: its answer does not have the CPU's bits")
    assert lost.endswith("FAILED: no report")
