"""Points this process and its children at the checkout's package and the built library."""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDERS = [str(HERE.parents[1] / "bindings" / "python"), str(HERE.parent / "end_to_end"), str(HERE)]
sys.path[:0] = FOLDERS

from support import BINARY  # noqa: E402

os.environ["PYTHONPATH"] = os.pathsep.join(FOLDERS)
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
os.environ["ECHELON_LIBRARY_PATH"] = str(Path(BINARY).parents[1] / "lib" / "libechelon.so")
