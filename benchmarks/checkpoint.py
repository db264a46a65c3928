#!/usr/bin/env python3
"""Measures CG's stall for a checkpoint every 50 iterations, beside the blocking write."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

VARIANTS: dict[str, Any] = {
    "off": False,
    "io_uring": {"engine": "io_uring"},
    "aio": {"engine": "aio"},
    "threads": {"engine": "threads"},
    "blocking": {"wait": True},
}


def run(options: argparse.Namespace, variant: str) -> Any:
    """Returns the report, or nothing where the machine lacks the engine."""
    case = {
        "matrix": {"generate": "poisson3d", "size": options.size},
        "operation": "solve",
        "rhs": "manufactured",
        "solver": {"method": "cg", "preconditioner": options.preconditioner},
        "validate": False,
        "checkpoint": VARIANTS[variant] and VARIANTS[variant] | {"every": 50},
    }
    launcher = ["mpirun", "-n", str(options.ranks)] if options.ranks > 1 else []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        Path(folder, "case.yaml").write_text(json.dumps(case))
        command = [*launcher, options.echelon, "run", "case.yaml", "--quiet"]
        code = subprocess.run(command, cwd=folder, check=False).returncode
        if code == 5 and variant in ("io_uring", "aio"):
            return None
        if code != 0:
            sys.exit(code)
        return json.loads(Path(folder, "case.report.json").read_text())


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a rank is one core
    build = Path(__file__).resolve().parents[1] / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=126, help="points along a side of the grid")
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--preconditioner", default="jacobi")
    parser.add_argument("--rounds", type=int, default=3, help="the table has the medians")
    parser.add_argument("--folder", type=Path, default=build, help="a place on the disk to measure")
    parser.add_argument("--echelon", type=os.path.abspath, default=str(build / "bin" / "echelon"))
    options = parser.parse_args()

    reports: dict[str, list[Any]] = {variant: [] for variant in VARIANTS}
    for _ in range(options.rounds):
        for variant, found in reports.items():
            if report := run(options, variant):
                found.append(report)
    first = reports["off"][0]["steps"][0]
    print(f"{first['rows']:,} rows, {first['iterations']} iterations, {options.ranks} rank(s)\n")
    print("| checkpoints | written | run, s | stall, s | stall, % of run |\n|---|---|---|---|---|")
    for variant, found in reports.items():
        if not found:
            continue
        steps = [report["steps"][0] for report in found]
        if any(step["result_hash"] != first["result_hash"] for step in steps):
            sys.exit(f"error: {variant} changed the result")
        total = statistics.median(step["seconds"]["run"] for step in steps)
        stall = statistics.median(step["seconds"]["checkpoint_stall"] for step in steps)
        written = found[0].get("checkpoint", {}).get("written", 0)
        print(f"| {variant} | {written} | {total:.2f} | {stall:.3f} | {100 * stall / total:.1f} |")


if __name__ == "__main__":
    main()
