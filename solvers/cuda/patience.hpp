#pragma once

#include <cstdint>

namespace echelon::gpu {

// How long a kernel's thread waits for another, and whom it tells when it gives up.
struct Patience {
  std::int64_t nanoseconds;
  std::int32_t* tell_threads;  // in device memory; they then give up too
  std::int32_t* tell_host;     // in pinned memory
};

}  // namespace echelon::gpu
