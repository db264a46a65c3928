#!/usr/bin/env python3
"""Solves model problems with amg, and prints the tables of docs/multigrid.md in Markdown."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ECHELON = Path(__file__).resolve().parents[1] / "build" / "bin" / "echelon"

# A run is a generator, its size, a method, and the preconditioner's settings.
Run = tuple[str, int, str, dict[str, Any]]
VARIANTS: list[dict[str, Any]] = [
    {},
    {"cycle": "v"},
    {"sweeps": 1},
    {"sweeps": 3},
    {"mixed_precision": False},
    {"aggregation": "plain"},
    {"aggregation": "plain", "cycle": "v"},
    {"type": "ic0"},
]
TABLES: dict[str, list[Run]] = {
    "sizes": [("diffusion7", size, "cg", {}) for size in (32, 64, 128, 192)],
    "problems": [
        *[(kind, size, "cg", {}) for kind in ("anisotropic", "jumps") for size in (32, 96)],
        *[("elasticity", size, "cg", {}) for size in (16, 40)],
        ("elasticity", 40, "cg", {"block_size": 1}),
        ("convection_diffusion", 96, "gmres", {}),
        ("convection_diffusion", 96, "bicgstab", {}),
    ],
    "variants": [("diffusion7", 96, "cg", variant) for variant in VARIANTS],
}


def table_row(run: Run, ranks: int) -> str:
    kind, size, method, settings = run
    case = {
        "matrix": {"generate": kind, "size": size},
        "operation": "solve",
        "rhs": {"random": 1},
        "solver": {"method": method, "preconditioner": {"type": "amg", **settings}},
        "validate": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.yaml").write_text(json.dumps(case))
        command = ["mpirun", "-n", str(ranks), str(ECHELON), "run", "case.yaml", "--quiet"]
        subprocess.run(command, cwd=folder, check=True)
        report = json.loads(Path(folder, "case.report.json").read_text())
    step = report["steps"][0]
    hierarchy = step.get("multigrid")
    seconds = step["seconds"]
    cells = [
        f"`{kind}`, {size}³",
        ", ".join([f"`{method}`", *(f"`{k}: {str(v).lower()}`" for k, v in settings.items())]),
        f"{hierarchy['operator_complexity']:.2f}" if hierarchy else "",
        str(step["iterations"]),
        f"{seconds['setup']:.2f}",
        f"{seconds['run']:.2f}",
        f"{1e9 * seconds['setup'] / step['nonzeros']:.0f}",
        f"{sum(report['peak_memory_bytes']) / step['nonzeros']:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a rank is one core
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    print(
        "| matrix | settings | complexity | iterations | set-up, s | solve, s "
        "| set-up, ns a nonzero | peak bytes a nonzero |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for run in TABLES[arguments.table]:
        print(table_row(run, arguments.ranks), flush=True)


if __name__ == "__main__":
    main()
