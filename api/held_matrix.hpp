#pragma once

#include "api/arrays/caller_matrix.hpp"
#include "api/arrays/caller_vectors.hpp"
#include "api/progress.hpp"
#include "engine/placement/guidance.hpp"
#include "engine/report/step_report.hpp"
#include "options/library_options.hpp"
#include "solvers/sparse/shared_matrix.hpp"

namespace echelon {

// What a handle has apart from its matrix.
struct Surroundings {
  Communicator& comm;
  LibraryOptions options;
  Log log{Log::Level::silent};
  CallerMemory memory{options.engine.backend.cuda};
  CallerProgress progress{comm};
  std::unique_ptr<Device> device;  // from the first set-up on
  bool passed_over_gpus = false;   // which the next matrix may have a use for
  std::optional<AnyVectors> null_vectors;
  Attached attached;

  StepReport report;  // of the last operation, or else of the last set-up or update
  std::vector<std::string> set_up_notices;
};

// A caller's matrix, and the engine that is set up for it. An engine that has been dropped is made
// again when it is next needed. All members are collective.
class HeldMatrix {
 public:
  virtual ~HeldMatrix() = default;

  virtual void set_up() = 0;
  virtual void drop_engine() = 0;
  virtual void update(const CallerMatrix& given, bool keep_preconditioner) = 0;
  // After the tolerances or the limit in the options have changed.
  virtual void renew_stopping() = 0;

  // A solve that falls short is no exception: see the report. `guess` may be null.
  virtual void run(const CallerVectors& input, const CallerVectors* guess,
                   const CallerVectors& output) = 0;
  virtual void precondition(const CallerVectors& input, const CallerVectors& output) = 0;
};

// `flags` are echelon_set_up_flags. The surroundings must outlive it. Collective.
std::unique_ptr<HeldMatrix> hold_matrix(Surroundings& surroundings, const CallerMatrix& given,
                                        int columns, int flags);
// Collective.
SharedMatrix copy_matrix(const Communicator& comm, const CallerMatrix& given);

}  // namespace echelon
