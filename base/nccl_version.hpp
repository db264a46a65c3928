#pragma once

#include <string>

#include "base/library.hpp"

namespace echelon {

// Such as "2.28.9". Refuses an NCCL that is too old.
inline std::string usable_nccl_version(const Library& nccl) {
  // The first that CUDA graphs can record. It is also where the numbering changed.
  constexpr int oldest = 20900;
  const auto text = [](int version) {
    const int major = version < oldest ? 1000 : 10000;
    return fmt::format("{}.{}.{}", version / major, version % major / 100, version % 100);
  };
  int version = 0;
  nccl.function<int(int*)>("ncclGetVersion")(&version);
  if (version >= oldest) return text(version);
  throw nccl.unusable(
      fmt::format("is version {}, and Echelon needs {} or later", text(version), text(oldest)));
}

}  // namespace echelon
