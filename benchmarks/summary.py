#!/usr/bin/env python3
"""Turns what run.sh measured into Markdown tables, summary.json and summary.png."""

import argparse
import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.figure

Json = dict[str, Any]
MATRICES_IN_A_MEAN = 3


@dataclass(frozen=True)
class Contest:
    title: str
    file: str
    task: str
    peers: tuple[str, ...]  # the fastest entrant whose name starts with one of these
    target: float | None


CONTESTS = [
    Contest("SpMV, 2 ranks", "large-2", "spmv", ("PETSc",), 1.7),
    Contest("SpMV, 1 core", "large-1", "spmv", ("MKL",), 1.4),
    Contest("SpMV, 1 core", "large-1", "spmv", ("PETSc",), None),
    Contest("SpMV, 1 core", "large-1", "spmv", ("Eigen",), None),
    Contest("triangular solve, 1 core", "large-1", "lower_solve", ("PETSc", "MKL"), 2.3),
    Contest("triangular solve, 2 ranks", "large-2", "lower_solve", ("Echelon on 1 rank",), 1.4),
    Contest("CG with IC(0) in blocks, 2 ranks", "large-2", "cg", ("PETSc",), 2.5),
    Contest("CG with IC(0) in blocks, 2 ranks", "large-2", "cg", ("Echelon, natural",), None),
    Contest("CG with AMG, 2 ranks", "multigrid-2", "amg", ("BoomerAMG", "GAMG"), 3.0),
    Contest("CG with AMG, 2 threads", "threads-1", "amg_threads", ("Echelon on 1 thread",), 1.6),
    Contest(
        "CG with IC(0) in blocks, 2 threads",
        "threads-1",
        "cg_threads",
        ("Echelon on 1 thread",),
        None,
    ),
    Contest("SpMV, 8 columns", "large-1", "spmv_8", ("Echelon one by one",), 2.0),
    Contest(
        "triangular solve, 8 columns", "large-1", "lower_solve_8", ("Echelon one by one",), 2.0
    ),
]


def heats(report: Json, task: str) -> dict[str, list[Json]]:
    """The entrants for each matrix. Echelon stands first."""
    return {
        matrix["matrix"]: heat["entrants"]
        for matrix in report["matrices"]
        for heat in matrix.get("tasks", [])
        if heat["task"] == task
    }


def speed_ups(report: Json, task: str, peers: tuple[str, ...]) -> dict[str, float]:
    ratios = {}
    for matrix, (ours, *others) in heats(report, task).items():
        times = [peer["median_seconds"] for peer in others if peer["name"].startswith(peers)]
        if times:
            ratios[matrix] = min(times) / ours["median_seconds"]
    return ratios


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    print()


def shown(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"


def standings(reports: dict[str, Json]) -> list[Json]:
    results = []
    for contest in CONTESTS:
        if ratios := speed_ups(reports[contest.file], contest.task, contest.peers):
            results.append(
                {
                    "task": contest.title,
                    "against": " or ".join(contest.peers),
                    "speed_ups": ratios,
                    "mean": statistics.geometric_mean(list(ratios.values())[:MATRICES_IN_A_MEAN]),
                    "target": contest.target,
                }
            )
    return results


def print_standings(results: list[Json], matrices: list[str]) -> None:
    print_table(
        ["task", "against", *matrices, "mean", "target"],
        [
            [
                result["task"],
                result["against"],
                *(shown(result["speed_ups"].get(matrix)) for matrix in matrices),
                shown(result["mean"]),
                str(result["target"] or ""),
            ]
            for result in results
        ],
    )


def print_rates(reports: dict[str, Json], matrices: list[str]) -> None:
    """Echelon's own time, its share of the memory's bandwidth, and the cost of its analysis."""

    def cell(ours: Json, bandwidth: float) -> str:
        seconds = ours["median_seconds"]
        share = ours["bytes_moved"] / seconds / bandwidth
        return f"{1e3 * seconds:.1f} ms, {share:.0%}, {ours['analysis_seconds'] / seconds:.0f}"

    rows = []
    for task in ("spmv", "lower_solve"):
        for report in (reports["large-1"], reports["large-2"]):
            bandwidth, found = report["read_bytes_per_second"], heats(report, task)
            cells = [cell(found[m][0], bandwidth) if m in found else "" for m in matrices]
            rows.append([task, str(report["ranks"]), f"{bandwidth / 1e9:.1f}", *cells])
    print_table(["task", "ranks", "memory, GB/s", *matrices], rows)


def print_files(report: Json) -> None:
    columns = {
        f"{task} against {peer}": speed_ups(report, task, (peer,))
        for task in ("spmv", "lower_solve")
        for peer in ("PETSc", "MKL")
    }
    rows = [
        [m["matrix"], f"{m['nonzeros']:,}", *(shown(c.get(m["matrix"])) for c in columns.values())]
        for m in sorted(report["matrices"], key=lambda matrix: matrix["nonzeros"])
    ]
    means = [shown(statistics.geometric_mean(c.values()) if c else None) for c in columns.values()]
    print_table(["matrix", "nonzeros", *columns], [*rows, ["geometric mean", "", *means]])


def plot(results: list[Json], matrices: list[str], file: Path) -> None:
    figure = matplotlib.figure.Figure(figsize=(10, 1 + 0.6 * len(results)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(matrices)
    for place, matrix in enumerate(matrices):
        centres = [row - 0.4 + (place + 0.5) * height for row in range(len(results))]
        ratios = [result["speed_ups"].get(matrix, 0) for result in results]
        axes.barh(centres, ratios, height, label=matrix)
    for row, result in enumerate(results):
        if result["target"]:
            axes.vlines(result["target"], row - 0.45, row + 0.45, color="black")
    axes.axvline(1, color="grey", linestyle=":")
    axes.set_yticks(range(len(results)), [f"{r['task']}\nagainst {r['against']}" for r in results])
    axes.invert_yaxis()
    axes.set_xlabel("Echelon's speed-up (a black line marks the target)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    reports = {file.stem: json.loads(file.read_text()) for file in folder.glob("*-[12].json")}
    matrices = [matrix["matrix"] for matrix in reports["large-1"]["matrices"]]
    results = standings(reports)
    print_standings(results, matrices)
    print_rates(reports, matrices)
    if "files-1" in reports:
        print_files(reports["files-1"])
    summary = {"format_version": 1, "contests": results}
    (folder / "summary.json").write_text(json.dumps(summary, indent=1) + "\n")
    plot(results, matrices, folder / "summary.png")
    print(f"wrote summary.json and summary.png in {folder}")


if __name__ == "__main__":
    main()
