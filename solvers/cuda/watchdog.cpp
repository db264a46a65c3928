#include "solvers/cuda/watchdog.hpp"

#include <condition_variable>
#include <cstdlib>

#include "base/error.hpp"

namespace echelon::gpu {

Error nccl_timeout(std::chrono::seconds waited) {
  return machine_error(
      "NCCL has waited {} s for other ranks\n  run with NCCL_DEBUG=WARN, check NCCL_SOCKET_IFNAME, "
      "raise `cuda.timeout`, or use `cuda: {{collectives: mpi}}`",
      waited.count());
}

Watchdog::Watchdog(const Communicator& comm) {
  if (comm.role() == Role::guest) return;
  thread_ =
      std::jthread([this, rank = comm.rank()](const std::stop_token& stop) { watch(stop, rank); });
}

void Watchdog::set(Alarm alarm) {
  const std::lock_guard lock(mutex_);
  alarm_ = std::move(alarm);
}

// Only the main thread may call MPI, so this one cannot use MPI_Abort.
void Watchdog::watch(const std::stop_token& stop, int rank) {
  constexpr std::chrono::milliseconds nap{200};
  std::unique_lock lock(mutex_);
  std::condition_variable_any pause;
  while (Clock::now() <= alarm_.deadline) {
    if (pause.wait_for(lock, stop, nap, [&] { return stop.stop_requested(); })) return;
  }
  print_error(alarm_.cause.empty() ? nccl_timeout(alarm_.limit).at(fmt::format("rank {}", rank))
                                   : Error(ExitCode::machine, alarm_.cause));
  std::_Exit(static_cast<int>(ExitCode::machine));
}

}  // namespace echelon::gpu
