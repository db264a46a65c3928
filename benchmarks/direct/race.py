#!/usr/bin/python3
"""Races the direct solver against PARDISO, MUMPS, CHOLMOD and UMFPACK, and prints Markdown tables.

run.sh builds the program and finds the libraries. Every turn is a process of its own. A peer's
settings are tried once for each system, and the fastest that gives a right answer is kept in
choices.json, beside the systems. Delete that file to try them again.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
FOLDER = BUILD / "benchmark" / "direct"
SHARED = Path(os.environ.get("ECHELON_TEST_DATA", ROOT.parent / "shared" / "data")).parent
KINDS = ["definite", "symmetric", "general", "complex symmetric"]
SYSTEMS = {
    "elas_p2_nu499": "definite",
    "poisson_p2": "definite",
    "plate": "definite",
    "stokes": "symmetric",
    "oseen": "general",
    "transport": "general",
}
ORDERINGS = {
    "PARDISO": ["metis", "amd"],
    "MUMPS": ["metis", "amf", "amd", "pord"],
    "CHOLMOD": ["metis", "amd", "nesdis"],
    "UMFPACK": ["metis", "amd", "colamd"],
}
BLAS = {"OpenBLAS": "OPENBLAS_LIBRARY", "MKL": "MKL_LIBRARY"}
# CHOLMOD names its own number of threads, which only the limit overrides.
SEQUENTIAL = {"OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
# Echelon's default accuracy.
MOST_ERROR = 1e-6


class Entrant(NamedTuple):
    solver: str
    ranks: int = 1
    ordering: str = ""
    matching: bool = False
    blas: str = ""
    huge_pages: bool = False

    def settings(self) -> str:
        words = [self.ordering, "matching" * self.matching, self.blas, "huge" * self.huge_pages]
        return ", ".join(word for word in words if word)


class TurnFailed(Exception):
    pass


Turn = dict[str, float]


def known_answer(rows: int) -> Any:
    return 1 + np.arange(rows) % 7 / 8


def write_rows(file: Path, kind: str, a: Any, b: Any) -> None:
    """The kind, rows and nonzeros, then the CSR arrays and b, in 32-bit integers and doubles."""
    a = a.sorted_indices()
    partial = file.with_suffix(".partial")
    with partial.open("wb") as out:
        for integers in ([KINDS.index(kind), len(b), a.nnz], a.indptr, a.indices):
            np.asarray(integers, np.int32).tofile(out)
        for numbers in (a.data, b):
            numbers.astype(complex if np.iscomplexobj(a) else float).tofile(out)
    partial.rename(file)


def write_system(name: str, a: Any, null_vector: Any) -> None:
    b = a.astype(np.longdouble) @ known_answer(a.shape[0])
    np.save(FOLDER / f"{name}.null.npy", np.zeros(len(b)) if null_vector is None else null_vector)
    write_rows(FOLDER / f"{name}.system", SYSTEMS[name], a, b)


def make_system(name: str) -> None:
    if (FOLDER / f"{name}.system").exists():
        return
    if not (SHARED / "problems.py").exists():
        raise SystemExit(f"problems.py, which makes the systems, is not in {SHARED}")
    sys.path += [str(SHARED), str(BUILD / "test-modules")]
    a, _, extras = importlib.import_module("problems").CATALOGUE[name]()
    write_system(name, a, extras.get("nullspace"))


def true_error(name: str, x: Any) -> float:
    null_vector = np.load(FOLDER / f"{name}.null.npy")
    answer = known_answer(len(null_vector))
    error = x - answer
    if null_vector.any():
        error -= null_vector * (null_vector @ error) / (null_vector @ null_vector)
    return float(abs(error).max() / answer.max())


def launcher(ranks: int, limit: float = math.inf) -> list[str]:
    """What goes before a program. A rank is killed soon after `limit` seconds of processor time."""
    command = ["mpirun", "-n", str(ranks)]
    if ranks <= 2:
        command += ["--bind-to", "core"]
    if math.isfinite(limit):
        # Otherwise mpirun waits for seconds before it ends the other ranks.
        command += ["--mca", "odls_base_sigkill_timeout", "0"]
        command += ["prlimit", "--core=0", f"--cpu={math.ceil(limit)}"]
    return command


def with_libraries(blas: str, huge_pages: bool) -> list[str]:
    """What goes before a peer's program."""
    command = ["env", "MKL_THREADING_LAYER=SEQUENTIAL"]
    command += [f"{variable}={value}" for variable, value in SEQUENTIAL.items()]
    if blas:
        command += [f"LD_PRELOAD={os.environ[BLAS[blas]]}"]
    if huge_pages:
        command += ["GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
    return command


def figures_of(command: list[str]) -> Turn:
    """Runs a program that ends with a line of JSON."""
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        errors = [line for line in run.stderr.splitlines() if line.startswith("error: ")]
        raise TurnFailed(errors[0] if errors else f"ended with exit code {run.returncode}")
    return dict(json.loads(run.stdout.splitlines()[-1]))


def take_turn(name: str, entrant: Entrant, to_beat: float = math.inf) -> Turn:
    """Gives up soon after the seconds that it has to beat."""
    command = launcher(entrant.ranks, to_beat + 0.5)
    command += with_libraries(entrant.blas, entrant.huge_pages)
    answer = FOLDER / "answer"
    command += [str(BUILD / "bin" / "direct_benchmark"), str(FOLDER / f"{name}.system")]
    command += [str(answer), entrant.solver, entrant.ordering, *["matching"] * entrant.matching]
    turn = figures_of(command)
    turn["seconds"] = turn.get("analysis", 0) + turn["factorisation"] + turn["solve"]
    turn["error"] = true_error(name, np.fromfile(answer))
    with (FOLDER / "turns.jsonl").open("a") as log:
        print(json.dumps({"system": name} | entrant._asdict() | turn), file=log)
    if not turn["error"] <= MOST_ERROR:
        raise TurnFailed(f"the error is {turn['error']:.0e}")
    return turn


def tune(name: str, solver: str, ranks: int) -> Entrant:
    """Tries the orderings, and then one other change at a time."""
    seconds: dict[Entrant, float] = {}

    def fastest_with(candidates: Iterable[Entrant]) -> Entrant:
        for entrant in candidates:
            try:
                turn = take_turn(name, entrant, min(seconds.values(), default=math.inf))
                seconds[entrant] = turn["seconds"]
                outcome = f"{turn['seconds']:.2f} s"
            except TurnFailed as failure:
                outcome = str(failure)
            print(f"{name}, {solver} on {ranks}, {entrant.settings()}: {outcome}", file=sys.stderr)
        if not seconds:
            raise SystemExit(f"{solver} does not solve {name}")
        return min(seconds, key=seconds.__getitem__)

    if ranks > 1:
        alone = chosen(name, solver, 1)._replace(ranks=ranks)
        orderings = dict.fromkeys([alone.ordering, *ORDERINGS[solver]])
        return fastest_with(alone._replace(ordering=ordering) for ordering in orderings)
    pivots = SYSTEMS[name] != "definite" and solver != "UMFPACK"
    blas = "" if solver == "PARDISO" else "OpenBLAS"
    best = fastest_with(
        Entrant(solver, 1, ordering, matching, blas, huge_pages=True)
        for ordering in ORDERINGS[solver]
        for matching in ([False, True] if pivots else [False])
    )
    if blas:
        best = fastest_with([best._replace(blas="MKL")])
    return fastest_with([best._replace(huge_pages=False)])


def chosen(name: str, solver: str, ranks: int) -> Entrant:
    if solver == "Echelon":
        return Entrant(solver, ranks)
    file = FOLDER / "choices.json"
    key = f"{name} {solver} {ranks}"

    def choices() -> dict[str, Any]:
        return dict(json.loads(file.read_text())) if file.exists() else {}

    if key not in choices():
        best = tune(name, solver, ranks)
        file.write_text(json.dumps(choices() | {key: best._asdict()}, indent=1))
    return Entrant(**choices()[key])


def race(name: str, entrants: list[Entrant], rounds: int) -> dict[Entrant, Turn]:
    """Each entrant's fastest turn. They alternate, so that a noisy machine treats them alike."""
    turns: dict[Entrant, list[Turn]] = {entrant: [] for entrant in entrants}
    for entrant in entrants * rounds:
        try:
            turns[entrant].append(take_turn(name, entrant))
        except TurnFailed as failure:
            raise SystemExit(f"{name}, {entrant.solver} on {entrant.ranks}: {failure}") from None
    return {entrant: min(own, key=lambda turn: turn["seconds"]) for entrant, own in turns.items()}


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(words: list[str], figures: list[str]) -> None:
    print()
    print_row(*words, *figures)
    print("|" + "---|" * len(words) + "--:|" * len(figures))


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f}"


def print_turn(name: str, entrant: Entrant, turn: Turn) -> None:
    phases = ("seconds", "analysis", "solve", "validation")
    cells = [f"{turn[key]:.2f}" if key in turn else "" for key in phases]
    cells += [megabytes(turn[key]) if key in turn else "" for key in ("peak", "validated_peak")]
    print_row(name, entrant.solver, entrant.settings(), *cells, f"{turn['error']:.0e}")


def print_race(names: list[str], ranks: int, rounds: int) -> None:
    print_header(
        [f"system, on {ranks}", "solver", "settings"],
        ["seconds", "analysis", "solve", "validation", "peak, MB", "with validation", "error"],
    )
    ratios = {}
    for name in names:
        suitesparse = "CHOLMOD" if SYSTEMS[name] == "definite" else "UMFPACK"
        solvers = ["Echelon", "MUMPS", *(["PARDISO", suitesparse] if ranks == 1 else [])]
        fastest = race(name, [chosen(name, solver, ranks) for solver in solvers], rounds)
        # Huge pages and MKL cost memory, so MUMPS's peak is taken without them.
        lean = chosen(name, "MUMPS", ranks)._replace(blas="OpenBLAS", huge_pages=False)
        if lean not in fastest:
            fastest |= race(name, [lean], 1)
        for entrant, turn in fastest.items():
            print_turn(name, entrant, turn)
        ours, *peers = fastest.values()
        speed = min(peer["seconds"] for peer in peers) / ours["seconds"]
        ratios[name] = (speed, ours["peak"] / fastest[lean]["peak"])
    ratios["geometric mean"] = (
        statistics.geometric_mean(speed for speed, _ in ratios.values()),
        statistics.geometric_mean(memory for _, memory in ratios.values()),
    )
    print_header([f"system, on {ranks}"], ["best peer's time over ours", "our peak over MUMPS's"])
    for name, (speed, memory) in ratios.items():
        print_row(name, f"{speed:.2f}", f"{memory:.2f}")


def print_memory_shares(name: str, ranks: int) -> None:
    one, many = race(name, [Entrant("Echelon"), Entrant("Echelon", ranks)], 1).values()
    print_header([f"{name}, MB"], ["1 rank", f"largest of {ranks}", "share"])
    for label, key in (("peak", "peak"), ("before the set-up", "held")):
        print_row(label, megabytes(one[key]), megabytes(many[key]), f"{many[key] / one[key]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS), help=", ".join(SYSTEMS))
    parser.add_argument("--ranks", type=int, nargs="*", default=[1, 2], help="a race on each")
    parser.add_argument("--rounds", type=int, default=3, help="the fastest counts")
    parser.add_argument("--memory", nargs="*", default=["poisson_p2"], help="systems for 8 ranks")
    arguments = parser.parse_args()
    if not {*arguments.systems, *arguments.memory} <= set(SYSTEMS):
        parser.error(f"the systems are {', '.join(SYSTEMS)}")
    if min([arguments.rounds, *arguments.ranks]) < 1:
        parser.error("--rounds and --ranks must be at least 1")
    for variable in BLAS.values():
        # The loader only warns of a missing preload, which would leave the peers a slow BLAS.
        if not Path(os.environ.get(variable, "")).is_file():
            parser.error(f"{variable} must name a library")

    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in arguments.systems + arguments.memory:
        make_system(name)
    for ranks in arguments.ranks:
        print_race(arguments.systems, ranks, arguments.rounds)
    for name in arguments.memory:
        print_memory_shares(name, 8)


if __name__ == "__main__":
    main()
