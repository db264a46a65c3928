#include "solvers/cuda/watchdog.hpp"

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/error.hpp"

namespace echelon::gpu {

Watchdog::Watchdog(const Communicator& comm, std::chrono::seconds timeout) : timeout_(timeout) {
  if (comm.role() == Role::guest) return;
  thread_ =
      std::jthread([this, rank = comm.rank()](const std::stop_token& stop) { watch(stop, rank); });
}

// Only the main thread may call MPI, so this one cannot use MPI_Abort.
void Watchdog::watch(const std::stop_token& stop, int rank) const {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any pause;
  while (Clock::now() <= deadline_.load()) {
    if (pause.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
      return;
  }
  print_error(machine_error(
      "rank {}: NCCL has waited {} s for other ranks\n  run with NCCL_DEBUG=WARN, check "
      "NCCL_SOCKET_IFNAME, or use `cuda: {{collectives: mpi}}`",
      rank, timeout_.count()));
  std::_Exit(static_cast<int>(ExitCode::machine));
}

}  // namespace echelon::gpu
