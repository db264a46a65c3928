#pragma once

#include "base/log.hpp"
#include "engine/settings/computation.hpp"
#include "solvers/backend/device.hpp"

namespace echelon {

// What a client lends the engine. All of it must outlive whatever is made with it.
struct EngineContext {
  const Communicator& comm;
  const EngineOptions& options;
  Device& device;
  Log& log;
  // Hears the part of a direct factorisation that this rank has done. It may be empty.
  std::function<void(double)> show_factoring;
};

// How a set-up will be used. Only `columns` binds: the rest guides its choices.
struct Usage {
  int columns = 1;
  std::int64_t repeats = 1;
  bool expects_updates = false;
};

}  // namespace echelon
