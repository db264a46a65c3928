#include "solvers/cuda/nccl_api.hpp"

#include <cstddef>

#include "base/nccl_version.hpp"

#if __has_include(<nccl.h>)
#include <nccl.h>
using echelon::gpu::NcclApi;
static_assert(sizeof(NcclApi::UniqueId) == sizeof(ncclUniqueId));
static_assert(sizeof(NcclApi::Result) == sizeof(ncclResult_t) && NcclApi::success == ncclSuccess);
static_assert(sizeof(int) == sizeof(ncclDataType_t) && sizeof(int) == sizeof(ncclRedOp_t));
static_assert(NcclApi::byte_type == ncclUint8 && NcclApi::int64_type == ncclInt64);
static_assert(NcclApi::sum_operation == ncclSum);
#if NCCL_VERSION_CODE >= 21400
static_assert(NcclApi::in_progress == ncclInProgress);
static_assert(offsetof(NcclApi::Config, blocking) == offsetof(ncclConfig_t, blocking));
#endif
#endif

namespace echelon::gpu {

NcclApi::NcclApi() : library_(nccl_library()) {
  const std::string version = usable_nccl_version(library_);
  description_ = fmt::format("NCCL {} ({})", version, library_.path().string());
  library_.bind(get_unique_id, "ncclGetUniqueId");
  library_.bind(init_rank, "ncclCommInitRank");
  library_.bind_if_present(init_rank_config, "ncclCommInitRankConfig");
  // That version hangs at random when it does not block (PyTorch pull request 154055).
  if (version.starts_with("2.26.")) init_rank_config = nullptr;
  library_.bind_if_present(finalize, "ncclCommFinalize");
  library_.bind(destroy, "ncclCommDestroy");
  library_.bind(abort, "ncclCommAbort");
  library_.bind(get_async_error, "ncclCommGetAsyncError");
  library_.bind(all_reduce, "ncclAllReduce");
  library_.bind(send, "ncclSend");
  library_.bind(receive, "ncclRecv");
  library_.bind(group_start, "ncclGroupStart");
  library_.bind(group_end, "ncclGroupEnd");
  library_.bind(error_string_, "ncclGetErrorString");
  library_.bind_if_present(last_error_, "ncclGetLastError");
}

std::string NcclApi::explain(const char* call, Result result, ncclComm* comm) const {
  const char* last = last_error_ == nullptr ? nullptr : last_error_(comm);
  // On the first line, which is all that a note gives.
  std::string detail = last == nullptr || *last == '\0' ? "" : fmt::format(": {}", last);
  while (detail.ends_with('\n')) detail.pop_back();
  return fmt::format(
      "{} failed: {}{}\n  run with NCCL_DEBUG=WARN to see why, or use `cuda: {{collectives: mpi}}`",
      call, error_string_(result), detail);
}

}  // namespace echelon::gpu
