#pragma once

#include "options/settings/case.hpp"
#include "solvers/open_device.hpp"

namespace echelon {

// The work of each step, from the case and from its files' headers or sizes. It refuses no input:
// that is left to the step. Collective.
std::vector<MatrixPasses> forecast_steps(const Communicator& comm, const Case& settings);

}  // namespace echelon
