# Everything that a build for CPUs needs, without root. See docs/building.md.
name: echelon
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - fortran-compiler
  - libgomp
  - cmake>=3.23
  - ninja
  - pkg-config
  - openmpi>=5
  - hdf5=*=mpi_openmpi_*
  - eigen>=3.4
  - yaml-cpp
  - libhwy
  - fmt
  - cli11
  - nlohmann_json
  - xxhash
  - zlib
  - suitesparse
  - metis
  - ptscotch>=7
  - libarchive
  - liblzf
  - liburing
  - libaio
