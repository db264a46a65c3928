#include "tests/api/counted_heap.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace echelon::testing::heap {
namespace {

std::atomic<std::int64_t> live{0};
std::atomic<std::int64_t> made{0};
std::atomic<std::int64_t> failing{-1};

void* take(std::size_t bytes, std::align_val_t alignment) {
  void* memory = nullptr;
  const std::size_t boundary =
      std::max(static_cast<std::size_t>(alignment), sizeof(std::max_align_t));
  if (made++ == failing || posix_memalign(&memory, boundary, bytes) != 0) throw std::bad_alloc();
  ++live;
  return memory;
}

void give_back(void* memory) {
  if (memory != nullptr) --live;
  std::free(memory);
}

}  // namespace

std::int64_t live_blocks() { return live; }
std::int64_t allocations() { return made; }
void fail_after(std::int64_t count) { failing = count < 0 ? -1 : made + count; }

}  // namespace echelon::testing::heap

using echelon::testing::heap::give_back;
using echelon::testing::heap::take;

void* operator new(std::size_t bytes) { return take(bytes, {}); }
void* operator new(std::size_t bytes, std::align_val_t alignment) { return take(bytes, alignment); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return take(bytes, {});
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { give_back(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  give_back(memory);
}
