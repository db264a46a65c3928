#include "solvers/cuda/nccl_start.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "solvers/cuda/runtime.hpp"

namespace echelon::gpu {
namespace {

// For each step of the start, unless `cuda.timeout` is less, or over ten times as much.
constexpr std::chrono::seconds usual_start_limit{60};
// How long a rank that knows of a failure waits for the others to come out of NCCL.
constexpr std::chrono::seconds longest_patience{10};
constexpr std::chrono::milliseconds time_between_meetings{50};

std::string host_as_nccl_names_it() {
  if (const char* given = std::getenv("NCCL_HOSTID")) return given;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return name.data() + boot;
}

std::string bus_of_current_card() {
  int card = 0;
  check(cudaGetDevice(&card), "cudaGetDevice");
  std::array<char, 32> bus{};
  check(cudaDeviceGetPCIBusId(bus.data(), bus.size() - 1, card), "cudaDeviceGetPCIBusId");
  return bus.data();
}

class NcclStart {
 public:
  NcclStart(const Communicator& ranks, NcclCommunicator& nccl, Watchdog& watchdog,
            std::chrono::seconds timeout)
      : ranks_(ranks),
        nccl_(nccl),
        watchdog_(watchdog),
        limit_(std::min(timeout, std::max(usual_start_limit, timeout / 10))),
        patience_(std::min(timeout, longest_patience)) {}

  void run() {
    try {
      connect();
      try_transfers();
    } catch (const Error& error) {
      guard_.emplace(watchdog_, patience_, error.what());
      nccl_.abort();
      throw;
    }
  }

 private:
  void connect() {
    NcclApi::UniqueId id{};
    ranks_.agree([&] {
      stream_ = make_stream(Urgency::normal);
      words_ = allocate_on_device(2 * sizeof(std::int64_t));
      check(cudaMemsetAsync(words_.get(), 0, sizeof(std::int64_t), stream_.get()),
            "cudaMemsetAsync");
      if (ranks_.is_root()) id = nccl_.make_id();
    });
    ranks_.broadcast(id);
    take_step([&] { nccl_.join(id, ranks_.size(), ranks_.rank()); });
  }

  // NCCL connects on first use, so only a sum and a message show whether it can.
  void try_transfers() {
    auto* const words = static_cast<std::int64_t*>(words_.get());
    const int size = ranks_.size();
    const Message out{(ranks_.rank() + 1) % size, words, sizeof *words};
    const Message in{(ranks_.rank() + size - 1) % size, words + 1, sizeof *words};
    take_step([&] { nccl_.sum(words, words + 1, 1, stream_.get()); });
    if (size > 1) take_step([&] { nccl_.exchange({&out, 1}, {&in, 1}, stream_.get()); });
  }

  // The ranks meet over MPI now and then, so that none waits in NCCL for one that has failed.
  void take_step(const std::function<void()>& begin) {
    const auto deadline = Watchdog::Clock::now() + limit_;
    agree_on([&] {
      // Longer, so that a rank that knows the cause speaks first.
      const Watchdog::Guard blocked(watchdog_, limit_ + patience_);
      begin();
    });
    bool done = false;
    do {
      agree_on([&] {
        done = ends_within(time_between_meetings);
        if (!done && Watchdog::Clock::now() > deadline) throw nccl_timeout(limit_);
      });
    } while (!ranks_.all(done));
  }

  bool ends_within(std::chrono::milliseconds time) {
    const auto end = Watchdog::Clock::now() + time;
    while (!nccl_.is_ready() || !stream_is_idle()) {
      if (Watchdog::Clock::now() > end) return false;
      std::this_thread::yield();
    }
    return true;
  }

  void agree_on(const std::function<void()>& work) {
    ranks_.agree([&] {
      try {
        work();
      } catch (const Error& error) {
        const Error mine = error.at(fmt::format("rank {}", ranks_.rank()));
        guard_.emplace(watchdog_, patience_, mine.what());
        throw Error(mine);
      }
    });
  }

  bool stream_is_idle() const {
    const cudaError_t status = cudaStreamQuery(stream_.get());
    if (status != cudaErrorNotReady) check(status, "a trial of NCCL");
    forget_last_error();
    return status == cudaSuccess;
  }

  const Communicator& ranks_;
  NcclCommunicator& nccl_;
  Watchdog& watchdog_;
  std::chrono::seconds limit_;
  std::chrono::seconds patience_;
  std::optional<Watchdog::Guard> guard_;  // from a failure on, until the memory below is freed
  Stream stream_;                         // its own, so that a failed trial holds up nothing else
  DeviceMemory words_;
};

}  // namespace

bool nccl_sees_a_card_twice(const Communicator& ranks) {
  std::array<std::size_t, 2> mine{};
  ranks.agree([&] {
    const std::hash<std::string> hash;
    mine = {hash(host_as_nccl_names_it()), hash(bus_of_current_card())};
  });
  auto all = ranks.all_gather(mine);
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) != all.end();
}

void start_nccl(const Communicator& ranks, NcclCommunicator& nccl, Watchdog& watchdog,
                std::chrono::seconds timeout) {
  NcclStart(ranks, nccl, watchdog, timeout).run();
}

}  // namespace echelon::gpu
