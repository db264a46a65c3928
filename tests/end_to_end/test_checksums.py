"""The checksums of the HDF5 files that Echelon writes, and the reports' `matrix_hash`."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from matrix_files import assert_same, converted, random_matrix
from support import write_csr, write_matrix, write_vectors

NAME = "echelon_checksum"
STORED = Path(__file__).parents[1] / "io" / "version_1" / "with_checksums"
MATRIX = random_matrix(300, 200, 1500)
VECTORS = np.random.default_rng(3).normal(size=(300, 2))
DAMAGED = ("does not match its checksum", "on purpose", NAME)


def written(echelon, write, content, ranks=1):
    write(echelon.folder / "source.h5", content)
    echelon("convert", "source.h5", "a.h5", ranks=ranks).ok()
    return echelon.folder / "a.h5"


def checksum(file, holder="/"):
    with h5py.File(file) as f:
        return f[holder].attrs[NAME]


def flip_a_bit(file, dataset):
    """Changes the last number's lowest bit, as a disk would: past the HDF5 library."""
    with h5py.File(file) as f:
        place = f[dataset].id.get_offset() + f[dataset].nbytes - f[dataset].dtype.itemsize
    content = bytearray(file.read_bytes())
    content[place] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("write", "content"),
    [(write_matrix, MATRIX), (write_matrix, MATRIX * 1j), (write_vectors, VECTORS * 1j)],
)
def test_one_bit_is_noticed_on_any_rank_count(echelon, write, content):
    file = written(echelon, write, content, ranks=3)
    assert_same(converted(echelon, file), content)
    assert checksum(file) == checksum(echelon.folder / "out.h5")
    flip_a_bit(file, "values")
    echelon("convert", file, "out.h5", ranks=2).fails(2, "a.h5: ", *DAMAGED)


@pytest.mark.parametrize(
    ("dataset", "numbers"), [("indices_1", [0, 2, 3]), ("pointers_to_1", [0, 1, 3, 3, 3])]
)
def test_a_changed_pattern_is_noticed(echelon, dataset, numbers):
    file = written(echelon, write_matrix, [[1, 2, 0, 0], [0, 0, 0, 3], [0] * 4, [0] * 4])
    with h5py.File(file, "r+") as f:
        f[dataset][...] = numbers
    echelon("info", file).fails(2, *DAMAGED)


@pytest.mark.parametrize(("old", "new"), [(b'"CSR"', b'"CSC"'), (b"[2, 2]", b"[2, 3]")])
def test_a_changed_descriptor_is_noticed(echelon, old, new):
    file = written(echelon, write_matrix, [[1, 2], [3, 4]])
    file.write_bytes(file.read_bytes().replace(old, new))
    echelon("info", file).fails(2, *DAMAGED)


def test_the_advice_for_an_edited_file_works(echelon):
    path = written(echelon, write_vectors, [1.0, 2.0])
    with h5py.File(path, "r+") as file:
        file["values"][0] = 7
    message = echelon("convert", path, "out.h5").fails(2, *DAMAGED).stderr
    assert f'`del file["/"].attrs["{NAME}"]`' in message
    with h5py.File(path, "r+") as file:
        del file["/"].attrs[NAME]
    assert converted(echelon, path).tolist() == [7, 2]


@pytest.mark.parametrize("precision", ["double", "single"])
def test_each_dataset_of_a_result_is_verified(echelon, tmp_path, precision):
    product = {"matrix": {"generate": "poisson2d", "size": 9}, "operation": "spmv"}
    steps = [{**product, "name": "first", "vector": "ones"}, {**product, "vector": "previous"}]
    good = echelon.run({"precision": precision, "steps": steps}, ranks=2).ok().result_file
    echelon("compare", good, good).ok()
    for dataset in ("/steps/first/result", "/result"):
        flip_a_bit(shutil.copy(good, tmp_path / "a.h5"), dataset)
        echelon("compare", good, "a.h5", "--rtol", 1).fails(2, f"a.h5: {dataset} ", *DAMAGED)
    echelon.run({**product, "vector": "a.h5"}).fails(2, *DAMAGED)


def test_a_matrix_keeps_its_checksum_in_another_file(echelon, tmp_path):
    file = written(echelon, write_matrix, MATRIX)
    with h5py.File(file) as source, h5py.File(tmp_path / "model.h5", "w") as model:
        source.copy("/", model, "K")
    assert_same(converted(echelon, "model.h5"), MATRIX)
    flip_a_bit(tmp_path / "model.h5", "K/values")
    echelon("info", "model.h5").fails(2, "/K ", *DAMAGED)


def test_stored_zeros_of_either_sign_pass(echelon, tmp_path):
    write_csr(tmp_path / "source.h5", [0, 2, 2], [0, 1], [-0.0, 0.0])
    echelon("convert", "source.h5", "a.h5").ok()
    assert np.signbit(converted(echelon, "a.h5", ranks=2).data).tolist() == [True, False]


def test_stored_checksums_stay_valid(echelon):
    """The files are long enough for several blocks of rows, whose size is part of the checksum."""
    assert all(checksum(STORED / name) for name in ("matrix.h5", "vector.h5"))
    assert checksum(STORED / "result.h5", "result")
    diagonal = np.arange(1.0, 301)
    assert_same(converted(echelon, STORED / "matrix.h5", ranks=2), np.diag(diagonal))
    assert np.array_equal(converted(echelon, STORED / "vector.h5"), diagonal)
    assert np.array_equal(converted(echelon, STORED / "result.h5"), diagonal**2)


def test_the_matrix_hash_depends_on_the_matrix_alone(echelon, tmp_path):
    def hash_of(matrix, vector="ones", ranks=1):
        case = {"matrix": matrix, "operation": "spmv", "vector": vector}
        return echelon.run(case, ranks=ranks).ok().step["matrix_hash"]

    file = written(echelon, write_matrix, MATRIX)
    scipy.io.mmwrite(tmp_path / "a.mtx", MATRIX.tocsc(), precision=17)
    complex_vector = write_vectors(tmp_path / "x.h5", np.full(200, 1j))
    assert hash_of("a.mtx", ranks=3) == hash_of(file, complex_vector) == checksum(file)
    other = MATRIX.copy()
    other.data[700] = np.nextafter(other.data[700], 9)
    assert hash_of(write_matrix(tmp_path / "other.h5", other)) != checksum(file)
