#include "solvers/cuda/nccl_communicator.hpp"

#include <utility>

namespace echelon::gpu {
namespace {

bool is_nccl_error(NcclApi::Result result) {
  return result != NcclApi::success && result != NcclApi::in_progress;
}

}  // namespace

void NcclCommunicator::accept(const char* call, NcclApi::Result result) {
  if (is_nccl_error(result)) throw Error(ExitCode::machine, api_.explain(call, result, comm_));
  pending_call_ = call;
}

NcclApi::UniqueId NcclCommunicator::make_id() {
  NcclApi::UniqueId id{};
  accept("ncclGetUniqueId", api_.get_unique_id(&id));
  return id;
}

// NCCL's thread may still use the handle's address after the call, so that is the member's.
void NcclCommunicator::join(const NcclApi::UniqueId& id, int ranks, int rank) {
  NcclApi::Config non_blocking;
  const NcclApi::Result result = api_.init_rank_config != nullptr
                                     ? api_.init_rank_config(&comm_, ranks, id, rank, &non_blocking)
                                     : api_.init_rank(&comm_, ranks, id, rank);
  if (is_nccl_error(result)) comm_ = nullptr;  // some versions have freed it
  accept("ncclCommInitRank", result);
}

void NcclCommunicator::sum(const std::int64_t* mine, std::int64_t* total, std::size_t count,
                           cudaStream_t stream) {
  accept("ncclAllReduce", api_.all_reduce(mine, total, count, NcclApi::int64_type,
                                          NcclApi::sum_operation, comm_, stream));
}

void NcclCommunicator::exchange(std::span<const Message> sends, std::span<const Message> receives,
                                cudaStream_t stream) {
  accept("ncclGroupStart", api_.group_start());
  NcclApi::Result posted = NcclApi::success;
  const auto post = [&](auto* function, const Message& m) {
    if (is_nccl_error(posted)) return;
    posted = function(m.data, m.bytes, NcclApi::byte_type, m.peer, comm_, stream);
  };
  for (const Message& message : receives) post(api_.receive, message);
  for (const Message& message : sends) post(api_.send, message);
  const NcclApi::Result ended = api_.group_end();
  accept("ncclSend or ncclRecv", posted);
  accept("ncclGroupEnd", ended);
}

void NcclCommunicator::finalize() {
  if (api_.finalize != nullptr) accept("ncclCommFinalize", api_.finalize(comm_));
}

bool NcclCommunicator::is_ready() {
  const char* const call = pending_call_ != nullptr ? pending_call_ : "a transfer over NCCL";
  NcclApi::Result state = NcclApi::success;
  accept("ncclCommGetAsyncError", api_.get_async_error(comm_, &state));
  accept(call, state);
  if (state == NcclApi::success) pending_call_ = nullptr;
  return state == NcclApi::success;
}

void NcclCommunicator::destroy() { api_.destroy(std::exchange(comm_, nullptr)); }

void NcclCommunicator::abort() {
  if (aborting_.joinable()) {
    aborting_.join();
  } else if (comm_ != nullptr) {
    api_.abort(comm_);
  }
  comm_ = nullptr;
}

void NcclCommunicator::begin_abort() { aborting_ = std::jthread(api_.abort, comm_); }

}  // namespace echelon::gpu
