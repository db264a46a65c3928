#!/usr/bin/env python3
"""Times this build beside another on one core, in turn, and prints the other's time over ours."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ECHELON = Path(__file__).resolve().parents[1] / "build" / "bin" / "echelon"
MATRICES = {"diffusion7": 128, "diffusion27": 84, "mesh": 100}
MULTIGRID = {"method": "cg", "preconditioner": "amg", "rtol": 1e-8}
STEPS: list[dict[str, Any]] = [
    {"operation": "solve", "rhs": {"random": 1}, "solver": MULTIGRID},
    {"operation": "spmv", "vector": {"random": 1}, "repeat": 30},
    {
        "operation": "trisolve",
        "rhs": {"random": 1},
        "triangle": "lower",
        "extract": True,
        "repeat": 30,
    },
]
# A figure is a step and one of its times.
FIGURES = {
    "multigrid set-up": (0, "setup"),
    "multigrid iterations": (0, "run"),
    "product": (1, "fastest_repeat"),
    "triangular solve": (2, "fastest_repeat"),
}


def run(program: Path, folder: Path, *arguments: str) -> None:
    command = ["taskset", "--cpu-list", "0", str(program.resolve()), *arguments]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def seconds_of(program: Path, folder: Path) -> dict[str, float]:
    run(program, folder, "run", "case.yaml")
    steps = json.loads((folder / "case.report.json").read_text())["steps"]
    return {name: steps[step]["seconds"][key] for name, (step, key) in FIGURES.items()}


def ratios_on(kind: str, ours: Path, other: Path, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(other, folder, "generate", kind, "--size", str(MATRICES[kind]), "a.h5")
        case = {"matrix": "a.h5", "validate": False, "steps": STEPS}
        (folder / "case.yaml").write_text(json.dumps(case))
        turns = [(seconds_of(other, folder), seconds_of(ours, folder)) for _ in range(rounds)]
    return {
        figure: statistics.median(theirs[figure] / mine[figure] for theirs, mine in turns)
        for figure in FIGURES
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's program")
    parser.add_argument("--echelon", type=Path, default=ECHELON)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    ratios = [
        ratios_on(kind, arguments.echelon, arguments.other, arguments.rounds) for kind in MATRICES
    ]
    print(f"| | {' | '.join(MATRICES)} | mean |\n|---|--:|--:|--:|--:|")
    for figure in FIGURES:
        row = [of_matrix[figure] for of_matrix in ratios]
        cells = [f"{ratio:.2f}" for ratio in (*row, statistics.geometric_mean(row))]
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
