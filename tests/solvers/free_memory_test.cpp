#include "solvers/preconditioners/complete/free_memory.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace echelon::testing {
namespace {

MemoryPools pools_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("pools" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const MemoryPools pools = memory_pools(root);
  std::filesystem::remove_all(root);
  return pools;
}

TEST(FreeMemory, TasksShareTheLimitOfTheirJob) {
  const auto of_task = [](const std::string& task) {
    return pools_with({{"proc/meminfo", "MemFree: 1 kB\nMemAvailable:   50 kB\n"},
                       {"proc/self/cgroup", "0::/job/" + task + "\n"},
                       {"sys/fs/cgroup/job/" + task + "/memory.max", "max\n"},
                       {"sys/fs/cgroup/job/memory.max", "9000\n"},
                       {"sys/fs/cgroup/job/memory.current", "5000\n"},
                       {"sys/fs/cgroup/job/memory.stat", "inactive_file 300\nactive_file 20\n"}});
  };
  const MemoryPools pools = of_task("one");
  EXPECT_EQ(pools[0].free_bytes, 50 * 1024);
  EXPECT_EQ(pools[1].free_bytes, 9000 - 5000 + 320);
  EXPECT_EQ(pools[1].identity, of_task("other")[1].identity);
}

TEST(FreeMemory, ReadsTheFirstVersionOfControlGroups) {
  const MemoryPools pools = pools_with({{"proc/self/cgroup", "5:cpu:/memory\n4:memory:/job\n"},
                                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "800\n"},
                                        {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "700\n"},
                                        {"sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1\n"}});
  EXPECT_EQ(pools[0].free_bytes, MemoryPool().free_bytes);
  EXPECT_EQ(pools[1].free_bytes, 699);
}

}  // namespace
}  // namespace echelon::testing
