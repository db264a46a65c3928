"""Runs `echelon run` on a stored system, and judges its answer."""

import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from catalogue import MOST_ERROR
from race import launcher
from reference import true_answer
from stored_system import StoredSystem


class Outcome(NamedTuple):
    whole_seconds: float  # of the command, with the launch, reading and writing
    reason: str
    choice: str = ""
    iterations: int = 0
    seconds: float = math.inf  # of the set-up and the solve
    error: float = math.inf

    def is_right(self) -> bool:
        return self.error <= MOST_ERROR


class Echelon(NamedTuple):
    binary: Path
    ranks: int
    limit: float  # seconds of processor time for each rank

    def solve(
        self, system: StoredSystem, solver: dict[str, Any] | None = None, shuffled: bool = False
    ) -> Outcome:
        file = str(system.shuffled_file() if shuffled else system.file)
        case = {"matrix": file, "operation": "solve", "rhs": {"file": file, "path": "b"}}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            text = json.dumps(case | ({"solver": solver} if solver else {}), ensure_ascii=False)
            (folder / "case.yaml").write_text(text)
            command = [*launcher(self.ranks, self.limit), str(self.binary), "run", "case.yaml"]
            start = time.monotonic()
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            outcome = Outcome(time.monotonic() - start, f"exit {run.returncode}")
            if run.returncode == 137:
                return outcome._replace(reason="killed at the limit")
            report = folder / "case.report.json"
            steps = json.loads(report.read_text()).get("steps") if report.exists() else None
            if not steps or "reason" not in steps[0]:
                return outcome
            step = steps[0]
            seconds = step["seconds"]["setup"] + step["seconds"]["run"]
            outcome = outcome._replace(
                choice=step["settings"], iterations=step["iterations"], seconds=seconds
            )
            if step["reason"] != "converged":
                return outcome._replace(reason=step["reason"])
            if run.returncode != 0 or not system.problem.consistent:
                return outcome
            with h5py.File(folder / "case.result.h5") as result:
                x = result["result"][...]
        if shuffled:
            x = x[np.argsort(system.shuffled_order())]
        return outcome._replace(reason="converged", error=system.error(x, true_answer(system)))
