#!/usr/bin/env python3
"""Times the default solve beside one to `rtol: 1e-8`, set-up included, as a Markdown table."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

ECHELON = Path(__file__).resolve().parents[1] / "build" / "bin" / "echelon"
MATRICES = {"diffusion7": 128, "diffusion27": 84, "mesh": 100, "blocks3": 56}
TOLERANCE = ["--set", "solver.rtol=1e-8"]


def timed(command: list[str], folder: Path) -> tuple[float, int]:
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    step = json.loads((folder / "case.report.json").read_text())["steps"][0]
    return step["seconds"]["setup"] + step["seconds"]["run"], step["iterations"]


def table_row(kind: str, arguments: argparse.Namespace, folder: Path) -> str:
    size = str(MATRICES[kind])
    subprocess.run(
        [ECHELON, "generate", kind, "--size", size, "a.h5"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    case = {"matrix": "a.h5", "operation": "solve", "rhs": {"random": 1}, "validate": False}
    case["solver"] = {"preconditioner": arguments.preconditioner}
    (folder / "case.yaml").write_text(json.dumps(case))
    entrants = [(ECHELON, []), (ECHELON, TOLERANCE)]
    if arguments.other:
        entrants.append((arguments.other.resolve(), TOLERANCE))
    launch = ["mpirun", "-n", str(arguments.ranks), "--bind-to", "core"]
    # In turns, so that a slow minute of the machine falls on all.
    turns = [
        [
            timed([*launch, str(binary), "run", "case.yaml", *keys], folder)
            for binary, keys in entrants
        ]
        for _ in range(arguments.repeat)
    ]
    (folder / "a.h5").unlink()
    default, plain, *others = (min(runs) for runs in zip(*turns, strict=True))
    cells = [
        kind,
        f"{plain[1]}",
        f"{default[1]}",
        f"{plain[0]:.2f}",
        f"{default[0] / plain[0]:.2f}",
    ]
    return f"| {' | '.join(cells + [f'{plain[0] / other[0]:.2f}' for other in others])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=5, help="the fastest run counts")
    parser.add_argument("--preconditioner", default="auto")
    parser.add_argument("--other", type=Path, help="another build, to compare the solve to rtol")
    arguments = parser.parse_args()
    names = ["iterations to 1e-8", "by default", "seconds to 1e-8", "default over that"]
    names += ["1e-8 over the other build"] if arguments.other else []
    print(f"| matrix | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    with tempfile.TemporaryDirectory() as folder:
        for kind in MATRICES:
            print(table_row(kind, arguments, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
