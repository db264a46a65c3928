"""The program on the emulated GPU: its answers, and each way in which a GPU can be unusable."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose
from support import BINARY, MPIEXEC, ROOT, Echelon, pattern, write_case, write_matrix

SOLVE = {
    "matrix": {"generate": "diffusion7", "size": 7},
    "operation": "solve",
    "rhs": "manufactured",
    "solver": {"method": "cg", "preconditioner": "ic0", "rtol": 1e-11},
    "backend": "cuda",
}
PRODUCT = {"matrix": SOLVE["matrix"], "operation": "spmv", "vector": "ones", "backend": "cuda"}
# Large enough for `auto` to want GPUs, but it stops in its first step, which is tiny.
TINY_STEP = {key: value for key, value in SOLVE.items() if key != "backend"}
LARGE = {
    "steps": [TINY_STEP, {**TINY_STEP, "matrix": {"generate": "diffusion7", "size": 500}}],
    "checkpoint": {"directory": "saved"},
    "restart": "never",
    "stop_after": 1,
}

# Each kernel of the plugin, and the first trial of the self-test that runs it.
TRIALS = {
    "run_map": "vector updates",
    "run_reduction": "sums",
    "run_scalar": "scalar updates",
    "round_sums": "scalar updates",
    "multiply": "products",
    "add_chunks": "products",
    "narrow": "products rounded to single precision",
    "take_steps": "small levels of multigrid",
    "solve_gangs": "triangular solves",
    "solve_pieces": "triangular solves in blocks",
    "do_jobs": "direct solves",
}
OF_ONE_TYPE = {"run_scalar", "round_sums", "narrow", "take_steps"}
# One computes nothing, and only cuSPARSE's operators use the other.
WITHOUT_TRIAL = {"do_nothing", "move_rows"}


def switches(**settings):
    return {f"ECHELON_EMULATED_{name.upper()}": str(value) for name, value in settings.items()}


def begin_large_job(emulated, keys=None, **options):
    run = emulated.run({**LARGE, **(keys or {})}, **options)
    assert run.code == 75, run.stdout + run.stderr
    return run.report


def why_on_the_cpu(report):
    assert report["backend"] == "cpu"
    (note,) = [note for note in report["notices"] if "using the CPU" in note]
    return note


def hashes(run):
    return [(step["result_hash"], step.get("iterations")) for step in run.ok().report["steps"]]


@pytest.mark.parametrize(
    ("ranks", "collectives", "graphs"),
    [(1, "auto", True), (2, "mpi", True), (3, "nccl", True), (4, "nccl", False)],
)
def test_native_kernels_give_the_cpus_bits(emulated, ranks, collectives, graphs):
    case = {**SOLVE, "cuda": {"collectives": collectives, "graphs": graphs}}
    expected = hashes(emulated.run({**case, "backend": "cpu"}))
    run = emulated.run(case, ranks=ranks, env=switches(seed=100 + ranks))
    assert hashes(run) == expected
    report = run.report
    assert (report["backend"], report["device"]) == ("cuda", "emulated")
    assert (report["kernels"], report["reproducible"]) == ("native", True)
    assert report["collectives"] == collectives.replace("auto", "none")
    (step,) = report["steps"]
    assert step["gpu"]["launches"] > 10 * step["iterations"]
    assert (step["gpu"]["collectives"] > 3 * step["iterations"]) == (ranks > 1)


@pytest.mark.parametrize("name", ["back_substitution", "complex_product", "two_loads"])
def test_examples_give_the_cpus_bits(emulated, tmp_path, name):
    def hashes_on(backend, ranks):
        case = ROOT / "inputs" / f"{name}.yaml"
        emulated("run", case, "--set", f"backend={backend}", ranks=ranks).ok()
        report = json.loads((tmp_path / f"{name}.report.json").read_text())
        assert report["backend"] == backend
        return [step["result_hash"] for step in report["steps"]]

    assert hashes_on("cuda", 2) == hashes_on("cpu", 1)


def test_cusparse_finds_the_solution_and_promises_no_bits(emulated):
    run = emulated.run({**SOLVE, "cuda": {"kernels": "cusparse"}}, ranks=2).ok()
    assert (run.report["kernels"], run.report["reproducible"]) == ("cusparse", False)
    assert run.step["validation"]["passed"]
    assert_allclose(run.result, pattern(7**3), rtol=1e-7)


def test_auto_takes_a_gpu_for_each_rank_by_its_place_on_the_node(emulated):
    report = begin_large_job(emulated, ranks=3, env=switches(devices=3))
    assert (report["device"], report["collectives"]) == ("emulated", "nccl")


def test_auto_starts_no_gpu_for_a_small_job(emulated, tmp_path):
    record = tmp_path / "kernels"
    run = emulated.run({**SOLVE, "backend": "auto"}, ranks=2, env=switches(record=record)).ok()
    assert "too small to gain from a GPU" in why_on_the_cpu(run.report)
    assert not record.exists()


@pytest.mark.parametrize("file", ["a.h5", "a.mtx"])
def test_auto_weighs_a_file_before_it_is_read(emulated, tmp_path, file):
    a = scipy.sparse.identity(20_000, format="csr")
    (write_matrix if file == "a.h5" else scipy.io.mmwrite)(tmp_path / file, a)
    later = {"matrix": file, "operation": "spmv", "vector": "ones"}
    for repeat, backend in [(100, "cpu"), (100_000, "cuda")]:
        steps = [TINY_STEP, {**later, "repeat": repeat}]
        assert begin_large_job(emulated, {"steps": steps, "threads": 1})["backend"] == backend


@pytest.fixture(scope="module")
def self_test(tmp_path_factory, emulated_environment):
    """The kernels that the doctor launches, and the number that the device gives each at first."""
    folder = tmp_path_factory.mktemp("doctor")
    run = Echelon(folder, emulated_environment)("doctor", "--json", env=switches(record="kernels"))
    assert json.loads(run.ok().stdout)["cuda"]["self_test"] == "passed"
    listing = subprocess.check_output(
        ["nm", emulated_environment["ECHELON_CUDA_PLUGIN"]], text=True
    )
    symbols = {int(at, 16): name for at, name in re.findall(r"(?m)^(\w+) . (.*)", listing)}
    launched = [symbols[int(at, 16)] for at in (folder / "kernels").read_text().split()]
    sources = "".join(file.read_text() for file in (ROOT / "solvers" / "cuda").glob("*.cu"))
    names = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\(", sources)
    assert len(names) == sources.count("__global__")
    return {
        name: [n for n, symbol in enumerate(launched) if f"{len(name)}{name}" in symbol]
        for name in names
    }


def test_the_self_test_launches_every_kernel_in_every_scalar_type(self_test):
    assert set(self_test) - WITHOUT_TRIAL == set(TRIALS)
    for kernel in TRIALS:
        assert len(self_test[kernel]) >= (1 if kernel in OF_ONE_TYPE else 4), kernel


@pytest.mark.parametrize("failure", ["wrong_bit", "kernel_fault"])
@pytest.mark.parametrize("kernel", TRIALS)
def test_a_bad_kernel_trips_the_self_test(emulated, self_test, kernel, failure):
    """The kernels take turns, so that each is met by `cuda` alone and by `auto` on two ranks."""
    cause = "differs from the CPU's" if failure == "wrong_bit" else "CUDA error 700"
    phrases = [f"failed the self-test of its {TRIALS[kernel]} (double)", cause]
    planted = {"failure": failure, "kernel": self_test[kernel][0]}
    if list(TRIALS).index(kernel) % 2 == (failure == "wrong_bit"):
        emulated.run(PRODUCT, env=switches(**planted)).fails(5, *phrases)
    else:
        report = begin_large_job(emulated, ranks=2, env=switches(**planted, failing_rank=1))
        assert all(phrase in why_on_the_cpu(report) for phrase in ["rank 1: GPU 0", *phrases])


def test_a_bad_kernel_on_one_rank_stops_cuda_and_shows_in_the_doctor(emulated, self_test):
    env = switches(failure="wrong_bit", kernel=self_test["solve_gangs"][-1], failing_rank=1)
    phrase = "self-test of its triangular solves (complex single)"
    emulated.run(PRODUCT, ranks=2, env=env).fails(5, "rank 1", phrase, "`backend: cpu`")
    problems = json.loads(emulated("doctor", "--json", ranks=2, env=env).stdout)["problems"]
    assert [p["problem"][:10] for p in problems if phrase in p["problem"]] == ["rank 1 on "]


@pytest.mark.parametrize(
    ("failure", "reason", "advice"),
    [
        ("no_driver", "no NVIDIA driver was found", "run on a GPU node"),
        ("old_driver", "driver is too old: it supports CUDA 11.4", "have the driver updated"),
        ("no_device", "no GPU is visible", "--gpus-per-node"),
        ("no_code", "no code for the emulated (compute", "-DCMAKE_CUDA_ARCHITECTURES=70"),
    ],
)
def test_an_unusable_gpu_stops_cuda_and_sends_auto_to_the_cpu(emulated, failure, reason, advice):
    emulated.run(PRODUCT, env=switches(failure=failure)).fails(5, reason, advice)
    one_of_two = {"ranks": 2, "env": switches(failure=failure, failing_rank=1)}
    emulated.run(PRODUCT, **one_of_two).fails(5, reason, advice)
    assert reason in why_on_the_cpu(begin_large_job(emulated, **one_of_two))


def test_ranks_that_share_a_gpu(emulated):
    shared = {"ranks": 2, "env": switches(devices=1)}
    run = emulated.run(PRODUCT, **shared).ok()
    assert run.report["collectives"] == "mpi"
    assert "ranks share a GPU" in run.stdout + run.stderr
    emulated.run({**PRODUCT, "cuda": {"collectives": "nccl"}}, **shared).fails(5, "share a GPU")
    assert "more ranks than GPUs" in why_on_the_cpu(begin_large_job(emulated, **shared))


def test_ranks_on_slices_of_one_gpu_use_mpi(emulated):
    slices = {"ranks": 2, "env": switches(mig=1)}
    report = begin_large_job(emulated, **slices)
    assert (report["backend"], report["collectives"]) == ("cuda", "mpi")
    assert any("over MPI" in note and "MIG slices" in note for note in report["notices"])
    assert not any("share a GPU" in note for note in report["notices"])
    emulated.run({**PRODUCT, "cuda": {"collectives": "nccl"}}, **slices).fails(5, "MIG slices")


def test_nccl_serves_one_gpu_to_ranks_that_name_different_hosts(emulated, tmp_path, monkeypatch):
    wrapper = tmp_path / "own-host"
    wrapper.write_text(f'#!/bin/sh\nNCCL_HOSTID=host$$ exec {shlex.quote(str(BINARY))} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setattr("support.BINARY", str(wrapper))
    case = {**PRODUCT, "cuda": {"collectives": "nccl"}}
    run = emulated.run(case, ranks=2, env=switches(devices=1)).ok()
    assert run.report["collectives"] == "nccl"


@pytest.mark.parametrize(
    ("env", "phrases"),
    [
        (switches(failure="old_nccl", failing_rank=1), ("version 2.7.8", "2.9.0 or later")),
        ({"ECHELON_NCCL_PATH": "nowhere"}, ("ECHELON_NCCL_PATH", "nowhere")),
    ],
)
def test_an_old_or_missing_nccl(emulated, env, phrases):
    over = {name: {**PRODUCT, "cuda": {"collectives": name}} for name in ("nccl", "mpi")}
    emulated.run(over["nccl"], ranks=2, env=env).fails(5, *phrases)
    emulated.run(over["mpi"], ranks=2, env=env).ok()
    emulated.run(PRODUCT, env=env).ok()


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("old_nccl", "2.7.8"),
        ("nccl_no_start", "rank 1: ncclCommInitRank failed"),
        ("nccl_refusal", "rank 1: ncclGroupEnd failed: the emulated network failed"),
    ],
)
def test_auto_passes_over_an_unfit_nccl_that_nobody_chose(
    emulated, emulated_environment, failure, reason
):
    folder = str(Path(emulated_environment["ECHELON_NCCL_PATH"]).parent)
    env = switches(failure=failure, failing_rank=1)
    env |= {"ECHELON_NCCL_PATH": "", "ECHELON_VENDOR_PATH": folder}
    run = emulated.run(PRODUCT, ranks=2, env=env).ok()
    assert run.report["collectives"] == "mpi"
    assert any("over MPI" in note and reason in note for note in run.report["notices"])


def test_a_missing_cusparse(emulated):
    env = {"ECHELON_CUSPARSE_PATH": "nowhere"}
    emulated.run({**PRODUCT, "cuda": {"kernels": "cusparse"}}, env=env).fails(5, "cuSPARSE")
    emulated.run(PRODUCT, env=env).ok()


# The sizes run out at the start, in the self-test, and at different points of the set-up.
@pytest.mark.parametrize("memory", [0, 20_000, 1_400_000, 1_700_000, 2_000_000])
def test_too_little_memory_on_one_rank(emulated, memory):
    case = {**SOLVE, "matrix": {"generate": "diffusion7", "size": 32}}
    run = emulated.run(case, ranks=2, env=switches(memory=memory, failing_rank=1))
    assert ("self-test" in run.stderr) == (memory == 20_000)
    run.fails(5, "out of GPU memory", "use more GPUs")
    assert not run.result_file.exists()


def test_a_rank_that_cannot_start_nccl_ends_the_job(emulated):
    """At once, and so within the runner's limit, though `cuda.timeout` is ten minutes."""
    env = switches(failure="nccl_no_start", failing_rank=1)
    run = emulated.run({**SOLVE, "cuda": {"collectives": "nccl"}}, ranks=3, env=env, timeout=50)
    run.fails(5, "rank 1: ncclCommInitRank failed", "has no network interface")
    assert "no network interface" in run.report["message"]


def test_a_blocking_nccl_works_and_gives_the_cause_of_a_failed_start(emulated):
    env = {"NCCL_COMM_BLOCKING": "1"}
    assert emulated.run(SOLVE, ranks=2, env=env).ok().report["collectives"] == "nccl"
    env |= switches(failure="nccl_no_start", failing_rank=1)
    run = emulated.run({**SOLVE, "cuda": {"timeout": 1}}, ranks=2, env=env)
    assert run.code == 5
    assert "rank 1: ncclCommInitRank failed" in run.stderr


def test_a_network_error_ends_the_job(emulated):
    run = emulated.run(SOLVE, ranks=2, env=switches(failure="nccl_error", failing_rank=1))
    run.fails(5, "rank 1", "the emulated network failed", "NCCL_DEBUG=WARN")
    assert not run.result_file.exists()


def test_a_transfer_that_never_ends_meets_the_deadline(emulated):
    case = {**SOLVE, "cuda": {"timeout": 1}}
    run = emulated.run(case, ranks=2, env=switches(failure="nccl_silence"))
    assert run.code == 5
    assert "the GPU has waited 1 s for other ranks" in run.stderr


def test_a_kernel_that_never_ends_meets_the_deadline(emulated, self_test):
    after_the_self_test = 1 + max(n for numbers in self_test.values() for n in numbers)
    env = switches(failure="kernel_hang", kernel=after_the_self_test)
    run = emulated.run({**SOLVE, "cuda": {"timeout": 1}}, env=env)
    assert run.code == 5
    assert "the GPU has not finished its work in 1 s" in run.stderr


@pytest.mark.parametrize(("blocking", "seconds"), [("0", 1), ("1", 2)])
def test_a_connection_that_is_never_made_meets_the_deadline(emulated, blocking, seconds):
    env = {**switches(failure="nccl_hang"), "NCCL_COMM_BLOCKING": blocking}
    run = emulated.run({**SOLVE, "cuda": {"timeout": 1}}, ranks=2, env=env)
    assert run.code == 5
    assert f"NCCL has waited {seconds} s for other ranks" in run.stderr


def test_the_double_refuses_a_call_while_the_last_is_in_progress(emulated, monkeypatch):
    program = Path(BINARY).parents[1] / "tests" / "bin" / "planted_faults"
    monkeypatch.setattr("support.BINARY", str(program))
    emulated("poll", "right").ok()
    run = emulated("poll", "planted")
    assert run.code == 70 and "the last call is in progress" in run.stderr


@pytest.mark.usefixtures("emulated_environment")
def test_the_script_serves_mpirun(tmp_path):
    write_case(tmp_path / "case.yaml", PRODUCT)
    script = ROOT / "scripts" / "with-emulated-gpu.sh"
    env = {
        **os.environ,
        "ECHELON_BUILD_DIR": str(Path(BINARY).parents[1]),
        "OMPI_MCA_orte_tmpdir_base": str(tmp_path),
    }
    command = [script, MPIEXEC, "-n", "2", BINARY, "run", "case.yaml"]
    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=120)
    assert json.loads((tmp_path / "case.report.json").read_text())["device"] == "emulated"
    assert subprocess.run([script, "sh", "-c", "exit 7"], env=env, check=False).returncode == 7
