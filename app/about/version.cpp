#include "app/about/version.hpp"

#include <fmt/core.h>

#include "comm/mpi_facts.hpp"
#include "commit.hpp"

namespace echelon {

std::string version() { return ECHELON_VERSION; }

std::string build_description() {
  return fmt::format("echelon {}\ncommit {}\nbuilt with {}, {}", version(), ECHELON_COMMIT,
                     mpi_library_name(), ECHELON_LIBRARIES);
}

}  // namespace echelon
