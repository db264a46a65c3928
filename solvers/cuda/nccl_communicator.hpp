#pragma once

#include <memory>
#include <thread>

#include "comm/transport.hpp"
#include "solvers/cuda/nccl_api.hpp"

namespace echelon::gpu {

// One rank's NCCL communicator, non-blocking where the library allows. A call then only begins its
// work, which NCCL carries on in a thread: until `is_ready`, the work is not on its stream, and no
// other call but an abort may be made. A failure is thrown, on this rank alone.
class NcclCommunicator {
 public:
  NcclCommunicator() = default;
  ~NcclCommunicator() { abort(); }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  const std::string& description() const { return api_.description(); }
  NcclApi::UniqueId make_id();

  void join(const NcclApi::UniqueId& id, int ranks, int rank);
  void sum(const std::int64_t* mine, std::int64_t* total, std::size_t count, cudaStream_t stream);
  void exchange(std::span<const Message> sends, std::span<const Message> receives,
                cudaStream_t stream);
  // The first half of an orderly end, which all ranks make once their streams are idle.
  void finalize();

  // It also throws when a transfer on a stream has failed.
  bool is_ready();

  // The second half.
  void destroy();
  // Makes NCCL's kernels quit, and frees it all. It waits for graphs that hold its work to go.
  void abort();
  // The same for a caller that has yet to destroy those graphs. Only `abort` may follow.
  void begin_abort();

 private:
  void accept(const char* call, NcclApi::Result result);

  NcclApi api_;
  ncclComm* comm_ = nullptr;
  const char* pending_call_ = nullptr;
  std::jthread aborting_;
};

}  // namespace echelon::gpu
