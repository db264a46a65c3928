#include "engine/report/measure.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace echelon {

double Stopwatch::lap(const Communicator& comm) {
  const double slowest = comm.max(elapsed());
  *this = {};
  return slowest;
}

double Stopwatch::lap(const Communicator& comm, PhaseLoad& load) {
  const double seconds = elapsed();
  const double busy = std::max(seconds - (Waiting::seconds() - waited_before_), 0.0);
  std::array most{seconds, busy};
  comm.combine(Combine::max, most);
  load.most_busy += most[1];
  load.mean_busy += std::min(comm.sum(busy) / comm.size(), most[1]);
  *this = {};
  return most[0];
}

std::optional<GpuWork> GpuMeter::busiest() const {
  const std::optional<GpuWork> now = device_.gpu_work();
  if (!now || !before_) return std::nullopt;
  const GpuWork own = *now - *before_;
  return GpuWork{device_.comm().max(own.launches), device_.comm().max(own.collectives)};
}

// Not getrusage, whose figure includes the peak of the process that started this one.
std::vector<std::int64_t> peak_memory_bytes(const Communicator& comm) {
  std::ifstream status("/proc/self/status");
  std::int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return comm.all_gather(kibibytes * 1024);
}

}  // namespace echelon
