#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "base/library.hpp"

struct ncclComm;

namespace echelon::gpu {

// The part of NCCL's interface that Echelon uses. It is declared here because NCCL is not needed to
// build; nccl_api.cpp holds it to nccl.h wherever there is one.
class NcclApi {
 public:
  using Result = int;
  struct UniqueId {
    char bytes[128];
  };
  // As 2.14 had it. Later versions go by `size` and `version`, and fill in the rest themselves.
  struct Config {
    std::size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef;
    unsigned version = 21400;
    int blocking = 0;  // NCCL_COMM_BLOCKING overrides it
  };
  static constexpr Result success = 0;
  static constexpr Result in_progress = 7;
  static constexpr int byte_type = 1;
  static constexpr int int64_type = 4;
  static constexpr int sum_operation = 0;

  // Opens the library, and refuses one that is too old.
  NcclApi();

  // Such as "NCCL 2.28.9 (/usr/lib/libnccl.so.2)".
  const std::string& description() const { return description_; }
  // A message for a call that failed, with what to try.
  std::string explain(const char* call, Result result, ncclComm* comm) const;

  Result (*get_unique_id)(UniqueId*);
  Result (*init_rank)(ncclComm**, int ranks, UniqueId, int rank);
  // Both are null before 2.14, and the first also where it is unsound.
  Result (*init_rank_config)(ncclComm**, int ranks, UniqueId, int rank, Config*);
  Result (*finalize)(ncclComm*);
  Result (*destroy)(ncclComm*);
  Result (*abort)(ncclComm*);
  Result (*get_async_error)(ncclComm*, Result*);
  Result (*all_reduce)(const void*, void*, std::size_t, int type, int operation, ncclComm*,
                       cudaStream_t);
  Result (*send)(const void*, std::size_t, int type, int peer, ncclComm*, cudaStream_t);
  Result (*receive)(void*, std::size_t, int type, int peer, ncclComm*, cudaStream_t);
  Result (*group_start)();
  Result (*group_end)();

 private:
  Library library_;
  std::string description_;
  const char* (*error_string_)(Result);
  const char* (*last_error_)(ncclComm*);  // null before 2.13
};

}  // namespace echelon::gpu
