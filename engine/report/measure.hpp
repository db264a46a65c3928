#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/waiting.hpp"
#include "solvers/backend/device.hpp"

namespace echelon {

// How a phase's work fell on the ranks. A rank is busy while it neither communicates nor waits.
struct PhaseLoad {
  double most_busy = 0;  // seconds
  double mean_busy = 0;
  std::int64_t bytes = 0;  // that all ranks handled, at the least

  double imbalance() const { return mean_busy > 0 ? most_busy / mean_busy : 1; }
};

class Stopwatch {
 public:
  // On this rank, since the start or the last lap.
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  // The slowest rank's time, after which the watch starts again. Collective.
  double lap(const Communicator& comm);
  // The same, and adds the ranks' busy times to `load`.
  double lap(const Communicator& comm, PhaseLoad& load);

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  double waited_before_ = Waiting::seconds();
};

// Counts what a device is given from now on.
class GpuMeter {
 public:
  explicit GpuMeter(const Device& device) : device_(device), before_(device.gpu_work()) {}
  // The most of any rank, or nothing on CPUs. Collective.
  std::optional<GpuWork> busiest() const;

 private:
  const Device& device_;
  std::optional<GpuWork> before_;
};

// The most resident memory that each rank has held, or 0 where the system does not say. Collective.
std::vector<std::int64_t> peak_memory_bytes(const Communicator& comm);

}  // namespace echelon
