#include "solvers/direct/numeric/pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "solvers/cpu/dense_kernels.hpp"

namespace echelon {
namespace {

constexpr std::size_t smallest_chunk = std::size_t{1} << 16U;
constexpr std::size_t largest_chunk = std::size_t{1} << 28U;
constexpr std::size_t slab_size = std::size_t{1} << 18U;

constexpr std::size_t rounded_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}
constexpr std::size_t room_for(std::size_t bytes) {
  return rounded_up(bytes, 64) + dense_slack_bytes;
}

}  // namespace

FrontPool::FrontPool(std::size_t expected_bytes)
    : chunk_bytes_(rounded_up(std::clamp(expected_bytes, smallest_chunk, largest_chunk), 64)) {}

void* FrontPool::take(std::size_t bytes) {
  bytes = room_for(bytes);
  if (const auto best = holes_by_size_.lower_bound({bytes, nullptr});
      best != holes_by_size_.end()) {
    const auto [size, start] = *best;
    remove_hole(holes_.find(start));
    if (size > bytes) add_hole(start + bytes, size - bytes);
    return start;
  }
  if (bytes > untouched_bytes_) {
    // The last line is never given out, so that holes of two chunks do not join.
    const std::size_t size = std::max(bytes, chunk_bytes_);
    untouched_ = chunks_.emplace_back(size + 64).data();
    untouched_bytes_ = size;
  }
  untouched_bytes_ -= bytes;
  return std::exchange(untouched_, untouched_ + bytes);
}

void FrontPool::give_back(void* piece, std::size_t bytes) {
  give_back_part(static_cast<std::byte*>(piece), room_for(bytes));
}

void FrontPool::give_back_part(std::byte* start, std::size_t bytes) {
  auto after = holes_.lower_bound(start);
  if (after != holes_.begin()) {
    if (const auto before = std::prev(after); before->first + before->second == start) {
      start = before->first;
      bytes += before->second;
      remove_hole(before);
    }
  }
  if (after != holes_.end() && after->first == start + bytes) {
    bytes += after->second;
    remove_hole(after);
  }
  if (start + bytes != untouched_) return add_hole(start, bytes);
  untouched_ = start;
  untouched_bytes_ += bytes;
}

void* FrontPool::keep(std::size_t bytes) {
  bytes = rounded_up(bytes, 16);
  const std::size_t slab = std::min(slab_size, chunk_bytes_ / 2);
  if (bytes > slab / 8) return take(bytes);
  if (bytes > slab_bytes_) {
    slab_ = static_cast<std::byte*>(take(slab));
    slab_bytes_ = slab;
  }
  slab_bytes_ -= bytes;
  return std::exchange(slab_, slab_ + bytes);
}

void FrontPool::trim() {
  constexpr std::size_t unit = std::size_t{1} << 16U;  // whole pages on any machine
  if (untouched_bytes_ > 0) add_hole(untouched_, std::exchange(untouched_bytes_, 0));
  for (const auto& [start, bytes] : holes_) {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % unit;
    if (bytes < skipped + unit) continue;
    madvise(start + skipped, (bytes - skipped) / unit * unit, MADV_DONTNEED);
  }
}

void FrontPool::add_hole(std::byte* start, std::size_t bytes) {
  holes_.emplace(start, bytes);
  holes_by_size_.emplace(bytes, start);
}

void FrontPool::remove_hole(std::map<std::byte*, std::size_t>::iterator hole) {
  holes_by_size_.erase({hole->second, hole->first});
  holes_.erase(hole);
}

}  // namespace echelon
