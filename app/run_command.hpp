#pragma once

#include <chrono>
#include <variant>

#include "base/log.hpp"
#include "comm/communicator.hpp"
#include "io/case/case_file.hpp"

namespace echelon {

// Every rank reads the case before MPI starts, and holds any error until the ranks can agree on it.
struct LoadedCase {
  CaseRequest request;
  std::variant<Case, Error> content;
  std::chrono::steady_clock::time_point launch = std::chrono::steady_clock::now();
};

// It also applies the `ucx` keys.
LoadedCase load_case(const CaseRequest& request);
// Throws the held error on every rank. Collective.
const Case& agreed_case(const Communicator& comm, const LoadedCase& loaded);

// Writes the report whether or not the run succeeds. Collective, and fails by throwing on every
// rank.
void run_command(const Communicator& comm, const LoadedCase& loaded, Log& log);

}  // namespace echelon
