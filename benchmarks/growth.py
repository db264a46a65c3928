#!/usr/bin/env python3
"""Runs awkward jobs at two sizes, and exits 1 if ten times the size costs over 15 times as much.

The costs are processor time and peak memory, which a busy machine changes little.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

Json = dict[str, Any]
# Makes the case of a given size, with its files in the folder.
CaseMaker = Callable[[Path, int], Json]

LARGER = 10
MOST_GROWTH = 15
# A job that `echelon check` expects to take more is not run.
MOST_BYTES = 4e9
# As `auto` has it for a saddle-point matrix.
ILUT = {"method": "fgmres", "preconditioner": {"type": "ilut", "matching": True, "ordering": "amd"}}


def laplacian(nodes: int, starts: Any, ends: Any) -> Any:
    """A definite matrix of the graph with these edges."""
    weights = np.random.default_rng(0).uniform(1, 2, len(starts)) * (starts != ends)
    ties = scipy.sparse.csr_matrix((weights, (starts, ends)), shape=(nodes, nodes))
    ties = ties + ties.T
    return scipy.sparse.diags(ties @ np.ones(nodes) + 0.1) - ties


def chain_tied_to(hubs: Any) -> Any:
    """A chain in which node i is also tied to node hubs[i]."""
    nodes = np.arange(len(hubs))
    return laplacian(len(hubs), np.r_[nodes[1:], nodes], np.r_[nodes[:-1], hubs])


def fifty_hubs(nodes: int) -> Any:
    return chain_tied_to(np.random.default_rng(1).integers(50, size=nodes))


def scale_free(nodes: int) -> Any:
    """Each new node is tied to two others, chosen in proportion to the ties that they have."""
    ends = [0, 0]
    for edge, chance in enumerate(np.random.default_rng(1).random(2 * nodes - 2)):
        ends += [1 + edge // 2, ends[int(chance * len(ends))]]
    return laplacian(nodes, np.array(ends[0::2]), np.array(ends[1::2]))


def with_constraints(matrix: Any) -> Any:
    """The saddle-point matrix with a constraint on three random nodes for every ten nodes."""
    nodes = matrix.shape[0]
    random = np.random.default_rng(2)
    rows = np.repeat(np.arange(nodes // 10), 3)
    entries = random.uniform(1, 2, len(rows)), (rows, random.integers(nodes, size=len(rows)))
    constraints = scipy.sparse.csr_matrix(entries, shape=(nodes // 10, nodes))
    return scipy.sparse.bmat([[matrix, constraints.T], [constraints, None]])


def solving(folder: Path, matrix: Any, **keys: object) -> Json:
    csr = matrix.tocsr()
    with h5py.File(folder / "matrix.h5", "w") as file:
        file.update(indptr=csr.indptr, indices=csr.indices, data=csr.data)
        file.attrs.update(shape=csr.shape, format="csr")
    return {"matrix": "matrix.h5", "operation": "solve", "rhs": "manufactured", **keys}


def dense_row(preconditioner: str, place: float, folder: Path, rows: int) -> Json:
    matrix = chain_tied_to(np.full(rows, round(place * (rows - 1))))
    return solving(folder, matrix, solver={"preconditioner": preconditioner})


def hub_graph(graph: Callable[[int], Any], folder: Path, nodes: int) -> Json:
    return solving(folder, with_constraints(graph(nodes)), solver=ILUT)


def many_columns(folder: Path, columns: int) -> Json:
    matrix = with_constraints(fifty_hubs(1819))  # 2,000 rows, for which `auto` takes FGMRES
    return solving(folder, matrix, rhs={"random": 1, "columns": columns})


def tiny_steps(_folder: Path, count: int) -> Json:
    steps = [{"rhs": {"random": seed}} for seed in range(count)]
    return {"matrix": {"generate": "poisson2d", "size": 4}, "operation": "solve", "steps": steps}


def saved_steps(folder: Path, count: int) -> Json:
    case = tiny_steps(folder, count)
    for number, step in enumerate(case["steps"]):
        step["name"] = f"step{number}"
    return {**case, "checkpoint": True}


@dataclass
class Job:
    name: str
    make_case: CaseMaker
    size: int
    counts: str
    judged_by_memory: bool = False


JOBS = [
    *(
        Job(f"`{kind}`, dense row and column {where}", partial(dense_row, kind, at), 16_000, "rows")
        for kind in ("ilu0", "ic0")
        for where, at in (("first", 0), ("in the middle", 0.5), ("last", 1))
    ),
    Job("named steps with checkpoints", saved_steps, 30, "steps"),
    Job("tiny steps without", tiny_steps, 300, "steps"),
    Job("`ilut` with `amd`, 50 hubs", partial(hub_graph, fifty_hubs), 20_000, "nodes"),
    Job("`ilut` with `amd`, scale-free graph", partial(hub_graph, scale_free), 20_000, "nodes"),
    Job("`auto`'s GMRES basis, 2,000 rows", many_columns, 400, "columns", judged_by_memory=True),
]


def echelon_in(folder: Path, echelon: str, *arguments: str) -> str:
    # Other jobs on the machine could remove a session folder that Open MPI shares with them.
    env = {**os.environ, "OMPI_MCA_orte_tmpdir_base": str(folder)}
    command = [echelon, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def processor_seconds(folder: Path, echelon: str) -> tuple[float, str]:
    def used_so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used_so_far()
    # A folder of its own, so that no run resumes from another's checkpoints.
    echelon_in(folder, echelon, "run", "case.yaml", "--output-dir", tempfile.mkdtemp(dir=folder))
    seconds = used_so_far() - before
    return seconds, f"{seconds:.2f} s"


def peak_bytes(folder: Path, echelon: str) -> tuple[float, str]:
    outline = echelon_in(folder, echelon, "check", "case.yaml")
    estimate = re.search(r"^memory\D*([\d.]+) ([MGT])B", outline, re.MULTILINE)
    if estimate is None:
        sys.exit(f"error: `echelon check` gave no estimate of memory:\n{outline}")
    expected = float(estimate[1]) * 1e3 ** (2 + "MGT".index(estimate[2]))
    if expected > MOST_BYTES:
        return expected, f"{expected / 1e9:.1f} GB by `check`"
    echelon_in(folder, echelon, "run", "case.yaml")
    (peak,) = json.loads((folder / "case.report.json").read_text())["peak_memory_bytes"]
    return peak, f"{peak / 1e9:.2f} GB"


def cost_of(job: Job, size: int, options: argparse.Namespace) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case = {**job.make_case(folder, size), "backend": "cpu"}
        (folder / "case.yaml").write_text(json.dumps(case))
        if job.judged_by_memory:
            return peak_bytes(folder, options.echelon)
        return min(processor_seconds(folder, options.echelon) for _ in range(options.rounds))


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a rank is one core
    built = Path(__file__).resolve().parents[1] / "build" / "bin" / "echelon"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs with one of these in the name")
    parser.add_argument("--scale", type=int, default=1, help="multiplies every size")
    parser.add_argument("--rounds", type=int, default=3, help="the table has the least time")
    parser.add_argument("--echelon", type=os.path.abspath, default=str(built))
    options = parser.parse_args()
    jobs = [job for job in JOBS if any(word in job.name for word in options.words or [""])]
    if not jobs or min(options.scale, options.rounds) < 1:
        parser.error("no job has such a name, or a number is below 1")

    print("| job | size | cost | ten times the size | growth |\n|---|--:|--:|--:|--:|")
    too_steep = 0
    for job in jobs:
        size = job.size * options.scale
        small, small_text = cost_of(job, size, options)
        large, large_text = cost_of(job, LARGER * size, options)
        steep = large > MOST_GROWTH * small
        too_steep += steep
        growth = f"{large / small:.1f}{', too steep' if steep else ''}"
        cells = job.name, f"{size:,} {job.counts}", small_text, large_text, growth
        print(f"| {' | '.join(cells)} |", flush=True)
    if too_steep:
        sys.exit(f"\n{too_steep} of {len(jobs)} jobs grow over {MOST_GROWTH} times")
    print(f"\nNo job grows over {MOST_GROWTH} times.")


if __name__ == "__main__":
    main()
