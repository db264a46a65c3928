#pragma once

#include <filesystem>
#include <functional>

#include "base/log.hpp"
#include "comm/communicator.hpp"

namespace echelon {

struct DoctorArguments {
  bool json = false;
  bool env = false;
  std::filesystem::path directory = ".";  // where writes are tried
};

// Does the part that must come before MPI starts, and returns the rest, which is collective. What
// it finds wrong is its answer, and no failure.
std::function<void(const Communicator&, Log&)> prepare_doctor(const DoctorArguments& arguments);

}  // namespace echelon
