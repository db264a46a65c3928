"""Finds the peers that are worth racing on each system, and keeps them in tuned_peers.json."""

import json
import sys
from pathlib import Path

from candidates import PEERS, peer_candidates
from peer_turns import peer_turn
from race import TurnFailed, print_header, print_row
from reference import true_answer
from stored_system import StoredSystem

TABLE = Path(__file__).with_name("tuned_peers.json")
# The order may change with the ranks and the machine, so a close second is kept, and so is the best
# of another library.
CLOSE = 1.15
CLOSE_FOR_ANOTHER_LIBRARY = 1.5
FIRST_LIMIT = 30  # seconds
START_UP = 0.3  # seconds of a process that its clock leaves out


def tuned_peers() -> dict[str, list[str]]:
    return dict(json.loads(TABLE.read_text()))


def try_candidates(system: StoredSystem, ranks: int) -> dict[str, float]:
    """The seconds of those that were right in time, fastest first."""
    answer, model = true_answer(system), system.problem.tuned_like
    seconds: dict[str, float] = {}
    for name in tuned_peers().get(model) or peer_candidates(system):
        limit = CLOSE_FOR_ANOTHER_LIBRARY * min(seconds.values()) if seconds else FIRST_LIMIT
        try:
            turn = peer_turn(system, answer, PEERS[name], ranks, limit + START_UP)
            seconds[name] = turn["seconds"]
            outcome = ", ".join(f"{key} {value:.3g}" for key, value in turn.items())
        except TurnFailed as failure:
            outcome = str(failure)
        print(f"{system.name}, {name}: {outcome}", file=sys.stderr)
    if not seconds:
        raise SystemExit(f"no peer solves {system.name}")
    return dict(sorted(seconds.items(), key=lambda entry: entry[1]))


def worth_racing(seconds: dict[str, float]) -> list[str]:
    best, *rest = seconds
    close = [name for name in rest if seconds[name] <= CLOSE * seconds[best]]
    others = [
        name
        for name in rest
        if name.split()[0] != best.split()[0]
        and seconds[name] <= CLOSE_FOR_ANOTHER_LIBRARY * seconds[best]
    ]
    return list(dict.fromkeys([best, *close[:1], *others[:1]]))


def tune(cache: Path, names: list[str], ranks: int) -> None:
    print_header([f"system, on {ranks}", "peers to race"], ["seconds of the first"])
    for name in names:
        seconds = try_candidates(StoredSystem(cache, name), ranks)
        chosen = worth_racing(seconds)
        table = sorted((tuned_peers() | {name: chosen}).items())
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(peers)}" for key, peers in table)
        TABLE.write_text(f"{{\n{lines}\n}}\n")
        print_row(name, ", ".join(chosen), f"{seconds[chosen[0]]:.2f}")
