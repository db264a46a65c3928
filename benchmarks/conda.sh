# shellcheck shell=bash
# Takes the peers' libraries from conda-forge. Source it after scripts/lib/setup.sh.

# find_conda_library VARIABLE PACKAGE FILE: exports the library's path, unless the variable is set.
find_conda_library() {
  local variable=$1 package=$2 prefix=${build_dir:?}/$2 installer
  if [[ -n ${!variable:-} ]]; then return; fi
  installer=$(command -v micromamba || command -v mamba || command -v conda || true)
  if [[ ! -d $prefix && -n $installer && $(uname -m) == x86_64 ]]; then
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$package"
  fi
  if [[ -e $prefix/lib/$3 ]]; then
    export "$variable=$prefix/lib/$3"
  else
    echo "note: $package is missing; set $variable, or install micromamba" >&2
  fi
}
