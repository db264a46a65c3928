#!/usr/bin/env bash
# Builds with MPICH in build-mpich/, runs the unit tests, and holds a solve on two ranks to the bits
# that the ordinary build gives with Open MPI. Arguments go to CTest.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

folder=$root/build-mpich

# Debian points these at the package of the highest priority, which must remain Open MPI's.
system_choices() {
  local program
  for program in mpicc mpicxx mpirun mpiexec h5pcc; do
    readlink -f "$(command -v "$program")" || true
  done
}

# solve LAUNCHER BUILD_FOLDER LIBRARY NAME: leaves its result in the folder of that name.
solve() {
  local output=$folder/$4
  rm -rf "$output"
  "$1" -n 2 "$2/bin/echelon" run "$root/inputs/quickstart.yaml" --set backend=cpu \
    --set matrix.size=32 --output-dir "$output" | tee "$output.log"
  if ! grep -q "^transport .*$3" "$output.log" || ! grep -q " on 2 ranks" "$output.log"; then
    echo "error: $2/bin/echelon did not run on two ranks of $3" >&2
    exit 1
  fi
}

install_packages build test
before=$(system_choices)
install_packages mpich
if [[ $(system_choices) != "$before" ]]; then
  echo "error: installing MPICH changed the system's MPI or HDF5" >&2
  echo "  change it back with: update-alternatives --config mpi (and mpirun, and h5pcc)" >&2
  exit 1
fi

configure
build echelon

# Debian's PT-Scotch is linked to Open MPI. Optimisation changes no bit, and takes long.
cmake -S "$root" -B "$folder" -G Ninja --log-level=NOTICE \
  -DMPI_EXECUTABLE_SUFFIX=.mpich -DHDF5_C_COMPILER_EXECUTABLE="$(command -v h5pcc.mpich)" \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 \
  -DECHELON_BUILD_TESTS=ON -DECHELON_CUDA=OFF -DECHELON_PTSCOTCH=OFF
cmake --build "$folder" --parallel "$(build_jobs)" --target echelon unit_tests yield_when_idle
if ldd "$folder/bin/echelon" | grep 'libmpi\.so\|openmpi'; then
  echo "error: the build for MPICH links Open MPI too" >&2
  exit 1
fi

allow_local_mpirun
solve mpirun "$build_dir" "Open MPI" with-open-mpi
export UCX_TLS=self,sm LD_PRELOAD=$folder/lib/libyield_when_idle.so
solve mpiexec.mpich "$folder" MPICH with-mpich
"$folder/bin/echelon" compare "$folder"/with-{open-mpi,mpich}/quickstart.result.h5

ctest --test-dir "$folder" --output-on-failure --no-tests=error --label-regex unit "$@"
echo "ok: with MPICH the unit tests pass, and the solve has Open MPI's bits"
