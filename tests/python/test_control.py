"""Progress, Ctrl-C and threads."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from systems import AMG, SLOW, assert_close, assert_same_bits, grid, line, uniform

import echelon
from echelon._library import library

# An exception that ctypes drops in a callback shows as this warning.
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

A = grid(40)
B = uniform(1600)


def test_progress_follows_the_set_up_and_the_residuals():
    seen = []
    with echelon.Solver(A, progress=seen.append, solver={"preconditioner": "jacobi"}) as solver:
        assert set(seen) == {(None, None)}
        x = solver.solve(B)
    solving = [progress for progress in seen if progress.iteration is not None]
    assert solving == sorted(solving, key=lambda progress: progress.iteration)
    assert 0 < solving[-1].iteration <= solver.report["iterations"]
    assert all(progress.relative_residual > 0 for progress in solving)
    assert_same_bits(x, echelon.solve(A, B, solver={"preconditioner": "jacobi"}))


@pytest.mark.parametrize("error", [LookupError, StopIteration, GeneratorExit])
def test_what_the_callback_raises_cancels_the_call_and_comes_out(error):
    errors = []

    def progress(_):
        if errors:
            raise errors.pop()

    with echelon.Solver(A, progress=progress, solver=AMG) as solver:
        for call in (lambda: solver.solve(B), lambda: solver.update(2 * A)):
            errors.append(error)
            with pytest.raises(error):
                call()
        solver.update(3 * A)
        assert_close(solver.solve(3 * A @ B), B)


@pytest.mark.parametrize("method", ["solve", "close"])
def test_a_callback_cannot_use_its_own_solver(method):
    calls = []
    solver = echelon.Solver(A, progress=lambda _: calls and calls.pop()())
    calls.append(solver.close if method == "close" else lambda: solver.solve(B))
    with pytest.raises(ValueError, match="another call"):
        solver.solve(B)
    assert_close(solver.solve(A @ B), B)


@contextmanager
def once_inside(function, action):
    """Another thread acts when this one calls the library's function. Yields its statuses.

    No thread takes the GIL by force meanwhile, so the other runs only if the call releases it.
    """
    original, entered, statuses = getattr(library, function), threading.Event(), []

    def announced(*arguments):
        entered.set()
        statuses.extend(map(original, *zip(arguments)))  # no signal comes between these two
        return statuses[-1]

    other = threading.Thread(target=lambda: entered.wait(60) and action())
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    setattr(library, function, announced)
    # A test runner that was started in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield statuses
    finally:
        setattr(library, function, original)
        sys.setswitchinterval(interval)
        other.join()
        signal.signal(signal.SIGINT, handler)


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def test_ctrl_c_ends_a_solve_and_leaves_the_solver_usable():
    matrix, x = line(200_000), np.ones(200_000)
    with echelon.Solver(matrix, solver=SLOW) as solver:
        later = threading.Timer(0.1, press_ctrl_c)
        with (
            once_inside("echelon_solve", later.start) as statuses,
            pytest.raises(KeyboardInterrupt),
        ):
            solver.solve(x)
        assert statuses == [75]
        assert_close(solver.solve(matrix @ x, guess=x), x)


def test_ctrl_c_ends_a_set_up_or_an_update():
    matrix, x = grid(400), uniform(160_000)
    with once_inside("echelon_set_up", press_ctrl_c) as statuses, pytest.raises(KeyboardInterrupt):
        echelon.solve(matrix, x, solver=AMG)
    assert statuses == [75]
    with echelon.Solver(matrix, solver=AMG) as solver:
        doubled = 2 * matrix
        with (
            once_inside("echelon_update", press_ctrl_c) as statuses,
            pytest.raises(KeyboardInterrupt),
        ):
            solver.update(doubled)
        assert statuses == [75]
        solver.update(doubled)
        assert_close(solver.solve(doubled @ x), x)


def test_other_threads_run_during_a_solve():
    seen = []
    with echelon.Solver(line(50_000), solver={**SLOW, "max_iterations": 2000}) as solver:
        with (
            once_inside("echelon_solve", lambda: seen.append(list(statuses))) as statuses,
            ThreadPoolExecutor(1) as pool,  # off the main thread there is no callback
        ):
            error = pool.submit(solver.solve, np.ones(50_000)).exception()
        assert isinstance(error, echelon.NotConverged)
        assert (seen, statuses) == ([[]], [6])


def test_threads_may_share_a_solver_or_have_their_own():
    sides = list(uniform(12, 1600))
    with echelon.Solver(A, solver=AMG) as solver, ThreadPoolExecutor(4) as pool:
        expected = np.array([solver.solve(b) for b in sides])
        assert_same_bits(np.array([*pool.map(solver.solve, sides)]), expected)
        apart = pool.map(lambda b: echelon.Solver(A, solver=AMG).solve(b), sides)
        assert_same_bits(np.array([*apart]), expected)
