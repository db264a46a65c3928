#include <algorithm>
#include <cstring>
#include <span>

#include "tests/emulated_gpu/device/grid.hpp"

namespace echelon::emulated {
namespace {

// The most atomic loads that a thread makes before it must let the others run.
constexpr unsigned look_limit = 4096;

Warp& warp_of(const Thread& thread) {
  return thread.block->warps[thread.history.thread / warp_size];
}

std::span<Thread> lanes_of(const Thread& thread) {
  return std::span(thread.block->threads)
      .subspan(thread.history.thread / warp_size * warp_size, warp_size);
}

// Returns when all of the group have called it. The last to arrive calls `complete` first.
template <class Complete>
void meet(unsigned& arrived, std::span<Thread> group, Complete complete) {
  if (++arrived == group.size()) {
    arrived = 0;
    complete();
    for (Thread& thread : group) make_ready(thread);
  }
  suspend();
}

void pass_barrier(unsigned& arrived, std::span<Thread> group, Span ThreadHistory::*span) {
  meet(arrived, group, [&] {
    const Span next = span_after(group[0].history.*span);
    std::uint32_t acquired = 0;
    for (const Thread& thread : group) acquired = std::max(acquired, thread.history.acquired);
    for (Thread& thread : group) {
      thread.history.*span = next;
      thread.history.acquired = acquired;
      begin_thread_span(thread.history);
    }
  });
}

// Hands over to the lane itself where it can run, which takes the fewest switches.
void wait_for_lane(Thread& self, Thread& lane) {
  if (lane.place >= 0) {
    make_ready(self);
    suspend(&lane);
  } else {
    self.watched = {&lane.shuffles, lane.shuffles};
    pause();
  }
}

void check_atomic(const void* address, std::size_t bytes, Access access) {
  if (!is_device_address(address) || reinterpret_cast<std::uintptr_t>(address) % bytes != 0) {
    fault("atomic access to host or misaligned memory, in {}", grid->kernel->name);
  }
  check_access(address, bytes, access);
}

template <class T>
T wrapping_add(T* to, T amount) {
  check_atomic(to, sizeof(T), Access::atomic_write);
  const T before = *to;
  __builtin_add_overflow(before, amount, to);
  return before;
}

}  // namespace

unsigned thread_index() { return running_history->thread; }
unsigned block_index() { return running_history->block; }
unsigned sum_block() { return grid->kernel->threads; }
unsigned grid_size() { return grid->kernel->blocks; }

void block_barrier() {
  Block& block = *grid->running->block;
  pass_barrier(block.at_barrier, std::span(block.threads).first(grid->kernel->threads),
               &ThreadHistory::block_span);
}

void warp_barrier() {
  const Thread& self = *grid->running;
  pass_barrier(warp_of(self).at_barrier, lanes_of(self), &ThreadHistory::warp_span);
}

// Unlike a barrier, a shuffle orders no memory, and waits only for the lane that it reads.
std::uint64_t shuffle(unsigned mask, std::uint64_t bits, unsigned from_lane) {
  if (mask != ~0U) fault("only whole warps can shuffle, in {}", grid->kernel->name);
  Thread& self = *grid->running;
  Warp& warp = warp_of(self);
  const unsigned slot = static_cast<unsigned>(self.shuffles) % shuffle_depth;
  self.in_shuffle = true;
  if (slot == 0 && self.shuffles > 0) meet(warp.at_shuffle, lanes_of(self), [] {});
  warp.values[slot][self.history.thread % warp_size] = bits;
  ++self.shuffles;
  Thread& source = lanes_of(self)[from_lane];
  while (source.shuffles < self.shuffles) wait_for_lane(self, source);
  self.in_shuffle = false;
  return warp.values[slot][from_lane];
}

void* shared_memory(const void* key, std::size_t bytes) {
  Block& block = *grid->running->block;
  const auto known = std::ranges::find(block.shared_arrays, key, &SharedArray::key);
  if (known != block.shared_arrays.end()) return block.shared + known->offset;
  constexpr std::size_t gap = 16;  // keeps arrays aligned, and shows an overrun
  const std::size_t offset = (block.shared_used / gap + 2) * gap;
  if (offset + bytes > shared_bytes_per_block) {
    fault("more than 48 KiB of shared memory, in {}", grid->kernel->name);
  }
  block.shared_used = offset + bytes;
  block.shared_arrays.push_back({key, offset});
  mark_allocated(block.shared + offset, bytes);
  return std::memset(block.shared + offset, unset_byte, bytes);
}

void peek(const void* from, void* word, std::size_t bytes) {
  Thread& self = *grid->running;
  if (++self.looks > look_limit) pause();
  check_atomic(from, bytes, Access::atomic_read);
  std::memcpy(word, from, bytes);
  const std::int32_t* const high = static_cast<const std::int32_t*>(from) + (bytes > 4 ? 1 : 0);
  if (*high == -1) self.watched = {high, *high};  // still unset
}

void post(void* to, const void* word, std::size_t bytes) {
  check_atomic(to, bytes, Access::atomic_write);
  std::memcpy(to, word, bytes);
}

void fence() { note_fence(grid->running->history); }

std::int32_t add(std::int32_t* to, std::int32_t amount) { return wrapping_add(to, amount); }
void add(std::int64_t* to, std::int64_t amount) { wrapping_add(to, amount); }

void pause() {
  grid->running->looks = 0;
  grid->spinning.push_back(grid->running);
  suspend();
}

}  // namespace echelon::emulated
