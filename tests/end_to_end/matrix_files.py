"""Reading what Echelon writes with h5py and SciPy alone, and writing Binsparse without it."""

import json

import h5py
import numpy as np
import scipy.sparse


def load(file):
    """A sparse matrix, or a dense array, from a Binsparse file."""
    with h5py.File(file) as f:
        about = json.loads(f.attrs["binsparse"])["binsparse"]
        assert about["version"] == "0.1.0"  # the reference reader takes no shorter form
        values = f["values"][...]
        if about["data_types"]["values"] == "complex[float64]":
            values = values.view(complex)
        assert about["number_of_stored_values"] == len(values)
        if about["format"] in ("DVEC", "DMATR"):
            return values.reshape(about["shape"])
        assert about["format"] == "CSR"
        for name in ("pointers_to_1", "indices_1"):
            assert about["data_types"][name] == f[name].dtype.name
        arrays = values, f["indices_1"][...], f["pointers_to_1"][...]
    matrix = scipy.sparse.csr_matrix(arrays, shape=about["shape"])
    matrix.check_format()
    assert matrix.has_canonical_format
    return matrix


def write_binsparse(file, arrays, value_type="float64", **descriptor):
    with h5py.File(file, "w") as f:
        f.update(arrays)
        about = {"version": "0.1", "data_types": {"values": value_type}, **descriptor}
        f.attrs["binsparse"] = json.dumps({"binsparse": about})


def converted(echelon, file, *arguments, ranks=1):
    echelon("convert", file, "out.h5", *arguments, ranks=ranks).ok()
    return load(echelon.folder / "out.h5")


def assert_same(found, expected):
    found, expected = scipy.sparse.csr_matrix(found), scipy.sparse.csr_matrix(expected)
    assert found.shape == expected.shape
    assert (found != expected).nnz == 0


def random_matrix(rows, columns, entries, seed=1):
    random = np.random.default_rng(seed)
    places = random.integers(rows, size=entries), random.integers(columns, size=entries)
    return scipy.sparse.csr_matrix((random.normal(size=entries), places), shape=(rows, columns))
