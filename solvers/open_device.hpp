#pragma once

#include <memory>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/settings/backend_options.hpp"

namespace echelon {

// The same kind of back end on every rank. The communicator must outlive it. Collective.
std::unique_ptr<Device> open_device(const Communicator& comm, const BackendOptions& options,
                                    Log& log);

}  // namespace echelon
