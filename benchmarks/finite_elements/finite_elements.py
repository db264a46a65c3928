"""Solves finite-element systems with no settings, and prints Markdown tables.

accuracy  the true error at each size, and the choice of `auto` before and after a shuffle
race      the time against the peers of tuned_peers.json
own       the time against Echelon's best settings
tune      tries the peers' candidates, and rewrites tuned_peers.json
prepare   only fills the cache with systems and their true answers

Exits 1 if an answer is wrong, a shuffle changes a choice, or a tuned peer fails.
"""

import argparse
import os
from pathlib import Path

from catalogue import PROBLEMS
from comparisons import Comparisons
from echelon_turns import Echelon
from race import BLAS, BUILD
from reference import true_answer
from stored_system import StoredSystem
from tuning import tune

COMPARISONS = ["accuracy", "race", "own"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("modes", nargs="+", choices=[*COMPARISONS, "tune", "prepare"])
    add("--systems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS), metavar="NAME")
    add("--sizes", nargs="+", type=int, default=[1, 3], help="multiples of the unknowns")
    add("--ranks", type=int, default=2, help="on one, the peers are timed by the processor's clock")
    add("--rounds", type=int, default=1, help="the fastest counts")
    add("--limit", type=float, default=60, help="seconds for one run")
    add("--cache", type=Path, default=BUILD / "benchmark" / "finite_elements")
    add("--echelon", type=Path, default=BUILD / "bin" / "echelon")
    arguments = parser.parse_args()
    if not min(arguments.ranks, arguments.rounds, arguments.limit, *arguments.sizes) >= 1:
        parser.error("--sizes, --ranks, --rounds and --limit must be at least 1")
    # The loader only warns of a missing preload, which would leave the peers a slow BLAS.
    if not Path(os.environ.get(BLAS["OpenBLAS"], "")).is_file():
        parser.error(f"{BLAS['OpenBLAS']} must name a library")
    return arguments


def prepare(system: StoredSystem) -> None:
    if system.problem.consistent:
        true_answer(system)
    if system.size == 1:
        system.shuffled_file()


def main() -> None:
    arguments = parse_arguments()
    modes, names, cache = arguments.modes, arguments.systems, arguments.cache.resolve()
    if "prepare" in modes:
        for size in arguments.sizes:
            for name in names:
                prepare(StoredSystem(cache, name, size))
    if "tune" in modes:
        tune(cache, [name for name in names if PROBLEMS[name].consistent], arguments.ranks)
    if not set(modes) & set(COMPARISONS):
        return
    echelon = Echelon(arguments.echelon.resolve(), arguments.ranks, arguments.limit)
    comparisons = Comparisons(echelon, arguments.rounds)
    for size in arguments.sizes if "accuracy" in modes else [1]:
        for name in names:
            comparisons.compare(StoredSystem(cache, name, size), modes)
    comparisons.print()
    if comparisons.faults:
        raise SystemExit("\n".join(f"error: {fault}" for fault in comparisons.faults))


if __name__ == "__main__":
    main()
