#pragma once

#include "app/run/output/progress.hpp"
#include "app/run/restart/checkpoints.hpp"
#include "app/run/stopping/interruptions.hpp"
#include "base/log.hpp"
#include "engine/settings/context.hpp"
#include "options/settings/case.hpp"
#include "solvers/backend/device.hpp"

namespace echelon {

// What all the work of one run shares.
struct RunContext {
  const Communicator& comm;
  const Case& settings;
  Device& device;
  Log& log;
  ProgressDisplay& progress;
  Interruptions& interruptions;
  Checkpoints* checkpoints;  // null if they are off

  EngineContext for_engine() const {
    return {comm, settings, device, log, [&display = progress](double done) {
              if (display.advance(done)) display.show("factorising");
            }};
  }
};

}  // namespace echelon
