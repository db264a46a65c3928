"""What users of PETSc, hypre, AmgX, Julia, MATLAB and Octave bring, and what it leaves unsaid."""

import gzip
import shutil
import struct
import subprocess
import sys

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from matrix_files import assert_same, converted, random_matrix
from support import write_matrix

G = np.array([[4.0, -1, 0], [-2, 5, -1], [0, -3, 6]])
B = [2, 5, 12]
WIDE = np.array([[1.0, 0, 2], [0, 3, 4]])


def refused(echelon, file, *phrases, ranks=1):
    echelon("convert", file, "no.h5", ranks=ranks).fails(2, *phrases)


def solved(echelon, matrix, rhs, expected=(1, 2, 3), ranks=1):
    case = {"matrix": matrix, "operation": "solve", "rhs": rhs, "solver": {"rtol": 1e-12}}
    run = echelon.run(case, ranks=ranks).ok()
    assert np.allclose(run.result, expected, rtol=1e-9, atol=0)
    return run


def product(echelon, matrix, vector):
    return echelon.run({"matrix": matrix, "operation": "spmv", "vector": vector}).ok()


def write_petsc(file, matrix, kind=">f8", rhs=None):
    csr = scipy.sparse.csr_matrix(matrix)
    integers = [1211216, *csr.shape, csr.nnz, *np.diff(csr.indptr), *csr.indices]
    content = np.array(integers, ">i4").tobytes() + csr.data.astype(kind).tobytes()
    if rhs is not None:
        content += struct.pack(">2i", 1211214, len(rhs)) + np.array(rhs, kind).tobytes()
    file.write_bytes(content)


@pytest.mark.parametrize("sizes", ["datasets", "attributes"])
def test_julias_arrays(echelon, tmp_path, sizes):
    csc = scipy.sparse.csc_matrix(WIDE)
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f.update(colptr=csc.indptr + 1, rowval=csc.indices + 1, nzval=csc.data)
        (f if sizes == "datasets" else f.attrs).update(m=2, n=3)
    assert_same(converted(echelon, "a.h5", ranks=2), WIDE)


def test_names_in_a_case_tell_the_orientation(echelon, tmp_path):
    csc = scipy.sparse.csc_matrix(G)
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f.update(colptr=csc.indptr + 1, rowval=csc.indices + 1, nzval=csc.data)
    matrix = {"file": "a.h5", "pointers": "colptr", "indices": "rowval", "values": "nzval"}
    assert "a.h5: HDF5, CSC\n" in solved(echelon, matrix, B).stdout


def test_an_unlabelled_orientation_is_told_and_can_be_stated(echelon, tmp_path):
    write_matrix(tmp_path / "a.h5", G.T)
    assert "CSR (assumed: for CSC, add `format: csc`)" in product(echelon, "a.h5", "ones").stdout
    assert "assumed" not in solved(echelon, {"file": "a.h5", "format": "csc"}, B).stdout


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_lone_triangle(echelon, tmp_path, ranks):
    scipy.io.mmwrite(tmp_path / "a.mtx", scipy.sparse.coo_matrix(np.triu(G)))
    run = solved(echelon, "a.mtx", np.triu(G) @ [1, 2, 3], ranks=ranks)
    for output in (run.stdout, echelon("check", "case.yaml").ok().stdout):
        assert "a.mtx is upper triangular" in output
        assert "`symmetry: symmetric`" in output
    run = solved(echelon, {"file": "a.mtx", "symmetry": "symmetric"}, [2, 6, 16], ranks=ranks)
    assert "taken as one triangle of a symmetric matrix" in run.stdout
    assert "triangular" not in product(echelon, {"file": "a.mtx", "symmetry": "general"}, B).stdout


def test_a_stated_symmetry_is_checked(echelon, tmp_path):
    half = np.tril(random_matrix(40, 40, 300).toarray() * (1 + 2j), -1)
    whole = half + np.eye(40) + half.conj().T
    for stored in (np.tril(whole), np.triu(whole), whole):
        write_matrix(tmp_path / "a.h5", stored)
        assert_same(converted(echelon, "a.h5", "--symmetry", "hermitian", ranks=3), whole)
    for stored, phrase in ((G, "row 0, column 1"), (WIDE, "2 x 3")):
        write_matrix(tmp_path / "a.h5", stored)
        echelon("convert", "a.h5", "b.h5", "--symmetry", "symmetric", ranks=2).fails(2, phrase)


def test_sbaij_with_blocks(echelon, tmp_path):
    whole = np.ones((4, 4)) + 4 * np.eye(4)
    write_petsc(tmp_path / "a", whole * np.kron([[1, 1], [0, 1]], np.ones((2, 2))))
    assert "triangular in blocks of 2" in product(echelon, "a", "ones").stdout
    assert_same(converted(echelon, "a", "--symmetry", "symmetric", ranks=2), whole)


@pytest.mark.parametrize(
    "name, scalar, twin",
    [
        ("nh-complex-int32-float32", "complex64", "nh-complex-int32-float64"),
        ("spd-real-int32-float128", "float128", "spd-real-int32-float64"),
    ],
)
def test_petscs_own_files_with_other_scalars(echelon, data, name, scalar, twin):
    refused(echelon, data / "dumps" / name, f"scalar: {scalar}")
    expected = converted(echelon, data / "formats" / "petsc_binary" / twin)
    assert abs(expected).max() == 4
    assert_same(converted(echelon, data / "dumps" / name, "--scalar", scalar), expected)


NOISE = np.random.default_rng(3).normal(size=(6, 6))


@pytest.mark.parametrize("matrix", [G, 0.1 * G, NOISE, NOISE + 1j * NOISE.T, 1j * G])
def test_complex_single_precision_is_not_taken_for_double(echelon, tmp_path, matrix):
    write_petsc(tmp_path / "a", matrix, ">c8")
    refused(echelon, "a", "look like complex64")
    assert_same(converted(echelon, "a", "--scalar", "complex64"), matrix.astype("c8"))


@pytest.mark.parametrize("values", [[1, 1], [0.1, 1e-64], NOISE[0]])
def test_quadruple_precision_is_not_taken_for_complex(echelon, tmp_path, values):
    content = struct.pack(">2i", 1211214, len(values))
    for value in values:
        fraction, exponent = np.frexp(abs(value))
        head = int(value < 0) << 15 | int(exponent) + 16382
        content += (head << 112 | int((2 * fraction - 1) * 2**112)).to_bytes(16, "big")
    (tmp_path / "b").write_bytes(content)
    refused(echelon, "b", "look like float128")
    assert np.array_equal(converted(echelon, "b", "--scalar", "float128"), values)


def test_the_usual_scalars_are_taken_and_told(echelon, tmp_path):
    penalty = G + np.diag([1e30, 0, 0])
    matrices = [G * scale for scale in (1, 0.3, 1 / 3, 128, 4096, 1e-12, 2.1e11, 2.0**-30)]
    matrices += [NOISE, NOISE.astype("f4"), NOISE.round(2), (NOISE * 1e6).round(), penalty]
    steps = []
    for matrix in matrices:
        for kind, values in ((">f8", matrix), (">c16", matrix), (">c16", matrix * (1 + 1e-17j))):
            write_petsc(tmp_path / f"a{len(steps)}", values, kind)
            steps.append(({"name": f"s{len(steps)}", "matrix": f"a{len(steps)}"}, matrix))
    run = echelon.run({"operation": "spmv", "vector": "ones", "steps": [s for s, _ in steps]}).ok()
    for (_, matrix), report in zip(steps, run.report["steps"], strict=True):
        assert report["result_norm"] == pytest.approx(np.linalg.norm(matrix.sum(1, dtype=float)))
    assert run.stdout.count("float64 (assumed)") == len(matrices)
    assert run.stdout.count("complex128 (assumed)") == 2 * len(matrices)


def test_scalar_and_the_info_file(echelon, tmp_path):
    write_petsc(tmp_path / "a", G, ">c8", B)
    solved(echelon, {"file": "a", "scalar": "complex64"}, "a", ranks=2)
    assert product(echelon, np.eye(3), {"file": "a", "scalar": "complex64"}).result.tolist() == B
    echelon("info", "a", "--scalar", "float128").fails(2, "take 8 bytes each")
    write_petsc(tmp_path / "a", 2 * np.eye(2), ">c8")  # the very bytes of 2.0 in double precision
    (tmp_path / "a.info").write_text("#$$ A = PetscBinaryRead(fd,'complex',true);\n")
    refused(echelon, "a", ".info file speaks for complex64")
    write_matrix(tmp_path / "a.h5", G)
    echelon("info", "a.h5", "--scalar", "float32").fails(2, "leave `scalar` out")


@pytest.mark.parametrize("order", ["<", ">"])
def test_matlab_v5_with_mixed_storage(echelon, tmp_path, order):
    def element(kind, content):
        return struct.pack(f"{order}2I", kind, len(content)) + content + bytes(-len(content) % 8)

    def numbers(kind, letter, *values):
        return element(kind, struct.pack(f"{order}{len(values)}{letter}", *values))

    def array(flags, size, name, parts):
        head = numbers(6, "I", flags, 2) + numbers(5, "i", size, size) + element(1, name)
        return element(14, head + parts)

    def sparse(name, *imaginary):
        places = numbers(5, "i", 0, 1) + numbers(5, "i", 0, 1, 2)
        return array(0x805, 2, name, places + numbers(2, "B", 1, 2) + numbers(9, "d", *imaginary))

    fields = struct.pack(f"{order}Ii", 0x40005, 4) + element(1, b"K\0\0\0M\0\0\0")
    inner = array(2, 1, b"S", fields + sparse(b"", 300, 0.25) + sparse(b"", -7, 8))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + struct.pack(f"{order}2H", 0x100, 0x4D49)
    (tmp_path / "a.mat").write_bytes(header + inner + sparse(b"A", 0.5, -1.5))
    assert_same(scipy.io.loadmat(tmp_path / "a.mat")["A"], np.diag([1 + 0.5j, 2 - 1.5j]))
    for path, parts in {"A": [0.5j, -1.5j], "S/K": [300j, 0.25j], "S/M": [-7j, 8j]}.items():
        assert_same(converted(echelon, "a.mat", "--path", path), np.diag(np.add([1, 2], parts)))


BANNER = "%%MatrixMarket matrix coordinate real general\n"
ENTRIES = "3 3 7\n1 1 4\n1 2 -1\n2 1 -2\n2 2 5\n2 3 -1\n3 2 -3\n3 3 6\n"


@pytest.mark.parametrize(
    "text",
    [
        "%%AMGX rhs\n" + ENTRIES + "2\n5\n12\n",
        "%%NVAMG 1 1 sorted rhs solution\n" + ENTRIES + "3\n2\n5\n12\n3\n0\n0\n0\n",
        "%%AMGX base0 diagonal rhs\n3 3 4\n0 1 -1\n1 0 -2\n1 2 -1\n2 1 -3\n4\n5\n6\n2\n5\n12\n",
        "%%AMGX 3 3 diagonal rhs\n3 3 0\n4 -1 0 -2 5 -1 0 -3 6\n2 5 12\n",
    ],
)
def test_amgx(echelon, tmp_path, text):
    (tmp_path / "a.mtx").write_text(BANNER + text)
    assert "AmgX's right-hand side" in solved(echelon, "a.mtx", "a.mtx", ranks=2).stdout
    (tmp_path / "a.mtx").write_text(BANNER + text[:-3])
    refused(echelon, "a.mtx", "numbers after the entries")


def test_amgx_solution(echelon, tmp_path):
    (tmp_path / "a.mtx").write_text(BANNER + "%%AMGX solution\n" + ENTRIES + "1\n2\n3\n")
    assert product(echelon, "a.mtx", {"file": "a.mtx", "path": "solution"}).result.tolist() == B
    echelon.run({"matrix": G, "operation": "solve", "rhs": "a.mtx"}).fails(2, "list no `rhs`")


@pytest.mark.parametrize(
    "folder, ending, norm",
    [("hypre_text", "", 67.7578408746914), ("hypre_binary", ".bin", 68.15905112309002)],
)
def test_hypres_own_dumps(echelon, data, folder, ending, norm):
    matrix, rhs = (data / "dumps" / folder / f"IJ.out.{name}.00000{ending}" for name in "Ab")
    assert product(echelon, matrix, "pattern").step["result_norm"] == pytest.approx(norm, rel=1e-13)
    assert converted(echelon, rhs, ranks=3).tolist() == [1] * 1000


def test_a_binary_hypre_dump_without_its_last_part(echelon, data, tmp_path):
    for part in range(3):
        shutil.copy(data / f"dumps/hypre_binary/IJ.out.b.0000{part}.bin", tmp_path)
    refused(echelon, "IJ.out.b.00000.bin", "1000 rows promised", "750")


def test_hypre_text_in_parts(echelon, tmp_path):
    parts = {
        "A": [
            "1 1 1 1\n1 1 4\n1 2 -1\n",
            "2 1 2 1\n",
            "2 3 2 3\n2 2 5\n2 1 -2\n2 3 -1\n3 3 6\n3 2 -3\n",
        ],
        "b": ["1 2\n1 2\n2 5\n", "3 3\n3 12\n"],
    }
    for name, texts in parts.items():
        for k, text in enumerate(texts):
            (tmp_path / f"{name}.{k:05}.gz").write_bytes(gzip.compress(text.encode()))
    run = solved(echelon, "A.00000.gz", "b.00001.gz", ranks=2)
    assert "hypre IJ, gzip, text, 3 parts, counting from 1" in run.stdout
    shutil.copy(tmp_path / "b.00001.gz", tmp_path / "b.00002.gz")
    refused(echelon, "b.00000.gz", "the part b.00002.gz", "another run")
    (tmp_path / "A.00001.gz").unlink()
    refused(echelon, "A.00000.gz", "A.00001.gz is missing", ranks=2)
    (tmp_path / "A.00002.gz").unlink()
    refused(echelon, "A.00000.gz", "column 2", "keep all parts")
    for text, phrase in {
        "0 1\n0 2.5e+00\n": "2 rows promised",
        "0 0\n0 2.5e+0": "cut short",
        "0 1 0 1\n0 0 2.5e+00\n": "before its last row",
    }.items():
        (tmp_path / "renamed").write_text(text)
        refused(echelon, "renamed", phrase)


@pytest.mark.parametrize(
    "mark, name",
    [(b"Julia data file (HDF5), version 0.1.3", "JLD "), (b"HDF5-based Julia Data Format", "JLD2")],
)
def test_julias_files_are_named(echelon, tmp_path, mark, name):
    with h5py.File(tmp_path / "a", "w", userblock_size=512) as f:
        f["A"] = np.array((3, 3), [("m", "i8"), ("n", "i8")])
        f["b"] = G.T  # as Julia stores G
    with open(tmp_path / "a", "r+b") as file:
        file.write(mark)
    echelon("info", "a").fails(2, name, "julia -e")
    assert np.array_equal(converted(echelon, "a", "--path", "b"), G)


def test_octaves_files_are_named(echelon, tmp_path):
    with h5py.File(tmp_path / "hdf5", "w") as f:
        f.update({"A/value/cidx": [0, 1], "A/value/ridx": [0], "A/value/data": [4.0]})
        f["A"].attrs["OCTAVE_NEW_FORMAT"] = 1
    (tmp_path / "binary").write_bytes(b"Octave-1-L\0\1\0\0\0A")
    (tmp_path / "text").write_text("# name: A\n# type: sparse matrix\n# nnz: 1\n1 1 4\n")
    for file in ("hdf5", "binary", "text"):
        echelon("info", file).fails(2, "Octave's", "save -v7")


@pytest.mark.parametrize("base", [0, 1, None])
def test_the_line_that_converts_bare_columns_works(echelon, tmp_path, base):
    coo = scipy.sparse.coo_matrix(G)
    table = G if base is None else np.c_[coo.row + base, coo.col + base, coo.data]
    np.savetxt(tmp_path / "FILE", table, "%g", ", " if base else " ")
    error = echelon("info", "FILE").fails(2, "rows" if base is None else "triplets").stderr
    line = error.split("convert it with: python3")[1].splitlines()[0]
    subprocess.run(sys.executable + line, shell=True, cwd=tmp_path, check=True)
    assert_same(converted(echelon, "A.npz"), G)
