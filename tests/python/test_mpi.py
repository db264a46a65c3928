"""Under mpirun. Python takes long to start, so the checks share one launch of on_ranks.py."""

import re
from pathlib import Path

from support import ROOT
from systems import run_python


def test_three_ranks():
    program = Path(__file__).with_name("on_ranks.py")
    passed = run_python("-m", "mpi4py", program, ranks=3).split()
    assert passed == re.findall(r"^def (check_\w+)", program.read_text(), re.MULTILINE)


def test_the_newton_example_finds_its_answer():
    printed = run_python("-m", "mpi4py", ROOT / "examples" / "python" / "newton.py", ranks=2)
    *steps, error = printed.splitlines()
    assert 3 <= len(steps) <= 10
    assert float(error.removeprefix("largest error: ")) < 1e-10
