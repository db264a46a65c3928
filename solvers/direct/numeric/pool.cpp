#include "solvers/direct/numeric/pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/threads.hpp"
#include "solvers/cpu/dense_kernels.hpp"

namespace echelon {
namespace {

constexpr std::size_t smallest_chunk = std::size_t{1} << 16U;
constexpr std::size_t largest_chunk = std::size_t{1} << 28U;
constexpr std::size_t slab_size = std::size_t{1} << 18U;
// A thread's pool borrows at least so much at a time, and repays holes of twice that.
constexpr std::size_t largest_loan = std::size_t{1} << 20U;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

constexpr std::size_t rounded_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}
constexpr std::size_t room_for(std::size_t bytes) {
  return rounded_up(bytes, 64) + dense_slack_bytes;
}

}  // namespace

FrontPool::FrontPool(std::size_t expected_bytes)
    : chunk_bytes_(rounded_up(std::clamp(expected_bytes, smallest_chunk, largest_chunk), 64)) {}

FrontPool::FrontPool(FrontPool* source)
    : source_(source),
      chunk_bytes_(std::min(rounded_up(source->chunk_bytes_ / 16, 64), largest_loan)) {}

void* FrontPool::take(std::size_t bytes) { return take_exactly(room_for(bytes)); }

std::byte* FrontPool::take_exactly(std::size_t bytes) {
  const auto best = holes_by_size_.lower_bound({bytes, nullptr});
  if (best == holes_by_size_.end())
    return source_ != nullptr ? borrow(bytes) : take_untouched(bytes);
  const auto [size, start] = *best;
  remove_hole(holes_.find(start));
  if (size > bytes) add_hole(start + bytes, size - bytes);
  return start;
}

std::byte* FrontPool::take_untouched(std::size_t bytes) {
  if (bytes > untouched_bytes_) {
    // The last line is never given out, so that holes of two chunks do not join.
    const std::size_t size = std::max(bytes, chunk_bytes_);
    unmapped_ = untouched_ = chunks_.emplace_back(size + 64).data();
    untouched_bytes_ = size;
  }
  std::byte* const end = untouched_ + bytes;
  if (const int threads = end > unmapped_ ? thread_count() : 1; threads > 1) {
    // Threads that share a block would all wait while the system clears one huge page.
    const auto ahead = std::min<std::size_t>(rounded_up(end - unmapped_, threads * huge_page_bytes),
                                             untouched_ + untouched_bytes_ - unmapped_);
    Split(ahead / page_bytes, 64).each([&](std::size_t first, std::size_t last) {
      for (std::size_t page = first; page < last; ++page) unmapped_[page * page_bytes] = {};
    });
    unmapped_ += ahead;
  }
  unmapped_ = std::max(unmapped_, end);
  untouched_bytes_ -= bytes;
  return std::exchange(untouched_, end);
}

std::byte* FrontPool::borrow(std::size_t bytes) {
  const std::size_t size = 4 * bytes > chunk_bytes_ ? bytes : chunk_bytes_;
  std::unique_lock lock(source_->lending_);
  std::byte* const start = source_->take_exactly(size);
  lock.unlock();
  if (size > bytes) give_back_part(start + bytes, size - bytes);
  return start;
}

void FrontPool::repay(std::byte* start, std::size_t bytes) {
  const std::scoped_lock lock(source_->lending_);
  source_->give_back_part(start, bytes);
}

void FrontPool::return_holes() {
  for (const auto& [start, bytes] : std::exchange(holes_, {})) repay(start, bytes);
  holes_by_size_.clear();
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
  if (source_ != nullptr && bytes >= 2 * chunk_bytes_) return repay(start, bytes);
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
