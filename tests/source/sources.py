from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Each uses only those before it. api/ comes before io/, so that the library links no HDF5.
LAYERS = ("base", "comm", "solvers", "engine", "options", "api", "io", "app")


def sources(*folders):
    """The text of each C++ file below the folders, by its path from the root."""
    found = {
        file.relative_to(ROOT).as_posix(): file.read_text()
        for folder in folders
        for file in sorted((ROOT / folder).rglob("*"))
        if file.suffix in (".cpp", ".hpp", ".cu", ".cuh")
    }
    assert found
    return found
