#include "base/host_array.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>

#include "base/zeroed_array.hpp"

namespace echelon {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = std::size_t{2} << 20U;

// Sanitizers watch only what the ordinary allocator gives, and abort where it cannot give.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t smallest_mapping = std::size_t{1} << 40U;
#else
constexpr std::size_t smallest_mapping = huge_page;
#endif

// Arrays that all start on a huge page would fight over the same cache sets when read together.
std::size_t next_stagger() {
  static std::atomic<std::size_t> count{0};
  return (count++ % 32) * (page + 5 * cache_line);
}

std::size_t mapped_bytes(std::size_t used) { return (used + page - 1) / page * page; }

}  // namespace

void* allocate_host(std::size_t bytes) {
  if (bytes < smallest_mapping) return ::operator new (bytes, std::align_val_t{cache_line});
  if (bytes > SIZE_MAX / 2) throw std::bad_alloc();

  const std::size_t stagger = next_stagger();
  const std::size_t length = mapped_bytes(stagger + bytes);
  void* const mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();

  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  char* const start = static_cast<char*>(mapping) + skipped;
  if (skipped > 0) munmap(mapping, skipped);
  munmap(start + length, huge_page - skipped);
  madvise(start, length, MADV_HUGEPAGE);
  return start + stagger;
}

bool comes_zeroed(std::size_t bytes) { return bytes >= smallest_mapping; }

void release_host(void* memory, std::size_t bytes) noexcept {
  if (bytes < smallest_mapping) {
    ::operator delete (memory, std::align_val_t{cache_line});
    return;
  }
  const std::size_t stagger = reinterpret_cast<std::uintptr_t>(memory) % huge_page;
  munmap(static_cast<char*>(memory) - stagger, mapped_bytes(stagger + bytes));
}

}  // namespace echelon
