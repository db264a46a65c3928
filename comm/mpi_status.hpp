#pragma once

#include <mpi.h>

#include <array>

#include "base/error.hpp"

namespace echelon {

// Echelon's communicators return their errors, so every call on one goes through this.
inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw machine_error("MPI failed: {}\n  check the network, and the other ranks", text.data());
}

}  // namespace echelon
