"""Prints the times of whole solves, and gathers their reports in one file.

usage: solve_table.py DEVICE OUTPUT [CASE WHERE REPORT]...

A case's first report is the CPU's. A run that failed, or has other bits than that, gets no times.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

ROW = "  {:<13} {:<20} {:>8} {:>5} {:>8} {:>9} {:>8} {:>7} {:>8} {:>11}"
TITLES = ("", "", "rows", "iter.", "set-up s", "solve ms", "speed-up", "in all")


def read(file: str) -> Any:
    try:
        return json.loads(Path(file).read_text())
    except (OSError, ValueError):
        return {"status": "no report"}


def fault(report: Any, cpu: Any) -> str | None:
    if report["status"] != "ok":
        return str(report["status"])
    if cpu["status"] != "ok":
        return "the CPU has no answer to compare with"
    if report["steps"][0]["result_hash"] != cpu["steps"][0]["result_hash"]:
        return "its answer does not have the CPU's bits"
    return None


def row(case: str, where: str, report: Any, cpu: Any) -> str:
    problem = fault(report, cpu)
    if problem:
        return f"  {case:<13} {where:<20} FAILED: {problem}"
    step = report["steps"][0]
    own, base = step["seconds"], cpu["steps"][0]["seconds"]
    solve, cpu_solve = own["fastest_repeat"], base["fastest_repeat"]
    counts = step.get("gpu", {})
    return ROW.format(
        case,
        f"{where}, {report['threads']} thread(s)" if report is cpu else where,
        step["rows"],
        step["iterations"],
        f"{own['setup']:.3f}",
        f"{1e3 * solve:.2f}",
        f"{cpu_solve / solve:.2f}",
        f"{(base['setup'] + cpu_solve) / (own['setup'] + solve):.2f}",
        counts.get("launches", ""),
        counts.get("collectives", ""),
    ).rstrip()


def main(device: str, output: str, *runs: str) -> None:
    if device == "emulated":
        device = "the emulated device, whose times say nothing of a GPU"
    print(f"whole solves, on 1 rank of {device}")
    print(ROW.format(*TITLES, "launches", "collectives"))
    reports: dict[str, dict[str, Any]] = {}
    for first in range(0, len(runs), 3):
        case, where, file = runs[first : first + 3]
        of_case = reports.setdefault(case, {})
        of_case[where] = read(file)
        print(row(case, where, of_case[where], next(iter(of_case.values()))))
    Path(output).write_text(json.dumps(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
