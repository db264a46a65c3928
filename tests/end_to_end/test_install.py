"""The installed tree and the packages, used from another folder after they were moved."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
from installed import BUILD, output_of
from support import MPIEXEC, ROOT, pattern


def check_library(prefix, folder):
    """Whether a program builds and runs with it, and whether it names the checkout."""
    library, pc = prefix / "lib" / "libechelon.so", prefix / "lib" / "pkgconfig"
    script = 'eval cc "$1" -o poisson "$(PKG_CONFIG_PATH=$0 pkg-config --cflags --libs echelon)"'
    shutil.copy(prefix / "share" / "doc" / "echelon" / "examples" / "c" / "poisson.c", folder)
    output_of(folder, "sh", "-c", script, pc, "poisson.c")
    middle = re.search(r"u\(0.5\) = (.*)", output_of(folder, "./poisson"))[1]
    assert float(middle) == pytest.approx(0.25, abs=1e-9)
    config = prefix / "lib" / "cmake" / "Echelon" / "EchelonConfig.cmake"
    texts = [output_of(folder, "readelf", "-d", library), config.read_text()]
    for text in [*texts, (pc / "echelon.pc").read_text()]:
        assert str(BUILD) not in text and str(ROOT) not in text
    assert (prefix / "include" / "echelon" / "fortran" / "echelon.f90").is_file()


def check_tree(prefix, folder):
    program, share = prefix / "bin" / "echelon", prefix / "share" / "echelon"
    case = share / "examples" / "quickstart.yaml"
    output_of(folder, MPIEXEC, "-n", "2", program, "run", case, "--set", "matrix.size=10")
    with h5py.File(folder / "quickstart.result.h5") as file:
        np.testing.assert_allclose(file["result"], pattern(1000), rtol=1e-5)
    assert str(BUILD) not in output_of(folder, "readelf", "-d", program)
    assert (share / "slurm" / "cpu.sbatch").is_file() and (share / "case.schema.json").is_file()
    assert (prefix / "share" / "bash-completion" / "completions" / "echelon").is_file()
    check_library(prefix, folder)
    if (BUILD / "lib" / "libechelon_cuda.so").exists():
        cuda = json.loads(output_of(folder, program, "doctor", "--json"))["cuda"]
        assert cuda["path"] == str(prefix / "lib" / "echelon" / "libechelon_cuda.so")


def test_an_installed_tree_can_be_moved(moved, tmp_path):
    check_tree(moved, tmp_path)


def test_the_module_file_finds_the_tree_through_a_link(moved, tmp_path):
    (module,) = (moved / "share" / "echelon" / "modulefiles" / "echelon").iterdir()
    (tmp_path / "echelon").mkdir()
    (tmp_path / "echelon" / module.name).symlink_to(module)
    script = """eval "$(MODULEPATH=$PWD modulecmd sh load echelon)"; command -v echelon
        pkg-config --exists echelon && echo "${CMAKE_PREFIX_PATH%%:*}:${LD_LIBRARY_PATH%%:*}"
        """
    assert output_of(tmp_path, "sh", "-c", script) == f"{moved}/bin/echelon\n{moved}:{moved}/lib\n"


def test_the_tutorial_runs_as_written(moved, tmp_path):
    """All of it but the Slurm job, whose script has tests of its own."""
    text = (ROOT / "docs" / "tutorial.md").read_text().split("## Submit")[0]
    script = "set -e; PATH=$0/bin:/usr/bin:$PATH\n"
    for language, code in re.findall(r"```(python|yaml|sh)\n(.*?)```", text, re.S):
        if language != "sh":
            (tmp_path / code.splitlines()[0].removeprefix("# ")).write_text(code)
        else:
            script += code
    printed = output_of(tmp_path, "bash", "-c", script, moved)
    assert float(re.search(r"SciPy's residual: (\S+)", printed)[1]) <= 1e-10
    assert "the same" in (tmp_path / "plate.html").read_text()


def pack(folder, generator):
    output_of(folder, "cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", ".")


def test_the_tar_file_runs(tmp_path):
    pack(tmp_path, "TGZ")
    (archive,) = tmp_path.glob("echelon-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    (prefix,) = (tmp_path / "unpacked").iterdir()
    check_tree(prefix, tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this needs Debian's tools")
def test_the_deb_runs_and_names_what_it_needs(tmp_path):
    pack(tmp_path, "DEB")
    (package,) = tmp_path.glob("echelon_*.deb")
    needs = output_of(tmp_path, "dpkg-deb", "--field", package, "Depends")
    assert "openmpi-bin" in needs and "libhdf5-openmpi" in needs and "cuda" not in needs
    assert "libgomp1" in needs
    output_of(tmp_path, "dpkg-deb", "--extract", package, "root")
    check_tree(tmp_path / "root" / "usr", tmp_path)
