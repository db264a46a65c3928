"""Shared by the tests of the installed tree."""

import os
import subprocess
from pathlib import Path

from support import BINARY

BUILD = Path(BINARY).parents[1]


def output_of(folder, *command):
    env = {**os.environ, "OMPI_MCA_orte_tmpdir_base": str(folder)}
    return subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=300)
