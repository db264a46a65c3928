"""An echelon_solver, with its statuses as exceptions and its callbacks.

Python runs a signal's handler in the next Python code, which during a call is a callback, and
ctypes drops what a callback raises. So neither callback is a plain function, which could be
interrupted before its first line: one is a generator that resumes inside `try`, and the other
runs no Python at all.
"""

import ctypes
import json
import threading
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ._errors import Cancelled, Error, MachineError, NotConverged, NumericalError, ValidationError
from ._library import WARNING, CProgress, Status, library

EXCEPTIONS: dict[int, type[Exception]] = {
    Status.BAD_INPUT: ValueError,
    Status.NUMERICAL: NumericalError,
    Status.MISMATCH: ValidationError,
    Status.MACHINE: MachineError,
    Status.CANCELLED: Cancelled,
}


class Progress(NamedTuple):
    """How far a solve is, in the column that is furthest behind. Both are None in a set-up."""

    iteration: int | None
    relative_residual: float | None


_SETTING_UP = Progress(None, None)
ProgressCallback = Callable[[Progress], object]


class _Level(ctypes.c_int32):
    """ctypes makes a new one for each message, so it can be the message's key."""

    __hash__ = object.__hash__


# Both leave out the last parameter, `user`.
_PROGRESS = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(CProgress))
_LOG = ctypes.CFUNCTYPE(None, _Level, ctypes.c_char_p)


class Handle:
    def __init__(self) -> None:
        self._pointer = ctypes.c_void_p()
        self._messages: dict[_Level, bytes] = {}
        self._log = _LOG(self._messages.__setitem__)

    def create(self, comm: Any, options: str) -> None:
        """Collective."""
        arguments = options.encode(errors="replace"), ctypes.byref(self._pointer)
        if comm is None:
            _check(library.echelon_create_serial(*arguments))
        else:
            _check(library.echelon_create_fortran(comm.py2f(), *arguments))
        _check(library.echelon_set_log(self._pointer, self._log, None))

    def destroy(self) -> None:
        """Collective."""
        pointer, self._pointer = self._pointer, ctypes.c_void_p()
        library.echelon_destroy(pointer)

    def call(
        self,
        function: Callable[..., int],
        *arguments: Any,
        progress: ProgressCallback | None = None,
        iterate: NDArray[Any] | None = None,
    ) -> None:
        """Collective. `iterate` is the array that a solve writes."""
        raised: list[BaseException] = []
        watcher = _watch(progress, raised)
        next(watcher)
        # Signals reach only the main thread, and the others need not wait for the GIL.
        wanted = progress is not None or threading.current_thread() is threading.main_thread()
        callback = _PROGRESS(watcher.send) if wanted else None
        try:
            library.echelon_set_progress(self._pointer, callback, None)
            status = function(self._pointer, *arguments)
        finally:
            library.echelon_set_progress(self._pointer, None, None)
            watcher.close()
        if raised:
            raise raised.pop(0)
        if status == Status.NOT_CONVERGED and iterate is not None:
            raise NotConverged(_message(), iterate, self.report())
        _check(status)

    def report(self) -> dict[str, Any]:
        text = ctypes.c_char_p()
        _check(library.echelon_get_report(self._pointer, ctypes.byref(text)))
        return dict(json.loads(text.value or b"{}"))

    def take_warnings(self) -> list[str]:
        messages = list(self._messages.items())
        self._messages.clear()
        return [text.decode(errors="replace") for level, text in messages if level.value == WARNING]


def _watch(
    progress: ProgressCallback | None, raised: list[BaseException]
) -> Generator[bool, Any, None]:
    """Is sent each echelon_progress, and yields whether to cancel."""
    while True:
        try:
            state = yield bool(raised)
            while True:
                if progress is not None and not raised:
                    iteration, residual = state[0].iteration, state[0].relative_residual
                    try:
                        progress(Progress(iteration, residual) if iteration >= 0 else _SETTING_UP)
                    except GeneratorExit as error:  # which is not the one of close()
                        raised.append(error)
                state = yield bool(raised)
        except GeneratorExit:
            return
        except BaseException as error:
            raised.append(error)


def _message() -> str:
    return str(library.echelon_message().decode(errors="replace"))


def _check(status: int) -> None:
    if status != Status.OK:
        raise EXCEPTIONS.get(status, Error)(_message())
