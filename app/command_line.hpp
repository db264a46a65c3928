#pragma once

#include <functional>

#include "base/log.hpp"
#include "comm/communicator.hpp"

namespace echelon {

struct Command {
  // Collective. It fails by throwing.
  std::function<void(const Communicator&, Log&)> run;
  bool quiet = false;
  bool is_done = false;  // it needed no MPI, which a build machine may be unable to start
};

// Called before MPI starts. A bad command line gives a command that throws the error, so that it
// is printed once.
Command parse_command_line(int argc, const char* const* argv);

}  // namespace echelon
