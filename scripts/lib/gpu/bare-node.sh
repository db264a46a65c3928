#!/usr/bin/env bash
# Runs a command as on a node without MPI, HDF5, fmt or a network. They are covered up in namespaces
# of its own, so nothing else sees a change.
#
# usage: bare-node.sh [--cover PATH]... [--no-loopback] COMMAND [ARGUMENT]...
set -euo pipefail
if [[ $1 != --inside ]]; then exec unshare -Urmn "$BASH" "$0" --inside "$@"; fi
shift

shopt -s nullglob
covered=()
for parent in /usr/{lib,include}/*-linux-gnu /usr/{bin,include,share} /etc; do
  covered+=("$parent"/{mpi*,*openmpi*,ompi*,libmpi*,*pmix*,libopen-*,libmca_*,orte*}
    "$parent"/{*hdf5*,libhwloc*,hwloc*,fmt/,libfmt*})
done
while [[ $1 == --cover ]]; do
  covered+=("$2")
  shift 2
done
if [[ $1 == --no-loopback ]]; then shift; else PATH=$PATH:/sbin:/usr/sbin ip link set lo up; fi

# Links are followed first, since some lead through the folders.
mapfile -t covered < <(realpath -qe -- "${covered[@]}" | sort -ru)
for path in "${covered[@]}"; do
  if [[ -d $path ]]; then mount -t tmpfs none "$path"; else mount --bind /dev/null "$path"; fi
done
exec "$@"
