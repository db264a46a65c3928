"""Vectors as people, spreadsheets and scripts write them, and text that is compressed."""

import bz2
import gzip
import lzma
import subprocess

import numpy as np
import pytest
from matrix_files import assert_same, converted

G = [[4, -1, 0], [-2, 5, -1], [0, -3, 6]]
B = [2, 5, 12]
TWO = [[2, 0.5], [5, 1.5], [12, -3]]
OCTAVE = "# Created by Octave 8.4.0\n# name: b\n# type: "


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Loads,\n,\ndead,wind\n2.0,0.5\n5.0,1.5\n12.0,-3.0\n", TWO),
        ("2024 survey\nof 3 loads\n\ndead wind\n---- ----\n2 .5\n5 1.5\n12 -3\n", TWO),
        ("Load case 3\n2\n5\n12\n", B),
        ('"load, dead",wind\n2,0.5\n5,1.5\n12,-3\n', TWO),
        (",,\n,dead,wind\n,2.0,0.5\n,,\n,5.0,1.5\n,12.0,-3.0\n", TWO),
        ("\t2\t\t\t0.5\n\t5\t\t1.5\t\t\t\n\t12\t-3\n", TWO),
        ("dead;wind\n2;0,5\n5;1,5\n12;-3\n", TWO),
        ("2,0\t0,5\n5,0\t1,5\n12,0\t-3,0\n", TWO),
        ("dead,wind,remarks\n2,0.5,checked\n5,1.5,\n12,-3,3 bolts\n", TWO),
        ("2\tsee note 4\t0.5\n5\tok\t1.5\n12\t\t-3\n", TWO),
        ("2 0.5;\n5 1.5;\n12 -3;\n", TWO),
        ("荷重\n2\n5\n12\n", B),
        (",0\n0,2.0\n1,5.0\n2,12.0\n", B),
        (",dead,wind\n0,2,0.5\n1,5,1.5\n2,12,-3\n", TWO),
        ('"x"\n"1" 2\n"2" 5\n"3" 12\n', B),
        ("node\tload\n1\t2\n2\t5\n3\t12\n", B),
        (OCTAVE + "matrix\n# rows: 3\n# columns: 1\n 2\n 5\n 12\n", B),
        ("Vec Object: 1 MPI process\n  type: seq\n2.\n5.\n12.\n", B),
    ],
)
def test_tables_that_are_read(echelon, tmp_path, text, expected):
    (tmp_path / "b.txt").write_text(text, encoding="utf-8")
    assert converted(echelon, "b.txt").tolist() == expected


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("0 2.0\n1 5.0\n2 12.0\n", "row numbers"),
        ("1.0e+00,2.0\n2.0e+00,5.0\n3.0e+00,12.0\n", "row numbers"),
        ("101 2.0\n102 5.0\n103 12.0\n", "row numbers"),
        ("3 2.0\n1 5.0\n4 12.0\n2 0.5\n", "row numbers"),
        ("node,load\n3,2.0\n17,5.0\n", "row numbers"),
        ("Loads\n1 2.0\n2 5.0\n3 12.0\n", "row numbers"),
        ("1 1 2\n2 1 5\n3 1 12\n", "row numbers"),
        (
            OCTAVE + "sparse matrix\n# nnz: 2\n# rows: 3\n# columns: 1\n1 1 2\n3 1 12\n",
            "`sparse matrix`",
        ),
        (OCTAVE + "double_range\n# base, limit, increment\n1 9 2\n", "octave --eval"),
        (OCTAVE + "scalar\n2\n\n# name: c\n# type: scalar\n5\n", "several variables"),
        ("2\t\n\t5\n12\t\n", "line 2: a cell is empty"),
        ("2\n\t5\n12\n", "line 2: a cell is empty"),
        ("2\t\t7\n5\t6\t\n", "line 2: a cell is empty"),
        ("2.0,\n,5.0\n12.0,\n", "line 2: a cell is empty"),
        ("dead\twind\n2\t\n5\t\n", "line 2: a cell is empty below"),
        ("dead;wind\n2;\n5;1\n", "a cell is empty"),
        ("load\nabout 2.0\n5\n12\n", "line 2: found `about`"),
        ("load\nn/a\n5\n12\n", "line 2: found `n/a`"),
        ("load\n$2\n5\n12\n", "line 2: found `$2`"),
        ("load\n2 kN\n5 kN\n", "line 2: found `kN`"),
        ("2.0,unknown\n5.0,1.5\n", "a cell is empty"),
        ("2\n(5)\n12\n", "line 2: found `(5)`"),
        ("load, in kN\n2,5\n5,25\n", "ambiguous"),
        ("2,000;1\n5,000;7\n", "ambiguous"),
        ("2,5;1.5\n5,5;7.5\n", "ambiguous"),
        (",5\n,25\n", "ambiguous"),
    ],
)
def test_tables_that_are_refused(echelon, tmp_path, text, phrase):
    (tmp_path / "b.txt").write_text(text)
    echelon("convert", "b.txt", "b.h5").fails(2, "b.txt: ", phrase)


def test_a_path_chooses_columns(echelon, tmp_path):
    (tmp_path / "b.txt").write_text("0 2.0\n1 5.0\n2 12.0\n")
    case = {"matrix": G, "operation": "solve", "rhs": "b.txt"}
    echelon.run(case).fails(2, "row numbers", "path: 2}")
    run = echelon.run(case | {"rhs": {"file": "b.txt", "path": 2}}, ranks=2).ok()
    assert np.allclose(run.result, [1, 2, 3], rtol=1e-8, atol=0)
    assert "b.txt: plain text, 1 column\n" in run.stdout
    assert converted(echelon, "b.txt", "--path", "1-2").tolist() == [[0, 2], [1, 5], [2, 12]]
    echelon("convert", "b.txt", "b.h5", "--path", "3").fails(2, "no columns `3`")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_longer_than_any_buffer(echelon, tmp_path, encoding):
    values = np.arange(60_000) / 8
    text = "\ufeffforce\r\n" + "".join(f"\u2212{value}\u00a0# \U0001f600\r\n" for value in values)
    (tmp_path / "b.txt").write_bytes(text.encode(encoding))
    assert np.array_equal(converted(echelon, "b.txt"), -values)
    (tmp_path / "b.txt").write_bytes("\ufeff1\n25".encode(encoding)[:-1])
    echelon("convert", "b.txt", "b.h5").fails(2, "line 2")


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd}


@pytest.mark.parametrize("name", PACKERS)
def test_compressed_text(echelon, tmp_path, name):
    pack, file = PACKERS[name], tmp_path / "a"
    values = np.random.default_rng(1).normal(size=20_000)
    text = "".join(f"{value:.17g}\n" for value in values).encode()
    # Parallel compressors write one stream after another.
    file.write_bytes(pack(text[:1001]) + pack(text[1001:]))
    assert np.array_equal(converted(echelon, "a"), values)
    packed = pack(text)
    for broken in (
        packed[:-3],
        packed[: len(packed) // 2],
        packed[:-7] + b"\xaa" * 4 + packed[-3:],
    ):
        file.write_bytes(broken)
        assert "copy or download it again" in echelon("convert", "a", "a.h5").fails(2).stderr
    file.write_bytes(pack(b"%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 3\n"))
    assert_same(converted(echelon, "a", ranks=2), [[0, 3], [3, 0]])
    run = echelon.run({"matrix": "a", "operation": "spmv", "vector": "ones"}).ok()
    assert f"a: Matrix Market, {name}, one triangle of a symmetric matrix\n" in run.stdout
