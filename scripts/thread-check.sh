#!/usr/bin/env bash
# Builds the program with ThreadSanitizer in build-threads/, and runs every kind of solve on several
# threads. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

install_packages build test sanitize
cd "$root"
cmake --preset threads --log-level=NOTICE
cmake --build --preset threads --parallel "$(build_jobs)"
allow_local_mpirun
# Archer tells the sanitizer about the barriers of Clang's OpenMP.
OMP_TOOL_LIBRARIES=$(clang++-22 -print-file-name=libarcher.so)
export OMP_TOOL_LIBRARIES
export TSAN_OPTIONS="ignore_noninstrumented_modules=1 halt_on_error=1"
TSAN_OPTIONS+=" external_symbolizer_path=/usr/bin/addr2line"
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1
ECHELON_BINARY=$root/build-threads/bin/echelon /usr/bin/python3 -B -m pytest -q -p no:cacheprovider \
  tests/end_to_end/test_thread_bits.py "$@"
