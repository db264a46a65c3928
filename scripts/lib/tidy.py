"""Runs clang-tidy on sources, joined into large units.

usage: tidy.py BUILD_FOLDER JOBS SOURCE...

Most of a small unit's time goes to its headers, so the build's units are joined further where their
options agree and their names do not clash. A join that fails is checked again part by part.

Some checks look only at a unit's main file, and would pass over sources that it merely includes.
So their text is joined, and places in the messages are turned back into those of the sources.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDED_FILE = re.compile(r'#include "(.*)"')
# In characters. Larger units would gain little, and leave cores idle at the end.
LARGEST_JOIN = 250_000
# clang-format indents no namespace, so a declaration in one starts its line.
DECLARED_NAME = re.compile(
    r"(?m)^(?!namespace|template|using ::|[A-Z_]+\(|(?:class|struct) \w+;)(?=[\w\[])"
    r"(?:[^(={\n]*? )?(\w+)(?:[({\[;]| [={:]| final)"
)


@dataclass
class Unit:
    sources: list[Path]
    # Of compile_commands.json. Without one, clang-tidy borrows the command of a neighbour.
    entry: dict[str, str] | None = None
    parts: list["Unit"] = field(default_factory=list)
    file: Path = field(init=False)

    def __post_init__(self) -> None:
        self.file = self.sources[0]
        self.text = "".join(map(text_of, self.sources))
        self.headers = headers_of(self.text)

    def configuration(self) -> Path:
        """The one that clang-tidy would find for the sources themselves."""
        files = (folder / ".clang-tidy" for folder in self.sources[0].parents)
        return next(file for file in files if file.exists())

    def shared_options(self) -> str | None:
        """None for a source that the build keeps single."""
        if self.entry is None or not is_unity_file(Path(self.entry["file"])):
            return None
        return self.entry["command"].rpartition(" -o ")[0]

    def names_new_to(self, other: "Unit") -> set[str]:
        return set().union(*map(names_in, {*self.sources, *self.headers} - other.headers))

    def can_join(self, other: "Unit") -> bool:
        return (
            self.shared_options() is not None
            and self.shared_options() == other.shared_options()
            and self.configuration() == other.configuration()
            and len(self.text) + len(other.text) <= LARGEST_JOIN
            and self.names_new_to(other).isdisjoint(other.names_new_to(self))
        )

    def place_of(self, line: int) -> str:
        for source in self.sources:
            length = text_of(source).count("\n")
            if line <= length:
                break
            line -= length
        return f"{source}:{line}"


@cache
def text_of(source: Path) -> str:
    return source.read_text().removesuffix("\n") + "\n"


@cache
def names_in(file: Path) -> set[str]:
    return set(DECLARED_NAME.findall(text_of(file)))


def headers_of(text: str) -> set[Path]:
    """The project's own that the text includes, directly or not."""
    headers, texts = set(), [text]
    while texts:
        for name in INCLUDED_FILE.findall(texts.pop()):
            if (header := ROOT / name) not in headers and header.is_file():
                headers.add(header)
                texts.append(text_of(header))
    return headers


def is_unity_file(file: Path) -> bool:
    return file.parent.name == "Unity"


def sources_of(file: Path) -> list[Path]:
    if not is_unity_file(file):
        return [file.resolve()]
    return [Path(name).resolve() for name in INCLUDED_FILE.findall(text_of(file))]


def units_of(entries: list[dict[str, str]], wanted: set[Path]) -> list[Unit]:
    """Puts each wanted source in one unit, as the build does."""
    units, left = [], set(wanted)
    for entry in entries:
        if sources := [source for source in sources_of(Path(entry["file"])) if source in left]:
            left -= set(sources)
            units.append(Unit(sources, entry))
    return units + [Unit([source]) for source in sorted(left)]


def joined(units: list[Unit]) -> list[Unit]:
    joins: list[Unit] = []
    for unit in sorted(units, key=lambda unit: unit.sources[0]):
        for i, join in enumerate(joins):
            if join.can_join(unit):
                parts = [*(join.parts or [join]), unit]
                joins[i] = Unit(join.sources + unit.sources, join.entry, parts)
                break
        else:
            joins.append(unit)
    return joins


def write_units(units: list[Unit], entries: list[dict[str, str]], folder: Path) -> None:
    """Gives each unit a file, and the folder the commands for them and for the build's own."""
    commands = {entry["file"]: entry for entry in entries}
    for number, unit in enumerate(units):
        if len(unit.sources) > 1:
            unit.file = folder / f"unit{number}.cpp"
            unit.file.write_text(unit.text)
        if unit.entry:
            file = str(unit.file)
            command = unit.entry["command"].replace(unit.entry["file"], file)
            commands[file] = {**unit.entry, "file": file, "command": command}
    (folder / "compile_commands.json").write_text(json.dumps([*commands.values()]))


def passes(unit: Unit, folder: Path) -> bool:
    # Version 22 skips library headers, which halves the time.
    program = os.environ.get("CLANG_TIDY", "clang-tidy-22")
    command = [program, f"-p={folder}", f"--config-file={unit.configuration()}", "--quiet"]
    # The build's options are GCC's.
    command += ["--extra-arg=-Wno-unknown-warning-option", str(unit.file)]
    if unit.parts:
        command.append("--extra-arg=-Wfatal-errors")
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    place = re.escape(str(unit.file)) + r":(\d+)"
    messages = re.sub(place, lambda found: unit.place_of(int(found[1])), done.stdout)
    if unit.parts and done.returncode != 0:
        if not all([passes(part, folder) for part in unit.parts]):
            return False
        cause = re.search(r".*error: .*", messages)
        print("note: a join failed, though its parts pass:", cause and cause[0], flush=True)
        return True
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", messages), end="", flush=True)
    return done.returncode == 0


def main(build: str, jobs: str, *sources: str) -> int:
    folder = Path(build, "lint").resolve()
    folder.mkdir(exist_ok=True)
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    units = joined(units_of(entries, {Path(source).resolve() for source in sources}))
    units.sort(key=lambda unit: len(unit.text), reverse=True)
    write_units(units + [part for unit in units for part in unit.parts], entries, folder)
    with ThreadPoolExecutor(int(jobs)) as pool:
        results = list(pool.map(lambda unit: passes(unit, folder), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
