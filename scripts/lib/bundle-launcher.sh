#!/bin/sh
# Starts the bundle's program of this name, with the bundle's own Open MPI wherever it now lies.
root=$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)
export OPAL_PREFIX="$root" OPAL_BINDIR="$root/libexec" OPAL_LIBDIR="$root/lib"
export OPAL_PKGLIBDIR="$root/lib/openmpi" OPAL_PKGDATADIR="$root/share/openmpi"
export OPAL_SYSCONFDIR="$root/etc"
export PMIX_MCA_mca_base_component_path="$root/lib/pmix" HWLOC_PLUGINS_PATH="$root/lib/hwloc"
# shellcheck source=scripts/lib/gpu/wheels.sh
. "$root/lib/gpu/wheels.sh"
offer_wheels
exec "$root/libexec/$(basename "$(readlink -f "$0")")" "$@"
