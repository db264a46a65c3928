#!/usr/bin/env python3
"""Measures how Echelon scales, and checks what is too expensive for the tests."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

Json = dict[str, Any]

CG: Json = {
    "operation": "solve",
    "rhs": {"random": 1},
    "solver": {"method": "cg", "preconditioner": "ic0"},
}
# Each has over 14 million nonzeros.
LARGE = {"diffusion7": 128, "diffusion27": 84}
# For more ranks than cores. Such runs show bits and memory, never speed.
CROWDED = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
# A network of its own, so that nothing listens on the machine's interfaces.
CONFINED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


class Runner:
    """Runs the program in a scratch folder."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.echelon: str = options.echelon
        self.rounds: int = options.rounds
        self.folder = folder

    def __call__(self, case: Json, ranks: int = 1, tcp: bool = False) -> Any:
        """Returns the report."""
        (self.folder / "case.yaml").write_text(json.dumps(case))
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        if ranks > len(os.sched_getaffinity(0)):
            launcher += CROWDED
        if tcp:
            launcher = [*CONFINED, *launcher, "--allow-run-as-root", *TCP]
        command = [*launcher, self.echelon, "run", "case.yaml", "--quiet"]
        subprocess.run(command, cwd=self.folder, check=True)
        return json.loads((self.folder / "case.report.json").read_text())

    def generate(self, kind: str, size: int) -> Path:
        file = self.folder / f"{kind}.h5"
        command = [self.echelon, "generate", kind, "--size", str(size), str(file)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return file


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def require_equal_bits(reports: list[Any]) -> None:
    hashes = {tuple(step["result_hash"] for step in report["steps"]) for report in reports}
    if len(hashes) > 1:
        sys.exit(f"error: the results differ: {hashes}")


def csr_bytes(step: Json) -> int:
    """With 32-bit indices and pointers, as SciPy and PETSc hold it."""
    return int(12 * step["nonzeros"] + 4 * (step["rows"] + 1))


def memory(run: Runner) -> None:
    """The peak of CG with IC(0) and validation, on 1 rank and on each of 8."""
    header("matrix", "CSR, MB", "1 rank, MB", "over CSR", "most of 8 ranks, MB", "over 1 rank")
    for kind, size in LARGE.items():
        # Iterations allocate nothing, so a few show the peak.
        solver = CG["solver"] | {"rtol": 0.1}
        case = CG | {"matrix": str(run.generate(kind, size)), "solver": solver}
        reports = [run(case), run(case, 8)]
        require_equal_bits(reports)
        one, eight = (max(report["peak_memory_bytes"]) / 1e6 for report in reports)
        csr = csr_bytes(reports[0]["steps"][0]) / 1e6
        row(
            kind,
            f"{csr:.0f}",
            f"{one:.0f}",
            f"{one / csr:.2f}",
            f"{eight:.0f}",
            f"{eight / one:.3f}",
        )


def validation(run: Runner) -> None:
    """What validation adds to the set-up and run of CG with IC(0)."""
    header("matrix", "ranks", "set-up and run, s", "validation, s", "added")
    for kind, size in LARGE.items():
        for ranks in (1, 2):
            case = CG | {"matrix": {"generate": kind, "size": size}}
            times = [run(case, ranks)["steps"][0]["seconds"] for _ in range(run.rounds)]
            solve = statistics.median(each["setup"] + each["run"] for each in times)
            check = statistics.median(each["validate"] for each in times)
            row(kind, ranks, f"{solve:.2f}", f"{check:.3f}", f"{check / solve:.1%}")


def evict(file: Path) -> None:
    with open(file, "rb") as stream:
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def plain_read_seconds(file: Path) -> float:
    """Reads the file's bytes into fresh memory, as any reader of a matrix must."""
    start = time.perf_counter()
    np.fromfile(file, dtype=np.uint8)
    return time.perf_counter() - start


def reading(run: Runner) -> None:
    """Reading an HDF5 matrix, beside a plain read of the same file."""
    header("matrix", "file", "plain read, GB/s", "Echelon, GB/s", "ratio")
    for kind, size in LARGE.items():
        file = run.generate(kind, size)
        case = {"matrix": str(file), "operation": "spmv", "vector": "ones", "validate": False}
        for cached in (False, True):
            plain, ours = [], []
            for _ in range(run.rounds):
                if not cached:
                    evict(file)
                plain.append(plain_read_seconds(file))
                if not cached:
                    evict(file)
                ours.append(run(case)["steps"][0]["seconds"]["read"])
            limit, rate = (file.stat().st_size / statistics.median(t) / 1e9 for t in (plain, ours))
            where = "in the page cache" if cached else "on disk"
            row(kind, where, f"{limit:.2f}", f"{rate:.2f}", f"{rate / limit:.2f}")


def shuffle(file: Path) -> None:
    with h5py.File(file) as stored:
        arrays = tuple(stored[name][...] for name in ("values", "indices_1", "pointers_to_1"))
    matrix = scipy.sparse.csr_matrix(arrays)
    order = np.random.default_rng(1).permutation(matrix.shape[0])
    matrix = matrix[order][:, order].sorted_indices()
    with h5py.File(file, "w") as out:
        out["indptr"], out["indices"], out["data"] = matrix.indptr, matrix.indices, matrix.data
        out.attrs["shape"] = matrix.shape


def shuffled(run: Runner) -> None:
    """A product with a mesh whose rows are in random order, under each placement."""
    file = run.generate("mesh", 64)
    shuffle(file)
    case: Json = {"matrix": str(file), "operation": "spmv", "vector": "pattern"}
    header("placement", "halo on 2 ranks", "set-up, s", "product, ms", "halo on 16", "messages")
    rcm, graph = {"reorder": "rcm"}, {"partition": "graph"}
    for keys in ({}, {"reorder": "cells"}, rcm, graph, rcm | graph):
        two = run(case | keys | {"repeat": 100}, 2)["steps"][0]
        many = run(case | keys, 16)["steps"][0]["halo"]
        row(
            ", ".join(f"`{key}: {value}`" for key, value in keys.items()) or "as read",
            f"{two['halo']['entries']:,}",
            f"{two['seconds']['setup']:.2f}",
            f"{1e3 * two['seconds']['fastest_repeat']:.2f}",
            f"{many['entries']:,}",
            many["messages"],
        )
    print(f"\n{two['rows']:,} rows, {two['nonzeros']:,} nonzeros")


def many_ranks(run: Runner) -> None:
    """The same bits on 64 ranks, and over TCP."""
    solvers: list[Json] = [
        {"method": "cg", "preconditioner": "ic0"},
        {"method": "gmres", "preconditioner": {"type": "ilu0", "ordering": "multicolor"}},
        {"method": "cg", "preconditioner": "amg"},
    ]
    steps: list[Json] = [
        {"operation": "spmv", "vector": {"random": 1, "columns": 2}, "transpose": True},
        {"operation": "trisolve", "rhs": "previous", "triangle": "upper", "extract": True},
    ]
    steps += [CG | {"solver": solver | {"rtol": 1e-3}} for solver in solvers]
    case = {"matrix": str(run.generate("diffusion27", 24)), "steps": steps}
    header("ranks", "transport", "hash of the last step")
    reports = []
    for ranks, tcp in ((1, False), (64, False), (3, True), (64, True)):
        reports.append(run(case, ranks, tcp))
        row(ranks, "TCP" if tcp else "default", reports[-1]["steps"][-1]["result_hash"])
    require_equal_bits(reports)


def growth(run: Runner) -> None:
    """Time and memory for each nonzero, up to 150 million of them. It needs about 7 GB."""
    header("nonzeros", "set-up, ns", "iteration, ns", "validation, ns", "peak, bytes")
    for size in (84, 126, 179):
        solver = CG["solver"] | {"rtol": 1e-2}
        report = run(
            CG | {"matrix": {"generate": "diffusion27", "size": size}, "solver": solver}, 2
        )
        step = report["steps"][0]
        each = {name: 1e9 * seconds / step["nonzeros"] for name, seconds in step["seconds"].items()}
        row(
            f"{step['nonzeros']:,}",
            f"{each['setup']:.1f}",
            f"{each['run'] / step['iterations']:.2f}",
            f"{each['validate']:.1f}",
            f"{sum(report['peak_memory_bytes']) / step['nonzeros']:.1f}",
        )


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a rank is one core
    parts = {f.__name__: f for f in (memory, validation, reading, shuffled, many_ranks, growth)}
    build = Path(__file__).resolve().parents[1] / "build"
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:12}{part.__doc__}" for name, part in parts.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=parts, metavar="PART", help="see below")
    parser.add_argument("--rounds", type=int, default=3, help="times are medians of this many")
    parser.add_argument("--folder", type=Path, default=build, help="a place on the disk to measure")
    parser.add_argument("--echelon", type=os.path.abspath, default=str(build / "bin" / "echelon"))
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory(dir=options.folder.resolve()) as folder:
            parts[name](Runner(options, Path(folder)))


if __name__ == "__main__":
    main()
