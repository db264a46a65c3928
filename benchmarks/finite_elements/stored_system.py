"""A system in the cache. Each of its files is made when it is first needed."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse as sp
from assembly import assemble
from catalogue import PROBLEMS
from no_tuning import read_system, without


class StoredSystem:
    def __init__(self, cache: Path, name: str, size: int = 1) -> None:
        """`size` multiplies the catalogue's unknowns, as nearly as a mesh allows."""
        self.cache, self.name, self.size = cache, name, size
        self.problem = PROBLEMS[name]
        self.folder = cache / f"size{size}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file = self.folder / f"{name}.h5"
        if not self.file.exists():
            assemble(name, size ** (1 / self.problem.dimensions), self.file)
        self.b = self.array("b")
        self.null_vector = self.array("nullspace")
        self.fields = self.array("field")

    def array(self, name: str) -> Any:
        with h5py.File(self.file) as stored:
            return stored[name][...] if name in stored else None

    @cached_property
    def a(self) -> Any:
        return read_system(self.file).a

    def derived(self, suffix: str, write: Callable[[Path], object]) -> Path:
        file = self.folder / f"{self.name}.{suffix}"
        if not file.exists():
            unfinished = self.folder / f"unfinished.{file.name}"
            write(unfinished)
            unfinished.rename(file)
        return file

    def weights(self, answer: Any) -> Any:
        """For each unknown, the reciprocal of the largest entry of its field."""
        fields = np.zeros(len(answer), int) if self.fields is None else self.fields
        largest = np.array([abs(answer[fields == field]).max() for field in np.unique(fields)])
        return 1 / largest[fields]

    def error(self, x: Any, answer: Any) -> float:
        """The largest of any field, leaving out the null space."""
        return float(abs(self.weights(answer) * without(self.null_vector, x - answer)).max())

    def shuffled_order(self) -> Any:
        """The old row of each new one. A node's unknowns stay together, and the fields mix."""
        rows = np.arange(len(self.b))
        in_first = len(rows) if self.fields is None else np.count_nonzero(self.fields == 0)
        nodes = np.where(rows < in_first, rows // self.problem.node_size, rows)
        return np.argsort(np.random.default_rng(1).permutation(len(rows))[nodes], kind="stable")

    def shuffled_file(self) -> Path:
        def write(file: Path) -> None:
            order = self.shuffled_order()
            a = sp.csr_matrix(self.a[order][:, order]).sorted_indices()
            with h5py.File(file, "w") as out:
                out["indptr"], out["indices"], out["data"] = a.indptr, a.indices, a.data
                out["b"] = self.b[order]
                out.attrs["shape"], out.attrs["format"] = a.shape, "csr"

        return self.derived("shuffled.h5", write)
