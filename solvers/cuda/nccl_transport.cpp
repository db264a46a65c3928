#include <exception>

#include "solvers/cuda/nccl_start.hpp"
#include "solvers/cuda/transports.hpp"

namespace echelon::gpu {
namespace {

constexpr std::chrono::milliseconds time_between_listening{100};
// For NCCL's kernels to quit, once they are told to.
constexpr std::chrono::seconds longest_drain{10};

// Sums run on the main stream and halos on the side stream. Events keep the two apart in time, as
// one communicator requires.
class NcclTransport final : public Transport {
 public:
  NcclTransport(Queue& queue, std::unique_ptr<NcclCommunicator> nccl, const Communicator& ranks)
      : ranks_(ranks), queue_(queue), nccl_(std::move(nccl)), watchdog_(ranks) {}

  // An orderly end is collective, so a rank that is failing, perhaps alone, must not try it.
  ~NcclTransport() override {
    if (!connected_) return;
    const bool failing = std::uncaught_exceptions() > 0 || ranks_.is_broken() || !queue_.settle();
    queue_.set_watch(nullptr);
    if (!failing && failure_.empty() && end_in_order()) return;
    const Watchdog::Guard guard(watchdog_, queue_.timeout(), failure_);
    nccl_->abort();
  }

  // Collective.
  void connect() {
    start_nccl(ranks_, *nccl_, watchdog_, queue_.timeout());
    connected_ = true;
    queue_.set_watch([this](const Error* failure) { return watch(failure); });
  }

  void sum(const std::int64_t* mine, std::int64_t* total, std::size_t count) override {
    const ProfilerRange range("sum");
    put_on_stream([&] { nccl_->sum(mine, total, count, queue_.main()); });
  }

  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    const ProfilerRange range("halo");
    order_streams(queue_.main(), queue_.side(), packed_);
    put_on_stream([&] { nccl_->exchange(sends, receives, queue_.side()); });
  }

  void wait_for_receives() override { order_streams(queue_.side(), queue_.main(), arrived_); }
  // A group's sends end with its receives.
  void wait_for_sends() override {}

 private:
  // Makes the call, and waits until NCCL has done its part on the host.
  template <class Call>
  void complete(Call call) {
    {
      const Watchdog::Guard guard(watchdog_, queue_.timeout());
      call();
    }
    const auto deadline = Watchdog::Clock::now() + queue_.timeout();
    while (!nccl_->is_ready()) {
      listen();
      if (Watchdog::Clock::now() > deadline) throw nccl_timeout(queue_.timeout());
      std::this_thread::yield();
    }
  }

  template <class Call>
  void put_on_stream(Call call) {
    give_up_if_fails([&] { complete(call); });
    if (!failure_.empty()) queue_.fail(failure_);
  }

  bool end_in_order() noexcept {
    try {
      complete([&] { nccl_->finalize(); });
      const Watchdog::Guard guard(watchdog_, queue_.timeout());
      nccl_->destroy();
      return true;
    } catch (...) {
      return false;
    }
  }

  std::string watch(const Error* failure) {
    give_up_if_fails([&] {
      if (failure != nullptr) throw Error(*failure);
      nccl_->is_ready();
      listen();
    });
    if (!failure_.empty() && outlives_failure()) drain();
    return failure_;
  }

  // A host's failure ends the job, so only a guest has to hear of another rank's.
  void listen() {
    if (ranks_.role() == Role::host || ranks_.size() == 1) return;
    const auto now = Watchdog::Clock::now();
    if (std::uncaught_exceptions() > 0) {
      // This rank is about to tell the others of its own failure, and listening would lose that.
      // They may never match its transfers.
      if (!failing_since_) failing_since_ = now;
      if (!ranks_.is_broken() && now < *failing_since_ + longest_drain) return;
      throw machine_error("NCCL was stopped after another failure");
    }
    failing_since_.reset();
    if (!ranks_.is_broken() && now < next_listening_) return;
    next_listening_ = now + time_between_listening;
    int finalised = 0;
    MPI_Finalized(&finalised);
    if (finalised == 0) ranks_.listen();
  }

  // Whether Queue::fail throws. Memory is then freed, which would wait for NCCL's kernels for ever.
  bool outlives_failure() const { return ranks_.role() == Role::guest || ranks_.size() == 1; }

  template <class Work>
  void give_up_if_fails(Work work) {
    if (!failure_.empty()) return;
    try {
      work();
    } catch (const Error& error) {
      failure_ = error.what();
      if (outlives_failure()) nccl_->begin_abort();
    }
  }

  void drain() {
    if (std::exchange(drained_, true)) return;
    const auto deadline = Watchdog::Clock::now() + longest_drain;
    for (cudaStream_t stream : {queue_.side(), queue_.main()}) {
      while (cudaStreamQuery(stream) == cudaErrorNotReady && Watchdog::Clock::now() < deadline) {
        std::this_thread::yield();
      }
    }
    forget_last_error();
  }

  const Communicator& ranks_;
  Queue& queue_;
  std::unique_ptr<NcclCommunicator> nccl_;
  Watchdog watchdog_;
  Event packed_ = make_event();
  Event arrived_ = make_event();
  bool connected_ = false;
  Watchdog::Clock::time_point next_listening_;
  std::optional<Watchdog::Clock::time_point> failing_since_;
  std::string failure_;  // after which NCCL is called no more
  bool drained_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm, Queue& queue,
                                               std::unique_ptr<NcclCommunicator> nccl) {
  std::unique_ptr<NcclTransport> transport;
  comm.agree([&] { transport = std::make_unique<NcclTransport>(queue, std::move(nccl), comm); });
  transport->connect();
  return transport;
}

}  // namespace echelon::gpu
