#pragma once

#include "comm/communicator.hpp"
#include "options/settings/case.hpp"

namespace echelon {

// Refuses now what the steps after the first would refuse of their files, hours later. A small file
// is read whole. A large one must be of a known format and, if it is HDF5, hold what the step
// names. Collective.
void check_later_files(const Communicator& comm, const Case& settings);

}  // namespace echelon
