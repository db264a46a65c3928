#include <exception>

#include "solvers/cuda/transports.hpp"
#include "solvers/cuda/watchdog.hpp"

namespace echelon::gpu {
namespace {

// Sums run on the main stream and halos on the side stream. Events keep the two apart in time, as
// one communicator requires.
class NcclTransport final : public Transport {
 public:
  NcclTransport(Queue& queue, std::unique_ptr<const NcclApi> nccl, const Communicator& ranks)
      : ranks_(ranks), queue_(queue), nccl_(std::move(nccl)), watchdog_(ranks, queue.timeout()) {}

  // An orderly end is collective, so a rank that is failing, perhaps alone, must not try it.
  ~NcclTransport() override {
    if (comm_ == nullptr) return;
    const bool failing = std::uncaught_exceptions() > 0 || !all_connected_ || ranks_.is_broken();
    if (!failing) queue_.settle();
    queue_.set_watch(nullptr);
    const Watchdog::Guard guard(watchdog_);
    if (failing || (nccl_->finalize != nullptr && nccl_->finalize(comm_) != NcclApi::success)) {
      nccl_->abort(comm_);
    } else {
      nccl_->destroy(comm_);
    }
  }

  // Collective.
  void connect(const Communicator& ranks) {
    NcclApi::UniqueId id{};
    ranks.agree([&] {
      if (ranks.is_root()) must("ncclGetUniqueId", nccl_->get_unique_id(&id));
    });
    ranks.broadcast(id);
    ranks.agree([&] {
      const Watchdog::Guard guard(watchdog_);
      ncclComm* made = nullptr;
      must("ncclCommInitRank", nccl_->init_rank(&made, ranks.size(), id, ranks.rank()));
      comm_ = made;
    });
    ranks.agree([&] { start_trial(ranks.rank(), ranks.size()); });
    queue_.set_watch([this] { return async_problem(); });
    queue_.wait_for(queue_.main());
    all_connected_ = true;
  }

  void sum(const std::int64_t* mine, std::int64_t* total, std::size_t count) override {
    const ProfilerRange range("sum");
    const Watchdog::Guard guard(watchdog_);
    require("ncclAllReduce", nccl_->all_reduce(mine, total, count, NcclApi::int64_type,
                                               NcclApi::sum_operation, comm_, queue_.main()));
  }

  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    const ProfilerRange range("halo");
    const Watchdog::Guard guard(watchdog_);
    order_streams(queue_.main(), queue_.side(), packed_);
    require("ncclGroupStart", nccl_->group_start());
    NcclApi::Result posted = NcclApi::success;
    const auto post = [&](auto* function, const Message& m) {
      if (posted != NcclApi::success) return;
      posted = function(m.data, m.bytes, NcclApi::byte_type, m.peer, comm_, queue_.side());
    };
    for (const Message& message : receives) post(nccl_->receive, message);
    for (const Message& message : sends) post(nccl_->send, message);
    const NcclApi::Result ended = nccl_->group_end();
    require("ncclSend or ncclRecv", posted);
    require("ncclGroupEnd", ended);
  }

  void wait_for_receives() override { order_streams(queue_.side(), queue_.main(), arrived_); }
  // A group's sends end with its receives.
  void wait_for_sends() override {}

 private:
  // Throws, so that the ranks can still agree on MPI.
  void must(const char* call, NcclApi::Result result) const {
    if (result == NcclApi::success) return;
    throw Error(ExitCode::machine, nccl_->explain(call, result, comm_));
  }

  // NCCL connects on first use, so only a sum and a message show whether it can.
  void start_trial(int rank, int ranks) {
    const Watchdog::Guard guard(watchdog_);
    auto* const words = static_cast<std::int64_t*>(trial_words_.get());
    check(cudaMemsetAsync(words, 0, 2 * sizeof *words, queue_.main()), "cudaMemsetAsync");
    must("ncclAllReduce", nccl_->all_reduce(words, words + 1, 1, NcclApi::int64_type,
                                            NcclApi::sum_operation, comm_, queue_.main()));
    if (ranks == 1) return;
    must("ncclGroupStart", nccl_->group_start());
    const NcclApi::Result received = nccl_->receive(
        words + 1, 1, NcclApi::int64_type, (rank + ranks - 1) % ranks, comm_, queue_.main());
    const NcclApi::Result sent =
        nccl_->send(words, 1, NcclApi::int64_type, (rank + 1) % ranks, comm_, queue_.main());
    const NcclApi::Result ended = nccl_->group_end();
    must("ncclRecv", received);
    must("ncclSend", sent);
    must("ncclGroupEnd", ended);
  }

  void require(const char* call, NcclApi::Result result) const {
    if (result != NcclApi::success) queue_.fail(nccl_->explain(call, result, comm_));
  }

  std::string async_problem() const {
    NcclApi::Result state = NcclApi::success;
    const NcclApi::Result asked = nccl_->get_async_error(comm_, &state);
    if (asked != NcclApi::success) return nccl_->explain("ncclCommGetAsyncError", asked, comm_);
    return state == NcclApi::success ? "" : nccl_->explain("a transfer over NCCL", state, comm_);
  }

  const Communicator& ranks_;
  Queue& queue_;
  std::unique_ptr<const NcclApi> nccl_;
  Watchdog watchdog_;
  DeviceMemory trial_words_ = allocate_on_device(2 * sizeof(std::int64_t));
  Event packed_ = make_event();
  Event arrived_ = make_event();
  ncclComm* comm_ = nullptr;
  bool all_connected_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm, Queue& queue,
                                               std::unique_ptr<const NcclApi> nccl) {
  std::unique_ptr<NcclTransport> transport;
  comm.agree([&] { transport = std::make_unique<NcclTransport>(queue, std::move(nccl), comm); });
  transport->connect(comm);
  return transport;
}

}  // namespace echelon::gpu
