"""The three tables. A system's run with no settings serves all of them."""

import math
import statistics
import sys

from candidates import PEERS, own_candidates
from catalogue import MOST_ERROR
from echelon_turns import Echelon, Outcome
from peer_turns import peer_turn
from race import TurnFailed, print_header, print_row
from reference import true_answer
from stored_system import StoredSystem
from tuning import tuned_peers

MOST_SECONDS_TO_REFUSE = 2


class Table:
    def __init__(self, words: list[str], figures: list[str]) -> None:
        self.words, self.figures = words, figures
        self.rows: list[list[str]] = []
        self.ratios: dict[str, float] = {}

    def add(self, *cells: str) -> None:
        self.rows.append(list(cells))
        print(*cells, sep="; ", file=sys.stderr)

    def print(self) -> None:
        if not self.rows:
            return
        print_header(self.words, self.figures)
        for row in self.rows:
            print_row(*row)
        if self.ratios:
            mean = statistics.geometric_mean(self.ratios.values())
            least, most = (pick(self.ratios, key=self.ratios.__getitem__) for pick in (min, max))
            print(f"\nGeometric mean of {len(self.ratios)} ratios: {mean:.2f}.", end=" ")
            print(f"Least: {self.ratios[least]:.2f}, {least}.", end=" ")
            print(f"Greatest: {self.ratios[most]:.2f}, {most}.")


def verdict(outcome: Outcome) -> str:
    return f"{outcome.error:.0e}" if outcome.reason == "converged" else outcome.reason


def shown(seconds: float) -> str:
    return f"{seconds:.2f}" if math.isfinite(seconds) else ""


class Comparisons:
    def __init__(self, echelon: Echelon, rounds: int) -> None:
        self.echelon, self.rounds = echelon, rounds
        self.faults: list[str] = []
        self.accuracy = Table(
            ["system", "choice", "when shuffled"], ["rows", "iterations", "seconds", "error"]
        )
        self.race = Table(
            ["system", "our choice", "best peer"], ["ours", "peer", "peer's time over ours"]
        )
        self.own = Table(
            ["system", "our choice", "best settings"], ["default", "best", "default over best"]
        )

    def print(self) -> None:
        for table in (self.accuracy, self.race, self.own):
            table.print()

    def judge(self, label: str, system: StoredSystem, outcome: Outcome) -> None:
        if system.problem.consistent:
            if not outcome.is_right():
                self.faults.append(f"{label} is not right to {MOST_ERROR}: {verdict(outcome)}")
        elif outcome.reason != "inconsistent":
            self.faults.append(f"{label} is not named inconsistent: {outcome.reason}")
        elif outcome.whole_seconds > MOST_SECONDS_TO_REFUSE:
            self.faults.append(f"{label} is refused only after {outcome.whole_seconds:.1f} s")

    def add_accuracy(self, system: StoredSystem, default: Outcome) -> None:
        when_shuffled = ""
        if system.size == 1:
            shuffled = self.echelon.solve(system, shuffled=True)
            self.judge(f"shuffled {system.name}", system, shuffled)
            when_shuffled = "the same" if shuffled.choice == default.choice else shuffled.choice
            if shuffled.choice != default.choice:
                self.faults.append(f"shuffling changes the choice for {system.name}")
        figures = [f"{len(system.b):,}", f"{default.iterations:,}", shown(default.seconds)]
        self.accuracy.add(system.name, default.choice, when_shuffled, *figures, verdict(default))

    def time_peers(self, system: StoredSystem) -> dict[str, float]:
        seconds = {}
        for name in tuned_peers()[system.name]:
            ranks, limit = self.echelon.ranks, self.echelon.limit
            try:
                turn = peer_turn(system, true_answer(system), PEERS[name], ranks, limit)
                seconds[name] = turn["seconds"]
            except TurnFailed as failure:
                self.faults.append(f"{name} fails on {system.name}, so tune again: {failure}")
        return seconds

    def time_own(self, system: StoredSystem, default: Outcome) -> dict[str, float]:
        """Settings that are slower than the default are given up."""
        hurried = self.echelon._replace(limit=min(self.echelon.limit, default.whole_seconds))
        seconds = {}
        for name, solver in own_candidates(system).items():
            outcome = hurried.solve(system, solver)
            print(f"  {name}: {shown(outcome.seconds)} {verdict(outcome)}", file=sys.stderr)
            if outcome.is_right():
                seconds[name] = outcome.seconds
        return seconds

    def compare(self, system: StoredSystem, modes: list[str]) -> None:
        """The entrants take turns, and each one's fastest counts."""
        is_raced = system.size == 1 and system.problem.consistent
        defaults, peers, own = [], [], []
        for _ in range(self.rounds if is_raced else 1):
            defaults.append(self.echelon.solve(system))
            if is_raced and "race" in modes:
                peers += [(time, name) for name, time in self.time_peers(system).items()]
            if is_raced and "own" in modes:
                own += [(time, name) for name, time in self.time_own(system, defaults[-1]).items()]
        default = min(defaults, key=lambda outcome: outcome.seconds)
        self.judge(f"{system.name} at size {system.size}", system, default)
        if "accuracy" in modes:
            self.add_accuracy(system, default)
        if not is_raced:
            return
        for mode, table, entrants in (("race", self.race, peers), ("own", self.own, own)):
            if mode not in modes:
                continue
            best, name = min(entrants, default=(math.inf, "none in time"))
            if default.is_right() and entrants:
                ratio = best / default.seconds
                table.ratios[system.name] = ratio if mode == "race" else 1 / ratio
            ours = shown(default.seconds) if default.is_right() else verdict(default)
            ratio_cell = shown(table.ratios.get(system.name, math.inf))
            table.add(system.name, default.choice, name, ours, shown(best), ratio_cell)
