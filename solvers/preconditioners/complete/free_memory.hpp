#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>

namespace echelon {

// Memory that some processes draw on together.
struct MemoryPool {
  std::uint64_t identity = 0;  // the same for all of them
  std::int64_t free_bytes = std::numeric_limits<std::int64_t>::max();
};

// What this process may still take: of its node, of its tightest control group, and of its own
// address space. A limit that cannot be read is none. `root` holds proc/ and sys/.
using MemoryPools = std::array<MemoryPool, 3>;
constexpr std::size_t own_pool = 2;
MemoryPools memory_pools(const std::filesystem::path& root = "/");

}  // namespace echelon
