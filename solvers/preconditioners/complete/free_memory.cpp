#include "solvers/preconditioners/complete/free_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace echelon {
namespace {

using Path = std::filesystem::path;

// On the line that starts with the label, or on the first if that is empty.
std::optional<std::int64_t> number_in(const Path& file, const std::string& label = "") {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(label)) continue;
    std::int64_t number = 0;
    if (std::istringstream(line.substr(label.size())) >> number) return number;
    break;
  }
  return std::nullopt;
}

MemoryPool pool_named(const std::string& name, std::int64_t free_bytes) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return {std::hash<std::string>()(host.data() + (':' + name)),
          std::max<std::int64_t>(free_bytes, 0)};
}

struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> cache;  // which the kernel gives up before it fails
};
constexpr GroupFiles version_1{"sys/fs/cgroup/memory",
                               "memory.limit_in_bytes",
                               "memory.usage_in_bytes",
                               {"total_active_file ", "total_inactive_file "}};
constexpr GroupFiles version_2{
    "sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}};

// A group's limit binds all below it. Slurm sets it on the job or the step, and not on the task.
void tighten(MemoryPool& pool, const Path& root, const GroupFiles& files, Path group) {
  for (bool is_top = false; !is_top; group = group.parent_path()) {
    is_top = group.empty();
    const Path folder = root / files.mount / group;
    const std::optional<std::int64_t> limit = number_in(folder / files.limit);
    if (!limit) continue;
    std::int64_t used = number_in(folder / files.usage).value_or(0);
    for (const char* label : files.cache) {
      used -= number_in(folder / "memory.stat", label).value_or(0);
    }
    const std::int64_t room = *limit - std::max<std::int64_t>(used, 0);
    if (room < pool.free_bytes) pool = pool_named(folder.string(), room);
  }
}

MemoryPool group_pool(const Path& root) {
  MemoryPool pool;
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {
    const bool is_unified = line.starts_with("0::");
    const std::size_t colon = line.find(":/");
    if (colon == std::string::npos || !(is_unified || line.find("memory") < colon)) continue;
    tighten(pool, root, is_unified ? version_2 : version_1, line.substr(colon + 2));
  }
  return pool;
}

}  // namespace

MemoryPools memory_pools(const std::filesystem::path& root) {
  constexpr std::int64_t kibibyte = 1024;
  MemoryPools pools{MemoryPool{}, group_pool(root), MemoryPool{}};
  if (const auto available = number_in(root / "proc/meminfo", "MemAvailable:")) {
    pools[0] = pool_named("node", *available * kibibyte);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const std::int64_t mapped = number_in(root / "proc/self/status", "VmSize:").value_or(0);
    pools[own_pool] = pool_named(std::to_string(getpid()),
                                 static_cast<std::int64_t>(limit.rlim_cur) - mapped * kibibyte);
  }
  return pools;
}

}  // namespace echelon
