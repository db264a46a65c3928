"""What the ranks of a solver do together in Python: agree on arguments, and free lost solvers."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._errors import Cancelled, MachineError
from ._library import mpi_library_version

# How to free each solver that this rank has lost, by its name and number of ranks. Ranks collect
# garbage at different times, so the collective part waits until all are known to have lost it.
_abandoned: dict[tuple[str, int], Callable[[], None]] = {}


class Ranks:
    """This process alone, or a duplicate of an mpi4py communicator. Making one is collective."""

    def __init__(self, comm: Any) -> None:
        self.comm = None if comm is None else _checked(comm).Dup()
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        if self.comm is not None:
            self._name: str = self.comm.bcast(uuid.uuid4().hex)
            self._free_abandoned()

    def gather(self, value: Any) -> list[Any]:
        """Collective."""
        return [value] if self.comm is None else list(self.comm.allgather(value))

    @contextmanager
    def together(self) -> Iterator[None]:
        """Collective. If the block raises on one rank, it raises on all."""
        try:
            yield
        except BaseException as error:
            kinds = {ValueError: ValueError, MemoryError: MachineError}
            kind = next((kinds[k] for k in kinds if isinstance(error, k)), Cancelled)
            self.gather((kind, str(error) or type(error).__name__))
            raise
        for rank, failure in enumerate(self.gather(None)):
            if failure:
                kind, message = failure
                raise kind(f"rank {rank}: {message}")

    def require_same(self, values: dict[str, Any]) -> None:
        """Collective. The keys say what the values are."""
        first, *others = self.gather(values)
        for rank, other in enumerate(others, start=1):
            for what in first:
                if other.get(what) != first[what]:
                    raise ValueError(
                        f"the ranks differ in {what}: "
                        f"{first[what]} on rank 0, and {other.get(what)} on rank {rank}"
                    )

    def free(self) -> None:
        """Collective."""
        if self.comm is not None and not _mpi().Is_finalized():
            self.comm.Free()

    def require_mpi(self) -> None:
        if self.comm is not None and _mpi().Is_finalized():
            raise ValueError("MPI has been finalised")

    def abandon(self, free: Callable[[], None]) -> None:
        """Calls `free`, which is collective, once that cannot block."""
        if self.comm is None:
            free()
        else:
            _abandoned[self._name, self.size] = free

    def _free_abandoned(self) -> None:
        # They are taken out, so that another thread does not offer them too.
        mine = {key: free for key in list(_abandoned) if (free := _abandoned.pop(key, None))}
        lost_on = Counter(key for keys in self.gather(list(mine)) for key in keys)
        for key, free in sorted(mine.items()):
            if lost_on[key] == key[1]:
                free()
            else:
                _abandoned[key] = free


def _mpi() -> Any:
    # Importing this initialises MPI, so it waits for a caller who has done so.
    from mpi4py import MPI

    return MPI


def _checked(comm: Any) -> Any:
    if not hasattr(comm, "py2f"):
        raise ValueError(f"comm must be None or an mpi4py communicator, not {type(comm).__name__}")
    mpi = _mpi()
    theirs, ours = (
        " ".join(version.strip("\0").split())
        for version in (mpi.Get_library_version(), mpi_library_version())
    )
    if theirs != ours:
        raise MachineError(
            "mpi4py and Echelon use different MPI libraries\n"
            f"  mpi4py:  {theirs[:70]}\n"
            f"  Echelon: {ours[:70]}\n"
            "  build mpi4py with Echelon's: "
            "pip install --force-reinstall --no-cache-dir --no-binary mpi4py mpi4py"
        )
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise ValueError("MPI has not been initialised, or has been finalised")
    if not isinstance(comm, mpi.Comm) or comm == mpi.COMM_NULL or comm.Is_inter():
        raise ValueError("comm must be an intracommunicator that has this process")
    return comm
