#%Module1.0
# For Environment Modules and Lmod. It finds the installation from its own place,
# PREFIX/share/echelon/modulefiles/echelon/VERSION, also through a symbolic link.
module-whatis "Echelon: a reproducible sparse solver for clusters"

# Load here the compiler, MPI and HDF5 that Echelon was built with, such as:
#   module load gcc openmpi hdf5

set prefix [file normalize $ModulesCurrentModulefile/../../../../..]
prepend-path PATH $prefix/bin
prepend-path LD_LIBRARY_PATH $prefix/lib
prepend-path CMAKE_PREFIX_PATH $prefix
prepend-path PKG_CONFIG_PATH $prefix/lib/pkgconfig
setenv ECHELON_ROOT $prefix
