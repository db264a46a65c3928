#include "tests/emulated_gpu/device/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/races.hpp"

namespace echelon::emulated {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
// What cudaMalloc promises. At least as much again lies unused behind each allocation.
constexpr std::size_t alignment = 256;

struct Allocation {
  std::size_t bytes;
  std::uint64_t number;
};
using Allocations = std::map<const std::byte*, Allocation>;

struct Memory {
  Allocations device;
  Allocations pinned;
  std::uint64_t allocations_made = 0;
  std::size_t used_bytes = 0;
  std::size_t extent = 0;  // of all that was ever allocated, in whole huge pages
  bool open = false;
};

Memory& memory() {
  static Memory state;
  return state;
}

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

struct sigaction earlier_handler;

void on_segmentation_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (is_device_address(info->si_addr)) {
    end_with_fault("host access to device memory: copy it with cudaMemcpyAsync instead");
  }
  sigaction(SIGSEGV, &earlier_handler, nullptr);  // the access is made again, and goes there
}

std::byte* reserve_device() {
  std::byte* base = reserve_pages(address_space_bytes);
  mprotect(base, address_space_bytes, PROT_NONE);
  struct sigaction action {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier_handler);
  return base;
}

std::uint64_t find(const Allocations& allocations, const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  const auto after = allocations.upper_bound(first);
  if (after == allocations.begin()) return 0;
  const auto& [start, allocation] = *std::prev(after);
  return first + bytes <= start + allocation.bytes ? allocation.number : 0;
}

std::size_t first_gap(std::size_t bytes) {
  std::size_t offset = alignment;
  for (const auto& [start, allocation] : memory().device) {
    const auto taken = static_cast<std::size_t>(start - device_base());
    if (offset + bytes + alignment <= taken) break;
    offset = round_up(taken + allocation.bytes + alignment, alignment);
  }
  return offset;
}

}  // namespace

std::byte* reserve_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes + huge_page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) fault("cannot reserve {} bytes of address space", bytes);
  const auto address = reinterpret_cast<std::uintptr_t>(pages);
  std::byte* start = static_cast<std::byte*>(pages) + (round_up(address, huge_page) - address);
  // Huge pages make a change of protection cheap.
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

std::byte* device_base() {
  static std::byte* const base = reserve_device();
  return base;
}

void* allocate_internal(std::size_t bytes) {
  Memory& state = memory();
  const std::size_t offset = first_gap(bytes);
  if (offset + bytes > address_space_bytes) return nullptr;
  const bool was_open = state.open;
  if (offset + bytes > state.extent) {
    close_device_memory();
    state.extent = round_up(offset + bytes, huge_page);
  }
  std::byte* start = device_base() + offset;
  open_device_memory();
  std::memset(start, unset_byte, bytes);
  if (!was_open) close_device_memory();
  state.device[start] = {bytes, ++state.allocations_made};
  mark_allocated(start, bytes);
  return start;
}

void* allocate_device(std::size_t bytes) {
  void* start = bytes <= free_device_bytes() ? allocate_internal(bytes) : nullptr;
  if (start != nullptr) memory().used_bytes += bytes;
  return start;
}

void free_device(void* start) {
  const auto found = memory().device.find(static_cast<std::byte*>(start));
  require(found != memory().device.end(), "cudaFree", "not the start of a live device allocation");
  mark_freed(start, found->second.bytes);
  memory().used_bytes -= found->second.bytes;
  memory().device.erase(found);
}

std::vector<std::span<std::byte>> device_allocations() {
  std::vector<std::span<std::byte>> all;
  all.reserve(memory().device.size());
  for (const auto& [start, allocation] : memory().device) {
    all.emplace_back(const_cast<std::byte*>(start), allocation.bytes);
  }
  return all;
}

std::size_t total_device_bytes() {
  constexpr std::int64_t usual = std::int64_t{4} << 30;
  static const std::int64_t bytes = is_failing_rank() ? setting("MEMORY", usual) : usual;
  return std::min(static_cast<std::size_t>(bytes), address_space_bytes);
}

std::size_t free_device_bytes() { return total_device_bytes() - memory().used_bytes; }

void* allocate_pinned(std::size_t bytes) {
  auto* start = static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(bytes, alignment)));
  if (start == nullptr) return nullptr;
  std::memset(start, unset_byte, bytes);
  memory().pinned[start] = {bytes, ++memory().allocations_made};
  return start;
}

void free_pinned(void* start) {
  require(memory().pinned.erase(static_cast<std::byte*>(start)) == 1, "cudaFreeHost",
          "not the start of a live pinned allocation");
  std::free(start);
}

std::uint64_t device_allocation(const void* address, std::size_t bytes) {
  return find(memory().device, address, bytes);
}

std::uint64_t pinned_allocation(const void* address, std::size_t bytes) {
  return find(memory().pinned, address, bytes);
}

void require_device_range(std::string_view call, std::string_view what, const void* address,
                          std::size_t bytes) {
  if (bytes > 0 && device_allocation(address, bytes) == 0) {
    fault("{}: {} ({} bytes) is not within one live device allocation", call, what, bytes);
  }
}

void open_device_memory() {
  if (std::exchange(memory().open, true)) return;
  mprotect(device_base(), memory().extent, PROT_READ | PROT_WRITE);
}

void close_device_memory() {
  if (std::exchange(memory().open, false)) mprotect(device_base(), memory().extent, PROT_NONE);
}

}  // namespace echelon::emulated
